/* The ring's records, each after a byte with its size, into names and stacks. */
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/array.h"
#include "base/text.h"
#include "symbol/stacks.h"

#define MAX_DEPTH 7

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void take_sample(struct stacks *stacks, struct symbols *symbols,
                        struct sample_record *sample, size_t size)
{
    sample->header.frame_count = (size - sizeof(sample->header)) / sizeof(struct frame);
    unsigned flaws;
    uint32_t stack = stacks_build(stacks, symbols, sample, sample->header.cpu % 3, &flaws);
    if (!stack)
        abort();
    for (; stack; stack = symbol_stack(symbols, stack)->caller) {
        uint32_t function = symbol_frame(symbols, symbol_stack(symbols, stack)->frame)->function;
        const char *name = symbol_string(symbols, symbol_function(symbols, function)->name);
        if (!function || !text_is_clean(name, strlen(name)))
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct names *names = names_new();
    struct stacks *stacks = stacks_new(names, MAX_DEPTH, size % 2);
    struct symbols *symbols = symbols_new();
    for (const uint8_t *end = data + size; data < end;) {
        size_t length = MIN(data[0], (size_t)(end - data - 1));
        void *record = xmemdup(data + 1, length);
        if (!length)
            names_retire(names);
        else if (length >= sizeof(struct sample_header) && data[1] == RECORD_SAMPLE)
            take_sample(stacks, symbols, record, length);
        else
            names_define(names, record, length);
        free(record);
        data += 1 + length;
    }
    symbols_release(symbols);
    stacks_free(stacks);
    names_free(names);
    return 0;
}
