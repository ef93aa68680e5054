/* A part has a store of its own. Its ids are dense, so what a request adds is each table's tail. */
#include "reqfile/writer.h"

#include <endian.h>
#include <string.h>
#include <zlib.h>

#include "base/alloc.h"
#include "reqfile/chunk.pb-c.h"
#include "request/store.h"

#define RENEWED_PAST_BYTES (2U << 20)
/* Setting zlib up costs more than a smaller chunk is worth. */
#define COMPRESSED_FROM_BYTES 1024

#define BASE(type) .base = PROTOBUF_C_MESSAGE_INIT(&reqfile__##type##__descriptor)

typedef ARRAY(uint64_t) number_list;

struct reqfile_writer {
    struct reqfile_header header;
    struct request_store store; /* it has no symbols between parts */
    struct symbol_sizes written;
};

struct rows {
    struct buffer strings;
    number_list functions, mappings, frames, stacks, label_sets;
};

struct reqfile_writer *reqfile_writer_new(void)
{
    return xcalloc(1, sizeof(struct reqfile_writer));
}

void reqfile_end_part(struct reqfile_writer *writer)
{
    request_store_free(&writer->store);
}

void reqfile_writer_free(struct reqfile_writer *writer)
{
    if (writer)
        reqfile_end_part(writer);
    free(writer);
}

/* Returns false if it is too large. */
static bool append_chunk(const Reqfile__Chunk *chunk, struct buffer *out)
{
    size_t size = reqfile__chunk__get_packed_size(chunk);
    if (size > REQFILE_MAX_CHUNK)
        return false;
    uint8_t *plain = xreallocarray(NULL, 2, size + 1), *stored = plain + size;
    reqfile__chunk__pack(chunk, plain);
    uLongf stored_size = size - 1;
    if (size < COMPRESSED_FROM_BYTES ||
        compress2(stored, &stored_size, plain, size, Z_BEST_SPEED) != Z_OK) {
        stored = plain;
        stored_size = size;
    }
    struct chunk_head head = {.stored_size = htole32(stored_size),
                              .size = htole32(size),
                              .crc = htole32(crc32(0, stored, stored_size))};
    buffer_append(out, &head, sizeof(head));
    buffer_append(out, stored, stored_size);
    free(plain);
    return true;
}

void reqfile_begin_part(struct reqfile_writer *writer, const struct reqfile_header *header,
                        struct buffer *out)
{
    reqfile_end_part(writer);
    writer->header = *header;
    writer->store = request_store_new();
    writer->written = symbol_sizes(writer->store.symbols);
    buffer_append_text(out, REQFILE_MAGIC);
    buffer_append(out, &(char){REQFILE_VERSION}, 1);
    Reqfile__Header fields = {BASE(header), .period_ns = header->period_ns,
                              .is_selection = header->is_selection};
    append_chunk(&(Reqfile__Chunk){BASE(chunk), .header = &fields}, out);
}

static void add_row(number_list *list, const uint64_t *numbers, size_t size)
{
    for (size_t i = 0; i < size / sizeof(*numbers); i++)
        ARRAY_PUSH(*list, numbers[i]);
}

#define ADD_ROW(list, ...)                                                                         \
    add_row(&(list), (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))

static struct rows new_rows(const struct symbols *symbols, struct symbol_sizes from)
{
    struct symbol_sizes to = symbol_sizes(symbols);
    struct rows rows = {0};
    for (uint32_t id = from.strings; id < to.strings; id++) {
        const char *text = symbol_string(symbols, id);
        buffer_append(&rows.strings, text, strnlen(text, REQFILE_MAX_TEXT));
        buffer_append(&rows.strings, "", 1);
    }
    for (uint32_t id = from.functions; id < to.functions; id++) {
        const struct symbol_function *row = symbol_function(symbols, id);
        ADD_ROW(rows.functions, row->name, row->file, row->start_line, row->kind);
    }
    for (uint32_t id = from.mappings; id < to.mappings; id++) {
        const struct symbol_mapping *row = symbol_mapping(symbols, id);
        ADD_ROW(rows.mappings, row->start, row->limit, row->file_offset, row->file, row->build_id);
    }
    for (uint32_t id = from.frames; id < to.frames; id++) {
        const struct symbol_frame *row = symbol_frame(symbols, id);
        ADD_ROW(rows.frames, row->function, row->line, row->address, row->mapping);
    }
    for (uint32_t id = from.stacks; id < to.stacks; id++)
        ADD_ROW(rows.stacks, symbol_stack(symbols, id)->caller, symbol_stack(symbols, id)->frame);
    for (uint32_t id = from.label_sets; id < to.label_sets; id++) {
        size_t count;
        const struct symbol_label *labels = symbol_labels(symbols, id, &count);
        ADD_ROW(rows.label_sets, count);
        for (size_t i = 0; i < count; i++)
            ADD_ROW(rows.label_sets, labels[i].key, labels[i].value);
    }
    return rows;
}

