/*
 * Protobuf messages written one after another read as one, with their lists joined. So each
 * string, function and sample is written when first met, and no copy of the profile is built.
 */
#include "pprof/encode.h"

#include <string.h>

#include "base/array.h"
#include "base/hash.h"
#include "pprof/gzip.h"
#include "pprof/pprof.pb-c.h"
#include "profile/slices.h"
#include "symbol/frames.h"

#define FLUSH_SIZE 65536

/* A piece of a binary, wherever a process has loaded it. */
struct segment {
    struct segment_key {
        uint64_t size, file_offset;
        uint32_t file, build_id;
    } key;
    uint64_t id, start;
    UT_hash_handle hh;
};

/* The ids in the file, by the profile's ids: 0 until written. */
struct written {
    uint32_t *ids;
    uint32_t count;
};

struct encoder {
    ProtobufCBuffer sink; /* first, so that its callback can find the rest */
    struct buffer pending;
    struct gzip_writer *gzip;
    const struct profile *profile;
    struct written strings, functions, locations;
    struct segment *segments;
    uint64_t mapping_count, php_mapping;
    uint32_t wait_frames[THREAD_STATES];
    ARRAY(uint64_t) stack;
    ARRAY(int64_t) slices; /* of the next sample */
    ARRAY(Pprof__Label) labels;
    ARRAY(Pprof__Label *) label_pointers;
};

static void flush(struct encoder *encoder)
{
    gzip_write(encoder->gzip, encoder->pending.data, encoder->pending.size);
    buffer_clear(&encoder->pending);
}

static void append(ProtobufCBuffer *sink, size_t size, const uint8_t *bytes)
{
    struct encoder *encoder = (struct encoder *)sink;
    buffer_append(&encoder->pending, bytes, size);
    if (encoder->pending.size >= FLUSH_SIZE)
        flush(encoder);
}

