#include "reqfile/part.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "reqfile/chunk.pb-c.h"
#include "request/facts.h"

/* Over two years, and small enough for sums and differences of a few times. */
#define MAX_TIME_NS (INT64_C(1) << 56)
#define MAX_EPOCH_NS (INT64_C(1) << 62)
#define MAX_THINNING 31
#define HEX_DIGITS "0123456789abcdefABCDEF"
/* A number takes 1 byte in a chunk and 8 in memory; a field that we do not know takes far more. */
#define MAX_UNPACKED_BYTES (10 * (size_t)REQFILE_MAX_CHUNK)

#define TABLES_OF(part)                                                                            \
    {                                                                                              \
        &(part)->strings, &(part)->functions, &(part)->mappings, &(part)->frames, &(part)->stacks, \
            &(part)->label_sets                                                                    \
    }

void part_begin(struct part *part)
{
    part_end(part);
    part->symbols = symbols_new();
    row_ids *tables[] = TABLES_OF(part);
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        ARRAY_PUSH(*tables[i], 0);
    ARRAY_PUSH(part->depths, 0);
}

void part_end(struct part *part)
{
    row_ids *tables[] = TABLES_OF(part);
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        ARRAY_FREE(*tables[i]);
    ARRAY_FREE(part->depths);
    symbols_release(part->symbols);
    *part = (struct part){0};
}

static bool require(struct part *part, bool holds, const char *flaw)
{
    if (!holds && !part->flaw)
        part->flaw = flaw;
    return !part->flaw;
}

static uint32_t id_of(struct part *part, const row_ids *table, uint64_t row)
{
    return require(part, row < table->count, "it refers to a name or a stack that it lacks")
               ? table->items[row]
               : 0;
}

static void add_row(struct part *part, row_ids *table, uint32_t id)
{
    ARRAY_PUSH(*table, id);
    require(part, symbols_bytes(part->symbols) + ++part->rows * sizeof(id) <= REQFILE_MAX_TABLES,
            "the names and stacks of one part take over 64 MiB");
}

static void read_strings(struct part *part, const char *bytes, size_t size)
{
    for (size_t at = 0; at < size;) {
        size_t length = strnlen(bytes + at, size - at);
        if (!require(part, length < size - at && length <= REQFILE_MAX_TEXT,
                     "a name has no end, or is over 64 KiB long"))
            return;
        add_row(part, &part->strings, symbol_intern_bytes(part->symbols, bytes + at, length));
        at += length + 1;
    }
}

