#include "rebase/slide.h"

#include <string.h>

#include "base/alloc.h"
#include "base/intern.h"
#include "base/text.h"
#include "binfile/symbols.h"
#include "rebase/rebase.h"

/* A function's cold part, a wrapper or a tail call lies outside the symbol of its name. */
#define NEEDED_PERCENT 75
/* These bound the work: a larger function fits too many slides to tell much. */
#define MAX_SLIDES_OF_WITNESS 64
#define MAX_NAME_SIZE 4096
/* Go names a function in assembly so in its symbols, but not in its profiles. */
#define GO_ASSEMBLY_SUFFIX ".abi0"

struct range {
    uint64_t start, size;
};

struct witness {
    uint64_t address;
    struct range symbol;
};

struct witnesses {
    const struct pprof_file *profile;
    struct intern_table names;
    ARRAY(struct range) symbols; /* by id in names; of size 0 if several have the name */
    struct range *of_function;   /* by place in the profile */
    ARRAY(struct witness) all;
};

struct candidate {
    uint64_t slide; /* the key */
    size_t votes;
};

static void index_symbols(struct witnesses *witnesses, struct binfile *binary)
{
    ARRAY_PUSH(witnesses->symbols, (struct range){0});
    struct binfile_symbol symbol;
    for (size_t cursor = 0; binfile_next_symbol(binary, &cursor, &symbol);) {
        if (symbol.type != STT_FUNC)
            continue;
        size_t size = strlen(symbol.name);
        if (text_ends_with(symbol.name, GO_ASSEMBLY_SUFFIX))
            size -= strlen(GO_ASSEMBLY_SUFFIX);
        uint32_t id = intern_blob(&witnesses->names, symbol.name, size);
        if (id == witnesses->symbols.count)
            ARRAY_PUSH(witnesses->symbols, (struct range){symbol.address, symbol.size});
        else if (witnesses->symbols.items[id].start != symbol.address)
            witnesses->symbols.items[id].size = 0;
    }
}

struct witnesses *witnesses_new(const struct pprof_file *profile, struct binfile *binary)
{
    const Pprof__Profile *message = profile->message;
    struct witnesses *witnesses = xcalloc(1, sizeof(*witnesses));
    *witnesses = (struct witnesses){profile, intern_table_of_blobs()};
    index_symbols(witnesses, binary);
    witnesses->of_function = xcalloc(message->n_functions, sizeof(struct range));
    for (size_t i = 0; i < message->n_functions; i++) {
        const Pprof__Function *function = message->functions[i];
        const char *name =
            pprof_string(profile, function->system_name ? function->system_name : function->name);
        uint32_t id = intern_blob(&witnesses->names, name, strnlen(name, MAX_NAME_SIZE));
        if (id < witnesses->symbols.count)
            witnesses->of_function[i] = witnesses->symbols.items[id];
    }
    return witnesses;
}

void witnesses_free(struct witnesses *witnesses)
{
    intern_table_free(&witnesses->names);
    ARRAY_FREE(witnesses->symbols);
    ARRAY_FREE(witnesses->all);
    free(witnesses->of_function);
    free(witnesses);
}

void witnesses_add(struct witnesses *witnesses, const Pprof__Location *location)
{
    /* The last line is the function that the others were inlined into. */
    uint64_t id = location->n_lines ? location->lines[location->n_lines - 1]->function_id : 0;
    if (!id || !location->address)
        return;
    struct range symbol = witnesses->of_function[pprof_place(&witnesses->profile->functions, id)];
    if (symbol.size)
        ARRAY_PUSH(witnesses->all, (struct witness){location->address, symbol});
}

size_t witnesses_count(const struct witnesses *witnesses)
{
    return witnesses->all.count;
}

bool witnesses_accept(const struct witnesses *witnesses, uint64_t slide)
{
    size_t agreeing = 0;
    /* A return address may be the byte after a function that ends in a call. */
    ARRAY_FOR_EACH (witness, witnesses->all)
        agreeing += witness->address - slide - witness->symbol.start <= witness->symbol.size;
    return agreeing * 100 >= witnesses->all.count * NEEDED_PERCENT;
}

static void vote(struct intern_table *candidates, const struct witness *witness)
{
    uint64_t most = witness->address - witness->symbol.start;
    if (witness->symbol.size / REBASE_PAGE_SIZE >= MAX_SLIDES_OF_WITNESS)
        return;
    for (uint64_t into = most % REBASE_PAGE_SIZE; into <= witness->symbol.size;
         into += REBASE_PAGE_SIZE) {
        uint32_t id = intern_record(candidates, &(uint64_t){most - into});
        INTERNED(struct candidate, *candidates, id)->votes++;
    }
}

int witnesses_infer(const struct witnesses *witnesses, uint64_t *slide, struct error *error)
{
    if (!witnesses->all.count)
        return FAIL(error, ENODATA,
                    "none of the profile's functions is among its symbols; give the unstripped "
                    "binary that was profiled, or --load-address");
    struct intern_table candidates =
        intern_table_of_records(sizeof(struct candidate), offsetof(struct candidate, votes));
    ARRAY_FOR_EACH (witness, witnesses->all)
        vote(&candidates, witness);
    struct candidate best = {0};
    bool tied = false;
    for (uint32_t id = 0; id < candidates.count; id++) {
        struct candidate candidate = *INTERNED(struct candidate, candidates, id);
        if (candidate.votes >= best.votes) {
            tied = candidate.votes == best.votes;
            best = candidate;
        }
    }
    intern_table_free(&candidates);
    if (!witnesses_accept(witnesses, best.slide))
        return FAIL(error, EINVAL,
                    "no load address puts the profile's functions at its symbols; give the very "
                    "build that was profiled, and the profile of one process");
    if (tied)
        return FAIL(error, EINVAL,
                    "several load addresses fit the profile's few functions; give --load-address");
    *slide = best.slide;
    return 0;
}
