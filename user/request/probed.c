/* What probes say of a request besides its edges: its trace, and how it failed. */
#include <string.h>

#include "base/text.h"
#include "request/state.h"
#include "symbol/values.h"

#define HEX "0123456789abcdef"
#define MAX_NAME_BYTES 1024

static bool is_id(const char *text, size_t digits)
{
    return strspn(text, HEX) == digits && strspn(text, "0") < digits && text[digits] == '-';
}

/* W3C's Trace Context: "00-TRACE-SPAN-FLAGS". A later version may go on after that. */
static void read_trace_parent(struct request *request, const char *text)
{
    if (strspn(text, HEX) != 2 || text[2] != '-' || text_starts_with(text, "ff") ||
        !is_id(text + 3, TRACE_ID_DIGITS))
        return;
    const char *trace = text + 3, *span = trace + TRACE_ID_DIGITS + 1;
    if (!is_id(span, SPAN_ID_DIGITS) || strspn(span + SPAN_ID_DIGITS + 1, HEX) != 2)
        return;
    memcpy(request->record.trace_id, trace, TRACE_ID_DIGITS);
    memcpy(request->record.span_id, span, SPAN_ID_DIGITS);
    request->is_traced = strchr("13579bdf", span[SPAN_ID_DIGITS + 2]);
}

static void read_request_id(struct request_record *record, const char *text)
{
    char *clean = text_clean_copy(text);
    size_t size = strnlen(clean, MAX_REQUEST_ID_BYTES);
    while (!text_is_clean(clean, size))
        size--;
    memcpy(record->request_id, clean, size);
    record->request_id[size] = '\0';
    free(clean);
}

static void read_text(struct request *request, const struct value *value,
                      const struct sample *sample)
{
    /* An anonymous class's name goes on after a NUL. */
    char *text = xmemdup(value + 1, MIN(value->size, MAX_NAME_BYTES));
    if (value->fact == FACT_TRACE_PARENT)
        read_trace_parent(request, text);
    else if (value->fact == FACT_REQUEST_ID)
        read_request_id(&request->record, text);
    else if (value->fact == FACT_CLASS)
        request->record.failure_class = symbol_intern_text(sample->symbols, text);
    else if (value->fact == FACT_FILE)
        request->record.failure_file = symbol_intern_text(sample->symbols, text);
    free(text);
}

static enum request_failure failure_of(uint64_t number)
{
    static const enum request_failure failures[] = {[FAILED_BY_EXCEPTION] = FAILURE_EXCEPTION,
                                                    [FAILED_BY_MEMORY] = FAILURE_MEMORY_LIMIT,
                                                    [FAILED_BY_TIME] = FAILURE_TIME_LIMIT,
                                                    [FAILED_OTHERWISE] = FAILURE_FATAL};
    return number < COUNT_OF(failures) ? failures[number] : FAILURE_FATAL;
}

void probed_settle_failure(struct requests *requests, struct request *request)
{
    if (!request->failing.symbols || request->record.failure)
        return;
    request->record.failure = FAILURE_MEMORY_LIMIT;
    request->record.last_stack = request->failing.stack;
    reached_limits_note(&requests->limits, request, request->failing.symbols);
}

void requests_take_facts(struct requests *requests, struct request_thread *thread,
                         const struct sample *sample, const struct values_record *values)
{
    struct request *request = &thread->request;
    struct request_record *record = &request->record;
    record->labels = record->labels ?: sample->labels;
    thread->cache.generation = 0;
    /* Later errors follow from the first. */
    if (!values || record->failure)
        return;
    symbols_begin_sample(sample->symbols, sample->lineage);
    for (const struct value *value = NULL; (value = values_next(values, value));) {
        if (value->fact && value->type == VALUE_IS_TEXT) {
            read_text(request, value, sample);
        } else if (value->fact == FACT_LINE) {
            record->failure_line = value->number;
        } else if (value->fact == FACT_FAILURE && value->number == FAILS_SOON) {
            request->failing = request->failing.symbols ? request->failing : *sample;
        } else if (value->fact == FACT_FAILURE) {
            record->failure = failure_of(value->number);
            uint32_t stack = request->failing.symbols ? request->failing.stack : sample->stack;
            /* An uncaught exception has left every frame. */
            record->last_stack = record->failure == FAILURE_EXCEPTION ? 0 : stack;
        }
    }
    symbols_end_sample(sample->symbols, sample->lineage);
    reached_limits_note(&requests->limits, request, sample->symbols);
}
