/* Each row of a table is written when first met, so only what the entries use is sent. */
#include "output/otlp.h"

#include <string.h>

#include "base/alloc.h"
#include "base/array.h"
#include "base/intern.h"
#include "output/otlp.pb-c.h"
#include "pprof/encode.h"
#include "pprof/gzip.h"
#include "symbol/frames.h"
#include "symbol/labels.h"

/* Messages appended one after another read as one, with their lists joined. */
struct pieces {
    ProtobufCBuffer base; /* first, so that its callback can find the bytes */
    struct buffer bytes;
};

struct link {
    uint8_t trace_id[16], span_id[8];
};

struct encoder {
    const struct profile *profile;
    int64_t ns_so_far;
    struct pieces tables;
    /* An id in one of these is the number of a row that was written. */
    struct intern_table strings, functions, locations, attributes, stacks, links;
    int32_t php_frame; /* the attribute */
    ARRAY(int32_t) path, sample_attributes;
};

#define BASE(type) .base = PROTOBUF_C_MESSAGE_INIT(&otlp__##type##__descriptor)
#define APPEND(pieces, ...) protobuf_c_message_pack_to_buffer(&(__VA_ARGS__).base, &(pieces).base)
#define ADD_ROW(encoder, table, row)                                                               \
    APPEND((encoder)->tables,                                                                      \
           (Otlp__Tables){BASE(tables), .n_##table = 1, .table = (__typeof__(row)[]){row}})

static void append_piece(ProtobufCBuffer *base, size_t size, const uint8_t *bytes)
{
    buffer_append(&((struct pieces *)base)->bytes, bytes, size);
}

static ProtobufCBinaryData bytes_of(const struct pieces *pieces)
{
    return (ProtobufCBinaryData){.len = pieces->bytes.size, .data = (uint8_t *)pieces->bytes.data};
}

/* Returns whether the row has yet to be written. */
static bool find_row(struct intern_table *table, const void *key, int32_t *row)
{
    uint32_t next = table->count;
    *row = (int32_t)intern_record(table, key);
    return (uint32_t)*row == next;
}

static int32_t text_row(struct encoder *encoder, const char *text)
{
    uint32_t next = encoder->strings.count;
    uint32_t row = intern_blob(&encoder->strings, text, strlen(text));
    if (row == next)
        ADD_ROW(encoder, strings, (char *)text);
    return (int32_t)row;
}

static int32_t attribute_row(struct encoder *encoder, const char *key, const char *text)
{
    char *pair = xasprintf("%s\n%s", key, text);
    uint32_t next = encoder->attributes.count;
    uint32_t row = intern_blob(&encoder->attributes, pair, strlen(pair));
    free(pair);
    if (row == next) {
        Otlp__Value value = {BASE(value), .text = (char *)text};
        Otlp__Attribute attribute = {BASE(attribute), .key = text_row(encoder, key),
                                     .value = &value};
        ADD_ROW(encoder, attributes, &attribute);
    }
    return (int32_t)row;
}

static int32_t function_row(struct encoder *encoder, uint32_t id)
{
    int32_t row;
    if (find_row(&encoder->functions, &id, &row)) {
        const struct symbol_function *source = symbol_function(encoder->profile->symbols, id);
        Otlp__Function function = {BASE(function), .start_line = source->start_line};
        function.name = text_row(encoder, symbol_string(encoder->profile->symbols, source->name));
        function.file = text_row(encoder, symbol_string(encoder->profile->symbols, source->file));
        ADD_ROW(encoder, functions, &function);
    }
    return row;
}

static int32_t location_row(struct encoder *encoder, uint32_t id)
{
    int32_t row;
    if (find_row(&encoder->locations, &id, &row)) {
        const struct symbol_frame *frame = symbol_frame(encoder->profile->symbols, id);
        Otlp__Line line = {BASE(line), .function = function_row(encoder, frame->function),
                           .line = frame->line};
        Otlp__Location location = {BASE(location), .n_lines = 1, .lines = (Otlp__Line *[]){&line},
                                   .n_attributes = 1, .attributes = &encoder->php_frame};
        ADD_ROW(encoder, locations, &location);
    }
    return row;
}

static int32_t stack_row(struct encoder *encoder, uint32_t id, enum thread_state state)
{
    int32_t row;
    if (find_row(&encoder->stacks, (uint32_t[]){id, state}, &row)) {
        encoder->path.count = 0;
        uint32_t wait = symbol_intern_wait_frame(encoder->profile->symbols, state);
        if (wait)
            ARRAY_PUSH(encoder->path, location_row(encoder, wait));
        for (; id; id = symbol_stack(encoder->profile->symbols, id)->caller)
            ARRAY_PUSH(encoder->path,
                       location_row(encoder, symbol_stack(encoder->profile->symbols, id)->frame));
        Otlp__Stack stack = {BASE(stack), .n_locations = encoder->path.count,
                             .locations = encoder->path.items};
        ADD_ROW(encoder, stacks, &stack);
    }
    return row;
}

static bool parse_id(const char *text, uint8_t *bytes, size_t size)
{
    if (!text || strlen(text) != 2 * size || text[strspn(text, "0123456789abcdefABCDEF")])
        return false;
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)strtoul((char[]){text[2 * i], text[2 * i + 1], '\0'}, NULL, 16);
    return true;
}

static int32_t link_row(struct encoder *encoder, uint32_t labels)
{
    const struct symbols *symbols = encoder->profile->symbols;
    struct link key;
    int32_t row = 0;
    if (parse_id(symbol_label_value(symbols, labels, TRACE_ID_KEY), key.trace_id,
                 sizeof(key.trace_id)) &&
        parse_id(symbol_label_value(symbols, labels, SPAN_ID_KEY), key.span_id,
                 sizeof(key.span_id)) &&
        find_row(&encoder->links, &key, &row)) {
        Otlp__Link link = {BASE(link), .trace_id = {sizeof(key.trace_id), key.trace_id},
                           .span_id = {sizeof(key.span_id), key.span_id}};
        ADD_ROW(encoder, links, &link);
    }
    return row;
}

static void write_empty_rows(struct encoder *encoder)
{
    ADD_ROW(encoder, mappings, &(Otlp__Nothing)OTLP__NOTHING__INIT);
    ADD_ROW(encoder, links, &(Otlp__Link)OTLP__LINK__INIT);
    ADD_ROW(encoder, locations, &(Otlp__Location)OTLP__LOCATION__INIT);
    ADD_ROW(encoder, functions, &(Otlp__Function)OTLP__FUNCTION__INIT);
    ADD_ROW(encoder, attributes, &(Otlp__Attribute)OTLP__ATTRIBUTE__INIT);
    ADD_ROW(encoder, stacks, &(Otlp__Stack)OTLP__STACK__INIT);
    ADD_ROW(encoder, strings, (char *)"");
}

/* Pyroscope takes only samples/count for "process_cpu". */
static bool has_counts(const struct encoder *encoder)
{
    return encoder->profile->info.mode == MODE_CPU && profile_is_time(&encoder->profile->info);
}

static void write_header(struct encoder *encoder, const uint8_t *id, struct pieces *out)
{
    const struct profile_info *info = &encoder->profile->info;
    Otlp__ValueType type = {BASE(value_type), .type = text_row(encoder, info->column.name)};
    type.unit = text_row(encoder, info->column.unit);
    Otlp__ValueType counts = {BASE(value_type), .type = text_row(encoder, SAMPLES_COLUMN.name)};
    counts.unit = text_row(encoder, SAMPLES_COLUMN.unit);
    Otlp__Profile header = {BASE(profile),
                            .sample_type = has_counts(encoder) ? &counts : &type,
                            .period_type = &type,
                            .period = info->period_ns,
                            .start_epoch_ns = info->start_epoch_ns,
                            .duration_ns = info->duration_ns,
                            .id = {.len = OTLP_ID_SIZE, .data = (uint8_t *)id}};
    APPEND(*out, header);
}

static void write_entry(struct encoder *encoder, const struct profile_entry *entry,
                        struct pieces *out)
{
    size_t count;
    const struct symbol_label *labels =
        symbol_labels(encoder->profile->symbols, entry->labels, &count);
    encoder->sample_attributes.count = 0;
    for (size_t i = 0; i < count; i++) {
        const char *key = symbol_string(encoder->profile->symbols, labels[i].key);
        if (strcmp(key, TRACE_ID_KEY) != 0 && strcmp(key, SPAN_ID_KEY) != 0)
            ARRAY_PUSH(encoder->sample_attributes,
                       attribute_row(encoder, key,
                                     symbol_string(encoder->profile->symbols, labels[i].value)));
    }
    int64_t value = has_counts(encoder)
                        ? profile_next_count(encoder->profile, &encoder->ns_so_far, entry->value)
                        : entry->value;
    if (!value)
        return;
    Otlp__Sample sample = {BASE(sample),
                           .stack = stack_row(encoder, entry->stack, entry->state),
                           .n_attributes = encoder->sample_attributes.count,
                           .attributes = encoder->sample_attributes.items,
                           .link = link_row(encoder, entry->labels),
                           .n_values = 1,
                           .values = &value};
    APPEND(*out,
           (Otlp__Profile){BASE(profile), .n_samples = 1, .samples = (Otlp__Sample *[]){&sample}});
}

static const char *conventional_key(const char *key)
{
    if (!strcmp(key, SERVICE_KEY))
        return "service.name";
    if (!strcmp(key, NAMESPACE_KEY))
        return "k8s.namespace.name";
    if (!strcmp(key, HOST_KEY))
        return "host.name";
    return label_by_key(key) == LABEL_PHP_VERSION ? "process.runtime.version" : key;
}

static void write_resource(const struct profile *profile, uint32_t set, struct pieces *out)
{
    size_t count;
    const struct symbol_label *labels = symbol_labels(profile->symbols, set, &count);
    for (size_t i = 0; i < count; i++) {
        Otlp__Value value = {BASE(value),
                             .text = (char *)symbol_string(profile->symbols, labels[i].value)};
        Otlp__Pair pair = {BASE(pair), .value = &value};
        pair.key = (char *)conventional_key(symbol_string(profile->symbols, labels[i].key));
        APPEND(*out, (Otlp__Resource){BASE(resource), .n_attributes = 1,
                                      .attributes = (Otlp__Pair *[]){&pair}});
    }
}

static size_t write_request(const struct pieces *resource, const struct pieces *samples,
                            const struct pieces *tables, struct buffer *gzipped)
{
    Otlp__Scope scope = {BASE(scope), .name = "phpperf", .version = PHPPERF_VERSION};
    ProtobufCBinaryData profile = bytes_of(samples);
    Otlp__ScopeProfiles scoped = {BASE(scope_profiles), .scope = &scope, .n_profiles = 1,
                                  .profiles = &profile};
    Otlp__ResourceProfiles described = {BASE(resource_profiles), .resource = bytes_of(resource),
                                        .n_scopes = 1,
                                        .scopes = (Otlp__ScopeProfiles *[]){&scoped}};
    Otlp__Export request = {BASE(export), .tables = bytes_of(tables), .n_resources = 1,
                            .resources = (Otlp__ResourceProfiles *[]){&described}};
    struct pieces whole = {.base.append = append_piece};
    size_t size = APPEND(whole, request);
    gzip_compress(whole.bytes.data, size, gzipped);
    buffer_free(&whole.bytes);
    return size;
}

size_t otlp_encode(const struct profile *profile, const struct profile_entry *entries, size_t count,
                   uint32_t resource, const uint8_t id[OTLP_ID_SIZE], struct buffer *gzipped)
{
    const size_t id_size = sizeof(uint32_t);
    struct encoder encoder = {
        .profile = profile,
        .tables = {.base.append = append_piece},
        .strings = intern_table_of_blobs(),
        .attributes = intern_table_of_blobs(),
        .functions = intern_table_of_records(id_size, id_size),
        .locations = intern_table_of_records(id_size, id_size),
        .links = intern_table_of_records(sizeof(struct link), sizeof(struct link)),
        .stacks = intern_table_of_records(2 * id_size, 2 * id_size),
    };
    struct pieces description = {.base.append = append_piece},
                  samples = {.base.append = append_piece};
    write_empty_rows(&encoder);
    encoder.php_frame = attribute_row(&encoder, "profile.frame.type", "php");
    write_resource(profile, resource, &description);
    write_header(&encoder, id, &samples);
    for (size_t i = 0; i < count; i++)
        write_entry(&encoder, &entries[i], &samples);
    size_t size = write_request(&description, &samples, &encoder.tables, gzipped);

    buffer_free(&description.bytes);
    buffer_free(&samples.bytes);
    buffer_free(&encoder.tables.bytes);
    intern_table_free(&encoder.strings);
    intern_table_free(&encoder.attributes);
    intern_table_free(&encoder.functions);
    intern_table_free(&encoder.locations);
    intern_table_free(&encoder.stacks);
    intern_table_free(&encoder.links);
    ARRAY_FREE(encoder.path);
    ARRAY_FREE(encoder.sample_attributes);
    return size;
}
