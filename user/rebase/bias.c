#include "rebase/bias.h"

#include <string.h>

#include "base/alloc.h"
#include "base/intern.h"
#include "base/text.h"
#include "binfile/symbols.h"
#include "rebase/rebase.h"

/* A function's cold part, a wrapper or a tail call lies outside the symbol of its name. */
#define NEEDED_PERCENT 75
/* These bound the work: a larger function fits too many biases to tell much. */
#define MAX_BIASES_OF_ADDRESS 64
#define MAX_NAME_SIZE 4096
/* Go names a function in assembly so in its symbols, but not in its profiles. */
#define GO_ASSEMBLY_SUFFIX ".abi0"

struct candidate {
    uint64_t bias; /* the key */
    size_t fits;
};

typedef ARRAY(struct range) range_list;

/* By id in `names`; of size 0 if several have the name. */
static range_list index_symbols(struct binfile *binary, struct intern_table *names)
{
    range_list symbols = {0};
    ARRAY_PUSH(symbols, (struct range){0});
    struct binfile_symbol symbol;
    for (size_t cursor = 0; binfile_next_symbol(binary, &cursor, &symbol);) {
        if (symbol.type != STT_FUNC)
            continue;
        size_t size = strlen(symbol.name);
        if (text_ends_with(symbol.name, GO_ASSEMBLY_SUFFIX))
            size -= strlen(GO_ASSEMBLY_SUFFIX);
        uint32_t id = intern_blob(names, symbol.name, size);
        if (id == symbols.count)
            ARRAY_PUSH(symbols, (struct range){.start = symbol.address, .size = symbol.size});
        else if (symbols.items[id].start != symbol.address)
            symbols.items[id].size = 0;
    }
    return symbols;
}

struct named_addresses named_addresses_new(const struct pprof_file *profile, struct binfile *binary)
{
    const Pprof__Profile *message = profile->message;
    struct intern_table names = intern_table_of_blobs();
    range_list symbols = index_symbols(binary, &names);
    struct range *of_function = xcalloc(message->n_functions, sizeof(struct range));
    for (size_t i = 0; i < message->n_functions; i++) {
        const Pprof__Function *function = message->functions[i];
        const char *name =
            pprof_string(profile, function->system_name ? function->system_name : function->name);
        uint32_t id = intern_blob(&names, name, strnlen(name, MAX_NAME_SIZE));
        if (id < symbols.count)
            of_function[i] = symbols.items[id];
    }
    intern_table_free(&names);
    ARRAY_FREE(symbols);
    return (struct named_addresses){.profile = profile, .of_function = of_function};
}

void named_addresses_free(struct named_addresses *named)
{
    ARRAY_FREE(named->all);
    free(named->of_function);
}

void named_addresses_add(struct named_addresses *named, const Pprof__Location *location)
{
    /* The last line is the function that the others were inlined into. */
    uint64_t id = location->n_lines ? location->lines[location->n_lines - 1]->function_id : 0;
    if (!id || !location->address)
        return;
    struct range symbol = named->of_function[pprof_place(&named->profile->functions, id)];
    if (symbol.size)
        ARRAY_PUSH(named->all,
                   (struct named_address){.address = location->address, .symbol = symbol});
}

bool named_addresses_fit(const struct named_addresses *named, uint64_t bias)
{
    size_t agreeing = 0;
    /* A return address may be the byte after a function that ends in a call. */
    ARRAY_FOR_EACH (one, named->all)
        agreeing += one->address - bias - one->symbol.start <= one->symbol.size;
    return agreeing * 100 >= named->all.count * NEEDED_PERCENT;
}

static void add_candidates(struct intern_table *candidates, const struct named_address *one)
{
    uint64_t most = one->address - one->symbol.start;
    if (one->symbol.size / REBASE_PAGE_SIZE >= MAX_BIASES_OF_ADDRESS)
        return;
    for (uint64_t into = most % REBASE_PAGE_SIZE; into <= one->symbol.size;
         into += REBASE_PAGE_SIZE) {
        uint32_t id = intern_record(candidates, &(uint64_t){most - into});
        INTERNED(struct candidate, *candidates, id)->fits++;
    }
}

int named_addresses_infer_bias(const struct named_addresses *named, uint64_t *bias,
                               struct error *error)
{
    if (!named->all.count)
        return FAIL(error, ENODATA,
                    "none of the profile's functions is among its symbols; give the unstripped "
                    "binary that was profiled, or --load-address");
    struct intern_table candidates =
        intern_table_of_records(sizeof(struct candidate), offsetof(struct candidate, fits));
    ARRAY_FOR_EACH (one, named->all)
        add_candidates(&candidates, one);
    struct candidate best = {0};
    bool tied = false;
    for (uint32_t id = 0; id < candidates.count; id++) {
        struct candidate candidate = *INTERNED(struct candidate, candidates, id);
        if (candidate.fits >= best.fits) {
            tied = candidate.fits == best.fits;
            best = candidate;
        }
    }
    intern_table_free(&candidates);
    if (!named_addresses_fit(named, best.bias))
        return FAIL(error, EINVAL,
                    "no load address puts the profile's functions at its symbols; give the very "
                    "build that was profiled, and the profile of one process");
    if (tied)
        return FAIL(error, EINVAL,
                    "several load addresses fit the profile's few functions; give --load-address");
    *bias = best.bias;
    return 0;
}