/* The caller frees its events. */
static Reqfile__Request message_of(struct request_record *request)
{
    int64_t *events = xcalloc(request->events.count * EVENT_NUMBERS, sizeof(*events));
    int64_t *next = events, end_ns = 0;
    ARRAY_FOR_EACH (event, request->events) {
        *next++ = event->end_ns - end_ns;
        *next++ = event->ns;
        *next++ = event->stack;
        *next++ = event->state | (event->is_call ? EVENT_IS_CALL : 0) |
                  event->thinning << EVENT_THINNING_SHIFT;
        end_ns = event->end_ns;
    }
#define SAME(field) .field = request->field
    return (Reqfile__Request){BASE(request),
                              SAME(endpoint),
                              SAME(labels),
                              SAME(pid),
                              SAME(tid),
                              SAME(start_epoch_ns),
                              SAME(duration_ns),
                              SAME(client_ns),
                              SAME(cpu_ns),
                              SAME(blocked_ns),
                              SAME(runnable_ns),
                              SAME(status),
                              SAME(peak_bytes),
                              SAME(are_calls_exact),
                              SAME(last_stack),
                              SAME(failure),
                              SAME(failure_class),
                              SAME(failure_file),
                              SAME(failure_line),
                              SAME(signal),
                              SAME(trace_id),
                              SAME(span_id),
                              SAME(request_id),
                              SAME(is_unfinished),
                              SAME(is_approximate),
                              SAME(dropped_events),
                              .events = events,
                              .n_events = next - events};
}

static bool append_request(struct reqfile_writer *writer, const struct request_record *request,
                           struct buffer *out)
{
    struct request_record copy = request_store_copy(&writer->store, request);
    struct rows rows = new_rows(writer->store.symbols, writer->written);
    writer->written = symbol_sizes(writer->store.symbols);
    Reqfile__Request message = message_of(&copy);
#define TABLE(name) .n_##name = rows.name.count, .name = rows.name.items
    Reqfile__Chunk chunk = {
        BASE(chunk),
        .request = &message,
        .strings = {.len = rows.strings.size, .data = (uint8_t *)rows.strings.data},
        TABLE(functions),
        TABLE(mappings),
        TABLE(frames),
        TABLE(stacks),
        TABLE(label_sets)};
    bool fits = append_chunk(&chunk, out);
    free(message.events);
    ARRAY_FREE(copy.events);
    buffer_free(&rows.strings);
    ARRAY_FREE(rows.functions);
    ARRAY_FREE(rows.mappings);
    ARRAY_FREE(rows.frames);
    ARRAY_FREE(rows.stacks);
    ARRAY_FREE(rows.label_sets);
    return fits;
}

void reqfile_write(struct reqfile_writer *writer, const struct reqfile_header *header,
                   const struct request_record *request, struct buffer *out)
{
    if (!writer->store.symbols || symbols_bytes(writer->store.symbols) > RENEWED_PAST_BYTES ||
        header->period_ns != writer->header.period_ns ||
        header->is_selection != writer->header.is_selection)
        reqfile_begin_part(writer, header, out);
    if (append_request(writer, request, out))
        return;
    struct request_record bare = request_without_detail(request);
    bare.last_stack = 0;
    reqfile_begin_part(writer, header, out);
    append_request(writer, &bare, out);
}

void reqfile_write_conditions(const struct conditions *conditions, struct buffer *out)
{
    struct buffer text = {0};
    conditions_append_text(&text, conditions);
    append_chunk(&(Reqfile__Chunk){BASE(chunk), .conditions = text.data}, out);
    buffer_free(&text);
}
