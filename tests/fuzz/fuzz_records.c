/* The ring's records, each after a byte with its size, along their whole path to a sink. */
#include "../unit/fake_kernel.h"
#include "base/text.h"

#define MAX_DEPTH 7

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool check(void *context, const struct sample *sample, const struct request *request)
{
    (void)context;
    const struct symbols *symbols = sample->symbols;
    if (!sample->stack || sample->request != (request ? request->id : 0))
        abort();
    for (uint32_t stack = sample->stack; stack; stack = symbol_stack(symbols, stack)->caller) {
        uint32_t function = symbol_frame(symbols, symbol_stack(symbols, stack)->frame)->function;
        const char *name = symbol_string(symbols, symbol_function(symbols, function)->name);
        if (!function || !text_is_clean(name, strlen(name)))
            abort();
    }
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fake_start((struct pipeline_options){.requests.slower_than_ns = size & 2 ? 1000 : 0,
                                         .max_depth = MAX_DEPTH,
                                         .lines = size & 1,
                                         .waits = true,
                                         .max_symbol_bytes = 4096});
    requests_connect(fake.pipeline->requests, (struct sink){.take = check});
    fake.tracker.sampled.labels = LABEL_BIT(LABEL_POOL) | LABEL_BIT(LABEL_SCRIPT);
    fake_process(RECORD_PROCESS, 0, 0);
    for (const uint8_t *end = data + size; data < end;) {
        size_t length = MIN(data[0], (size_t)(end - data - 1));
        void *record = xmemdup(data + 1, length);
        if (length == 0)
            names_retire(fake.pipeline->names);
        else if (length == 1)
            pipeline_renew_symbols(fake.pipeline);
        else
            sampler_emit(&fake.sampler, record, length);
        free(record);
        data += 1 + length;
    }
    requests_flush(fake.pipeline->requests, 1, true);
    fake_finish();
    return 0;
}