#define FOR_EACH_ROW(row, part, chunk, table, size)                                                \
    for (const uint64_t *(row) = (chunk)->table;                                                   \
         (chunk)->n_##table && (row) < (chunk)->table + (chunk)->n_##table &&                      \
         require(part, (chunk)->n_##table % (size) == 0, "a row of a table is incomplete");        \
         (row) += (size))

static void read_frames(struct part *part, const Reqfile__Chunk *chunk)
{
    FOR_EACH_ROW (row, part, chunk, functions, FUNCTION_NUMBERS) {
        struct symbol_function function = {.name = id_of(part, &part->strings, row[0]),
                                           .file = id_of(part, &part->strings, row[1]),
                                           .start_line = row[2],
                                           .kind =
                                               row[3] <= FUNCTION_WAIT ? row[3] : FUNCTION_MARKER};
        add_row(part, &part->functions, symbol_intern_function(part->symbols, function));
    }
    FOR_EACH_ROW (row, part, chunk, mappings, MAPPING_NUMBERS) {
        struct symbol_mapping mapping = {.start = row[0],
                                         .limit = row[1],
                                         .file_offset = row[2],
                                         .file = id_of(part, &part->strings, row[3]),
                                         .build_id = id_of(part, &part->strings, row[4])};
        add_row(part, &part->mappings, symbol_intern_mapping(part->symbols, mapping));
    }
    FOR_EACH_ROW (row, part, chunk, frames, FRAME_NUMBERS) {
        struct symbol_frame frame = {.function = id_of(part, &part->functions, row[0]),
                                     .line = row[1],
                                     .address = row[2],
                                     .mapping = id_of(part, &part->mappings, row[3])};
        add_row(part, &part->frames, symbol_intern_frame(part->symbols, frame));
    }
}

static void read_stacks(struct part *part, const Reqfile__Chunk *chunk)
{
    FOR_EACH_ROW (row, part, chunk, stacks, STACK_NUMBERS) {
        uint32_t caller = id_of(part, &part->stacks, row[0]),
                 frame = id_of(part, &part->frames, row[1]);
        if (part->flaw || !require(part, part->depths.items[row[0]] < REQFILE_MAX_DEPTH,
                                   "a stack is deeper than 8192 frames"))
            return;
        uint16_t depth = part->depths.items[row[0]] + 1;
        ARRAY_PUSH(part->depths, depth);
        add_row(part, &part->stacks, symbol_intern_stack(part->symbols, caller, frame));
    }
}

static void read_label_sets(struct part *part, const uint64_t *numbers, size_t count)
{
    for (size_t at = 0; at < count;) {
        struct symbol_label labels[REQFILE_MAX_LABELS];
        uint64_t size = numbers[at++];
        if (!require(part, size <= REQFILE_MAX_LABELS && 2 * size <= count - at,
                     "a set of labels is incomplete, or has over 32"))
            return;
        for (size_t i = 0; i < size; i++) {
            labels[i].key = id_of(part, &part->strings, numbers[at++]);
            labels[i].value = id_of(part, &part->strings, numbers[at++]);
        }
        add_row(part, &part->label_sets, symbol_intern_labels(part->symbols, labels, size));
    }
}

static int64_t within(int64_t value, int64_t least, int64_t most)
{
    return MIN(MAX(value, least), most);
}

static void read_events(struct part *part, const Reqfile__Request *message,
                        struct request_record *request)
{
    size_t count = message->n_events / EVENT_NUMBERS;
    require(part, message->n_events % EVENT_NUMBERS == 0 && count <= MAX_REQUEST_EVENTS,
            "a request's events are incomplete, or over 20000");
    int64_t end_ns = 0;
    for (size_t i = 0; i < count && !part->flaw; i++) {
        const int64_t *row = message->events + i * EVENT_NUMBERS;
        end_ns = MIN(end_ns + within(row[0], i ? 0 : -MAX_TIME_NS, MAX_TIME_NS), MAX_TIME_NS);
        struct request_event event = {
            .end_ns = end_ns,
            .ns = within(row[1], 0, MAX_TIME_NS),
            .stack = id_of(part, &part->stacks, row[2]),
            .state = MIN(row[3] & EVENT_STATE_MASK, THREAD_BLOCKED),
            .is_call = row[3] & EVENT_IS_CALL,
            .thinning = MIN((uint64_t)row[3] >> EVENT_THINNING_SHIFT, MAX_THINNING)};
        require(part, request_event_weight(&event) < INT64_MAX, "a wait is impossibly long");
        ARRAY_PUSH(request->events, event);
    }
}

static void read_id(struct part *part, char *id, size_t digits, const char *text)
{
    if (*text && require(part, strlen(text) == digits && !text[strspn(text, HEX_DIGITS)],
                         "a trace id or a span id is malformed"))
        memcpy(id, text, digits);
}

static void read_request(struct part *part, const Reqfile__Request *message,
                         struct request_record *request)
{
#define SAME(field) .field = message->field
#define TIME(field) .field = within(message->field, 0, MAX_TIME_NS)
#define ROW(field, table) .field = id_of(part, &part->table, message->field)
    *request = (struct request_record){
        .symbols = part->symbols,
        ROW(endpoint, strings),
        ROW(labels, label_sets),
        SAME(pid),
        SAME(tid),
        .start_epoch_ns = within(message->start_epoch_ns, 0, MAX_EPOCH_NS),
        TIME(duration_ns),
        TIME(client_ns),
        TIME(cpu_ns),
        TIME(blocked_ns),
        TIME(runnable_ns),
        SAME(status),
        SAME(peak_bytes),
        .failure = message->failure <= FAILURE_KILLED ? message->failure : FAILURE_FATAL,
        ROW(failure_class, strings),
        ROW(failure_file, strings),
        SAME(failure_line),
        ROW(last_stack, stacks),
        SAME(signal),
        SAME(is_unfinished),
        SAME(is_approximate),
        SAME(are_calls_exact),
        SAME(dropped_events)};
    read_id(part, request->trace_id, TRACE_ID_DIGITS, message->trace_id);
    read_id(part, request->span_id, SPAN_ID_DIGITS, message->span_id);
    size_t size = strlen(message->request_id);
    if (size <= MAX_REQUEST_ID_BYTES && text_is_clean(message->request_id, size))
        memcpy(request->request_id, message->request_id, size);
    read_events(part, message, request);
}

static void *allocate_within(void *room, size_t size)
{
    size_t *left = room, cost = size + 2 * sizeof(size_t);
    if (cost > *left)
        return NULL;
    *left -= cost;
    return malloc(size);
}

static void release(void *room, void *memory)
{
    (void)room;
    free(memory);
}

int part_read(struct part *part, const uint8_t *bytes, size_t size, struct request_record *request,
              struct error *error)
{
    ProtobufCAllocator allocator = {allocate_within, release, &(size_t){MAX_UNPACKED_BYTES}};
    Reqfile__Chunk *chunk = reqfile__chunk__unpack(&allocator, size, bytes);
    if (!chunk)
        return FAIL(error, EBADMSG, "a chunk cannot be decoded");
    if (chunk->header)
        part->header = (struct reqfile_header){within(chunk->header->period_ns, 0, MAX_TIME_NS),
                                               chunk->header->is_selection};
    require(part, part->header.period_ns, "a part does not start with its period");
    read_strings(part, (const char *)chunk->strings.data, chunk->strings.len);
    read_frames(part, chunk);
    read_stacks(part, chunk);
    read_label_sets(part, chunk->label_sets, chunk->n_label_sets);
    part->has_conditions = conditions_parse(chunk->conditions, &part->conditions);
    bool has_request = chunk->request && !part->flaw;
    if (has_request)
        read_request(part, chunk->request, request);
    reqfile__chunk__free_unpacked(chunk, &allocator);
    if (has_request && part->flaw)
        ARRAY_FREE(request->events);
    return part->flaw ? FAIL(error, EBADMSG, "%s", part->flaw) : has_request;
}
