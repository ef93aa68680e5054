#include "native/kernel.h"

#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "native/search.h"

/* Stands for code that comes and goes, where the next symbol says nothing of a function's end. */
#define OWNER_TRANSIENT 1

static uint32_t owner_of(const char *module)
{
    if (*module != '[')
        return 0;
    if (text_starts_with(module, "[bpf]") || text_starts_with(module, "[__builtin__"))
        return OWNER_TRANSIENT;
    return (uint32_t)XXH3_64bits(module, strcspn(module, "]")) | 2;
}

/* "ffffffffc0a01000 t nft_do_chain\t[nf_tables]" */
static void add_line(struct kernel_symbols *symbols, const char *line)
{
    char *rest;
    uint64_t address = strtoull(line, &rest, 16);
    if (!address || strlen(rest) < 4 || !strchr("tTwW", rest[1]))
        return;
    const char *name = rest + 3;
    size_t length = strcspn(name, "\t\n");
    /* The padding ahead of each function never runs, and would double the table. */
    if (text_starts_with(name, "__pfx_"))
        return;
    uint32_t owner = name[length] ? owner_of(name + length + 1) : 0;
    ARRAY_PUSH(symbols->functions,
               (struct kernel_symbol){address, (uint32_t)symbols->names.size, owner});
    buffer_append(&symbols->names, name, length);
    buffer_append(&symbols->names, "", 1);
}

/* Of several names for one address the kernel lists the best first; that one sorts last. */
static int compare_symbols(const void *left, const void *right)
{
    const struct kernel_symbol *a = left, *b = right;
    return a->address != b->address ? ORDER(a->address, b->address) : ORDER(b->name, a->name);
}

void kernel_symbols_read(struct kernel_symbols *symbols, const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    char line[1024];
    while (fgets(line, sizeof(line), file))
        add_line(symbols, line);
    fclose(file);
    ARRAY_SORT(symbols->functions, compare_symbols);
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
    ARRAY_FREE(symbols->functions);
    buffer_free(&symbols->names);
}

const char *kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address)
{
    const struct kernel_symbol *functions = symbols->functions.items;
    size_t next =
        count_at_or_below(functions, symbols->functions.count, sizeof(*functions), address);
    if (next == 0 || next == symbols->functions.count)
        return NULL;
    const struct kernel_symbol *found = &functions[next - 1];
    if (found->owner != functions[next].owner || found->owner == OWNER_TRANSIENT)
        return NULL;
    return symbols->names.data + found->name;
}

bool kernel_function_is_tracing(const char *name)
{
    return text_starts_with(name, "bpf_trace_run") || text_starts_with(name, "__bpf_trace_") ||
           text_starts_with(name, "__traceiter_");
}
