#include "sampler/record.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/alloc.h"

static bool is_whole(const struct ring_record *record)
{
    size_t size = record->size;
    switch (record->type) {
    case RECORD_SAMPLE:
        return size >= sizeof(struct sample_header) && record->sample->header.time <= INT64_MAX &&
               record->sample->header.frame_count <=
                   MIN((size - sizeof(struct sample_header)) / sizeof(struct frame), MAX_FRAMES);
    case RECORD_STRING:
        return size >= offsetof(struct string_record, text);
    case RECORD_FUNCTION:
        return size >= sizeof(struct function_record);
    case RECORD_NATIVE:
        return size >= offsetof(struct native_record, stack) &&
               size <= sizeof(struct native_record);
    case RECORD_WAKE ... RECORD_THREAD_EXIT:
    case RECORD_FORK:
        return size >= sizeof(struct thread_record);
    case RECORD_PROCESS ... RECORD_HELD:
        return size >= sizeof(struct process_record);
    case RECORD_VALUES:
        return size >= offsetof(struct values_record, values) &&
               size <= sizeof(struct values_record) &&
               ((const struct values_record *)record->bytes)->size <=
                   size - offsetof(struct values_record, values);
    case RECORD_VARIABLES:
        return size >= offsetof(struct variables_record, items) &&
               size <= sizeof(struct variables_record) &&
               ((const struct variables_record *)record->bytes)->size <=
                   size - offsetof(struct variables_record, items);
    case RECORD_CURL_OPTION:
        return size >= offsetof(struct curl_record, text) &&
               record->curl->size <= size - offsetof(struct curl_record, text);
    case RECORD_HEAP:
        return size >= offsetof(struct heap_record, steps) && record->heap->time <= INT64_MAX &&
               record->heap->count <=
                   MIN((size - offsetof(struct heap_record, steps)) / sizeof(struct heap_step),
                       MAX_HEAP_STEPS);
    case RECORD_OUTCOME:
        return size >= sizeof(struct outcome_record);
    case RECORD_TOO_FREQUENT ... RECORD_HUGE_PAGES:
        return size >= sizeof(struct probe_record);
    }
    return false;
}

static void keep_native(struct decoder *decoder, const struct native_record *record, size_t size)
{
    while (decoder->natives.count <= record->cpu)
        ARRAY_PUSH(decoder->natives, NULL);
    struct native_record **kept = &decoder->natives.items[record->cpu];
    *kept = memcpy(*kept ?: xcalloc(1, sizeof(**kept)), record, size);
}

static void keep_values(struct decoder *decoder, const struct values_record *record, size_t size)
{
    while (decoder->values.count <= record->cpu)
        ARRAY_PUSH(decoder->values, NULL);
    struct values_record **kept = &decoder->values.items[record->cpu];
    *kept = memcpy(*kept ?: xcalloc(1, sizeof(**kept)), record, size);
}

static void keep_variables(struct decoder *decoder, const struct variables_record *record,
                           size_t size)
{
    while (decoder->variables.count <= record->cpu)
        ARRAY_PUSH(decoder->variables, NULL);
    struct variables_record **kept = &decoder->variables.items[record->cpu];
    free(*kept);
    *kept = xmemdup(record, size);
}

static const struct variables_record *claim_variables(struct decoder *decoder, uint32_t cpu)
{
    struct variables_record *kept = decoder->variables.items[cpu];
    if (!kept || !kept->type)
        return NULL;
    kept->type = 0;
    return kept;
}

void decoder_take(struct decoder *decoder, const void *bytes, size_t size)
{
    struct ring_record record = {.type = size >= sizeof(__u16) ? *(const __u16 *)bytes : 0,
                                 .size = size,
                                 .tick_ns = decoder->tick_ns,
                                 .bytes = bytes};
    if (!is_whole(&record))
        record.type = 0;
    if (record.type == RECORD_SAMPLE && (record.sample->header.flags & SAMPLE_NATIVE) &&
        record.sample->header.cpu < decoder->natives.count)
        record.native = decoder->natives.items[record.sample->header.cpu];
    if (record.type == RECORD_SAMPLE && (record.sample->header.flags & SAMPLE_VALUES) &&
        record.sample->header.cpu < decoder->values.count)
        record.values = decoder->values.items[record.sample->header.cpu];
    if (record.type == RECORD_SAMPLE && record.sample->header.cpu < decoder->variables.count)
        record.variables = claim_variables(decoder, record.sample->header.cpu);
    if (record.type == RECORD_VARIABLES)
        keep_variables(decoder, bytes, size);
    else if (record.type == RECORD_NATIVE)
        keep_native(decoder, bytes, size);
    else if (record.type == RECORD_VALUES)
        keep_values(decoder, bytes, size);
    else if (decoder->on_record)
        decoder->on_record(decoder->context, &record);
}

void decoder_free(struct decoder *decoder)
{
    ARRAY_FREE_ALL(decoder->natives);
    ARRAY_FREE_ALL(decoder->values);
    ARRAY_FREE_ALL(decoder->variables);
}