#define MESSAGE(type, ...)                                                                         \
    {                                                                                              \
        .base = PROTOBUF_C_MESSAGE_INIT(&pprof__##type##__descriptor), __VA_ARGS__                 \
    }
#define EMIT(encoder, ...)                                                                         \
    pprof__profile__pack_to_buffer(&(Pprof__Profile)MESSAGE(profile, __VA_ARGS__), &(encoder)->sink)
#define EMIT_ONE(encoder, list, item)                                                              \
    EMIT(encoder, .n_##list = 1, .list = (__typeof__(item) *[]){&(item)})

static int64_t write_text(struct encoder *encoder, const char *text)
{
    ProtobufCBinaryData bytes = {strlen(text), (uint8_t *)text};
    EMIT(encoder, .n_strings = 1, .strings = &bytes);
    return encoder->strings.count++;
}

static int64_t string_id(struct encoder *encoder, uint32_t string)
{
    uint32_t *id = &encoder->strings.ids[string];
    if (string && !*id)
        *id = write_text(encoder, symbol_string(encoder->profile->symbols, string));
    return *id;
}

static uint64_t function_id(struct encoder *encoder, uint32_t function)
{
    uint32_t *id = &encoder->functions.ids[function];
    if (*id)
        return *id;
    *id = ++encoder->functions.count;
    const struct symbol_function *source = symbol_function(encoder->profile->symbols, function);
    Pprof__Function message = MESSAGE(function, .id = *id, .start_line = source->start_line);
    message.name = string_id(encoder, source->name);
    message.file = string_id(encoder, source->file);
    /* pprof takes a system name with "::" or "[" for C++, and cuts out all in <> and (). */
    if (source->kind == FUNCTION_NATIVE)
        message.system_name = message.name;
    EMIT_ONE(encoder, functions, message);
    return *id;
}

static uint64_t write_mapping(struct encoder *encoder, Pprof__Mapping message)
{
    message.id = ++encoder->mapping_count;
    EMIT_ONE(encoder, mappings, message);
    return message.id;
}

/* Without a mapping that has names, pprof looks for a binary and complains that there is none. */
static uint64_t php_mapping_id(struct encoder *encoder)
{
    if (!encoder->php_mapping)
        encoder->php_mapping = write_mapping(
            encoder,
            (Pprof__Mapping)MESSAGE(mapping, .file = write_text(encoder, PPROF_PHP_MAPPING),
                                    .has_functions = true, .has_files = true, .has_lines = true));
    return encoder->php_mapping;
}

/*
 * pprof would disassemble a function once for each load address, with a part of the samples each
 * time. So the first mapping of a segment stands for those of all processes.
 */
static const struct segment *segment_of(struct encoder *encoder,
                                        const struct symbol_mapping *mapping)
{
    struct segment_key key = {mapping->limit - mapping->start, mapping->file_offset, mapping->file,
                              mapping->build_id};
    struct segment *segment;
    HASH_FIND(hh, encoder->segments, &key, sizeof(key), segment);
    if (segment)
        return segment;
    Pprof__Mapping message = MESSAGE(mapping, .start = mapping->start, .limit = mapping->limit,
                                     .file_offset = mapping->file_offset, .has_functions = true);
    message.file = string_id(encoder, mapping->file);
    message.build_id = string_id(encoder, mapping->build_id);
    segment = xcalloc(1, sizeof(*segment));
    *segment = (struct segment){
        .key = key, .id = write_mapping(encoder, message), .start = mapping->start};
    HASH_ADD(hh, encoder->segments, key, sizeof(key), segment);
    return segment;
}

/* pprof takes the first mapping for the program: for its title, and for a binary given to it. */
static void write_program_mapping(struct encoder *encoder)
{
    for (uint32_t id = 1; id < symbol_sizes(encoder->profile->symbols).mappings; id++) {
        const struct symbol_mapping *mapping = symbol_mapping(encoder->profile->symbols, id);
        const char *path = symbol_string(encoder->profile->symbols, mapping->file);
        if (path[0] == '/' && !strstr(basename(path), ".so")) {
            segment_of(encoder, mapping);
            return;
        }
    }
}

static uint64_t location_id(struct encoder *encoder, uint32_t frame_id)
{
    uint32_t *id = &encoder->locations.ids[frame_id];
    if (*id)
        return *id;
    *id = ++encoder->locations.count;
    const struct symbol_frame *frame = symbol_frame(encoder->profile->symbols, frame_id);
    Pprof__Line line =
        MESSAGE(line, .function_id = function_id(encoder, frame->function), .line = frame->line);
    Pprof__Location message = MESSAGE(location, .id = *id, .address = frame->address, .n_lines = 1,
                                      .lines = (Pprof__Line *[]){&line});
    if (frame->mapping) {
        const struct symbol_mapping *mapping =
            symbol_mapping(encoder->profile->symbols, frame->mapping);
        const struct segment *segment = segment_of(encoder, mapping);
        message.mapping_id = segment->id;
        if (frame->address)
            message.address += segment->start - mapping->start;
    } else if (!frame->address) {
        message.mapping_id = php_mapping_id(encoder);
    }
    EMIT_ONE(encoder, locations, message);
    return *id;
}

static void collect_labels(struct encoder *encoder, uint32_t set)
{
    size_t count;
    const struct symbol_label *labels = symbol_labels(encoder->profile->symbols, set, &count);
    encoder->labels.count = encoder->label_pointers.count = 0;
    for (size_t i = 0; i < count; i++) {
        Pprof__Label label = MESSAGE(label, .key = string_id(encoder, labels[i].key));
        label.text = string_id(encoder, labels[i].value);
        ARRAY_PUSH(encoder->labels, label);
    }
    ARRAY_FOR_EACH (label, encoder->labels)
        ARRAY_PUSH(encoder->label_pointers, label);
}

static bool has_column_of_calls(const struct profile *profile)
{
    return profile_counts_calls(profile) && !profile_is_calls(&profile->info);
}

static void write_sample(struct encoder *encoder, const struct profile_entry *entry, int64_t count)
{
    encoder->stack.count = 0;
    if (entry->state != THREAD_RUNNING)
        ARRAY_PUSH(encoder->stack, location_id(encoder, encoder->wait_frames[entry->state]));
    for (uint32_t id = entry->stack; id;) {
        const struct symbol_stack *stack = symbol_stack(encoder->profile->symbols, id);
        ARRAY_PUSH(encoder->stack, location_id(encoder, stack->frame));
        id = stack->caller;
    }
    collect_labels(encoder, entry->labels);
    bool is_time = profile_is_time(&encoder->profile->info);
    int64_t values[3];
    size_t columns = 0;
    if (is_time)
        values[columns++] = count;
    if (has_column_of_calls(encoder->profile))
        values[columns++] = entry->calls;
    values[columns++] = is_time ? entry->value : count;
    Pprof__Sample message =
        MESSAGE(sample, .n_location_ids = encoder->stack.count,
                .location_ids = encoder->stack.items, .n_values = columns, .values = values,
                .n_labels = encoder->label_pointers.count, .labels = encoder->label_pointers.items,
                .n_slices = encoder->slices.count, .slices = encoder->slices.items);
    EMIT_ONE(encoder, samples, message);
}

static int compare_but_for_slice(const void *left, const void *right)
{
    const struct profile_entry *a = left, *b = right;
    return ORDER(a->stack, b->stack) ?: ORDER(a->labels, b->labels) ?: ORDER(a->state, b->state);
}

static bool has_slices(const struct profile *profile)
{
    return profile->info.slicing.count && profile_is_time(&profile->info);
}

/* Entries that differ only in their slice are one sample, as other readers expect. */
static void write_samples(struct encoder *encoder, const struct profile_entry *entries,
                          size_t count)
{
    const struct profile *profile = encoder->profile;
    struct profile_entry *sorted = NULL;
    if (profile->info.slicing.count && count) {
        entries = sorted = xmemdup(entries, count * sizeof(*entries));
        qsort(sorted, count, sizeof(*sorted), compare_but_for_slice);
    }
    int64_t ns_so_far = 0;
    for (size_t i = 0; i < count;) {
        struct profile_entry sum = entries[i];
        sum.value = sum.calls = 0;
        encoder->slices.count = 0;
        for (; i < count && !compare_but_for_slice(&sum, &entries[i]); i++) {
            sum.value += entries[i].value;
            sum.calls += entries[i].calls;
            if (!has_slices(profile))
                continue;
            ARRAY_PUSH(encoder->slices, slice_position(&profile->info.slicing, &entries[i]));
            ARRAY_PUSH(encoder->slices, entries[i].value);
            ARRAY_PUSH(encoder->slices, entries[i].calls);
        }
        write_sample(encoder, &sum, profile_next_count(profile, &ns_so_far, sum.value));
    }
    free(sorted);
}

static void write_requests(struct encoder *encoder)
{
    if (!encoder->profile->info.requests)
        return;
    EMIT(encoder, .request_counts = encoder->profile->info.requests);
    PROFILE_FOR_EACH_REQUEST_COUNT (each, encoder->profile) {
        if (!each->count)
            continue;
        collect_labels(encoder, each->labels);
        Pprof__Requests message =
            MESSAGE(requests, .n_labels = encoder->label_pointers.count,
                    .labels = encoder->label_pointers.items, .count = each->count);
        EMIT_ONE(encoder, requests, message);
    }
}

static void write_conditions(struct encoder *encoder)
{
    ARRAY_FOR_EACH (conditions, encoder->profile->conditions) {
        struct buffer text = {0};
        conditions_append_text(&text, conditions);
        EMIT(encoder, .n_conditions = 1, .conditions = &text.data);
        buffer_free(&text);
    }
}

static Pprof__ValueType write_sample_type(struct encoder *encoder, struct column column)
{
    Pprof__ValueType message = MESSAGE(value_type, .type = write_text(encoder, column.name));
    message.unit = write_text(encoder, column.unit);
    EMIT_ONE(encoder, sample_types, message);
    return message;
}

static void write_comment(struct encoder *encoder, char *owned_text)
{
    int64_t comment = write_text(encoder, owned_text);
    EMIT(encoder, .n_comments = 1, .comments = &comment);
    free(owned_text);
}

static void write_header(struct encoder *encoder)
{
    const struct profile_info *info = &encoder->profile->info;
    write_text(encoder, "");
    bool is_time = profile_is_time(info);
    if (is_time)
        write_sample_type(encoder, SAMPLES_COLUMN);
    /* Not last: readers take the last column for the main one. */
    if (has_column_of_calls(encoder->profile))
        write_sample_type(encoder, CALLS_COLUMN);
    Pprof__ValueType period_type = write_sample_type(encoder, info->column);
    EMIT(encoder, .start_epoch_ns = info->start_epoch_ns, .duration_ns = info->duration_ns,
         .period_type = &period_type, .period = is_time ? info->period_ns : 1);
    if (has_slices(encoder->profile))
        EMIT(encoder, .slice_ns = info->slicing.width_ns, .first_slice = info->slicing.first,
             .slice_count = info->slicing.count);
    write_comment(encoder, xasprintf(PPROF_VERSION_COMMENT "%d", PPROF_FORMAT_VERSION));
    if (info->whole_runs)
        write_comment(encoder, xasprintf(PPROF_RUNS_COMMENT "%u", info->whole_runs));
    if (info->calls)
        write_comment(encoder, xasprintf(PPROF_CALLS_COMMENT "%s", call_counts_name(info->calls)));
    if (info->title)
        write_comment(encoder, xasprintf(PPROF_TITLE_COMMENT "%s",
                                         symbol_string(encoder->profile->symbols, info->title)));
}

size_t pprof_encode(const struct profile *profile, const struct profile_entry *entries,
                    size_t count, struct buffer *gzipped)
{
    struct encoder encoder = {
        .sink.append = append, .gzip = gzip_open(gzipped), .profile = profile};
    for (enum thread_state state = 0; state < THREAD_STATES; state++)
        encoder.wait_frames[state] = symbol_intern_wait_frame(profile->symbols, state);
    struct symbol_sizes sizes = symbol_sizes(profile->symbols);
    encoder.strings.ids = xcalloc(sizes.strings, sizeof(uint32_t));
    encoder.functions.ids = xcalloc(sizes.functions, sizeof(uint32_t));
    encoder.locations.ids = xcalloc(sizes.frames, sizeof(uint32_t));
    write_header(&encoder);
    write_program_mapping(&encoder);
    write_samples(&encoder, entries, count);
    write_requests(&encoder);
    write_conditions(&encoder);
    flush(&encoder);

    buffer_free(&encoder.pending);
    free(encoder.strings.ids);
    free(encoder.functions.ids);
    free(encoder.locations.ids);
    HASH_RELEASE_ALL(encoder.segments, free);
    ARRAY_FREE(encoder.stack);
    ARRAY_FREE(encoder.slices);
    ARRAY_FREE(encoder.labels);
    ARRAY_FREE(encoder.label_pointers);
    return gzip_close(encoder.gzip);
}
