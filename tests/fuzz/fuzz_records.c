/* The ring's records, each after a byte with its size, along their whole path to a sink. */
#include <unistd.h>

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

/* A record of values is longer than a byte can say, so its input has only the first rules. */
static void emit(const uint8_t *data, size_t size)
{
    const size_t given = offsetof(struct values_record, rules) + 8;
    size_t gap = data[0] == RECORD_VALUES && size >= given
                     ? offsetof(struct values_record, values) - given
                     : 0;
    size_t head = gap ? given : size;
    char *record = xcalloc(size + gap, 1);
    memcpy(record, data, head);
    memcpy(record + head + gap, data + head, size - head);
    /* Its PID leads to /proc. */
    if (data[0] == RECORD_TOO_FREQUENT && size >= sizeof(struct probe_record))
        ((struct probe_record *)record)->pid = getpid();
    sampler_emit(&fake.sampler, record, size + gap);
    free(record);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct rules rules;
    static const struct launch nothing_launched;
    if (!rules.files)
        rules_add_built_in(&rules);
    fake_start((struct pipeline_options){
        .calls = {size % 5 ? &rules : NULL, .limit = 2, .memory_ns = 1000},
        .jobs = size % 3 ? &rules : NULL,
        .jobs_split_requests = size % 3 == 1,
        .launch = &nothing_launched,
        .requests.slower_than_ns = size & 2 ? 1000 : 0,
        .max_depth = MAX_DEPTH,
        .lines = size & 1,
        .waits = true,
        .max_symbol_bytes = 4096});
    requests_connect(fake.pipeline->requests, (struct sink){.take = check});
    fake.tracker.sampled.labels = LABEL_BIT(LABEL_POOL) | LABEL_BIT(LABEL_SCRIPT);
    fake_process(RECORD_PROCESS, 0, 0);
    for (const uint8_t *end = data + size; data < end;) {
        size_t length = MIN(data[0], (size_t)(end - data - 1));
        if (length == 0)
            names_retire(fake.pipeline->names);
        else if (length == 1)
            pipeline_renew_symbols(fake.pipeline);
        else
            emit(data + 1, length);
        data += 1 + length;
    }
    requests_flush(fake.pipeline->requests, 1, true);
    fake_finish();
    return 0;
}
