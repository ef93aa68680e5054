/* Our own pprof files, and any other producer's. */
#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/text.h"
#include "input/reading.h"
#include "pprof/encode.h"
#include "pprof/file.h"
#include "profile/slices.h"

#define MAX_LISTED_COLUMNS 16

struct span {
    uint32_t first, count;
};

struct decoder {
    struct reading *reading;
    struct pprof_file file;
    bool ours;
    size_t value_index;
    size_t calls_index; /* past the last column if there is none */
    int64_t ns_per_value;
    struct slicing slicing; /* the file's, if it is wanted */
    /* Each is made at its first use, so that a long name that is used often costs once. */
    uint32_t *strings, *functions;
    struct span *locations; /* of `frames` */
    frame_list frames;
};

static uint32_t string_of(struct decoder *decoder, int64_t index)
{
    const ProtobufCBinaryData *string = &decoder->file.message->strings[index];
    if (!decoder->strings[index] && string->len)
        decoder->strings[index] = symbol_intern_bytes(decoder->reading->profile->symbols,
                                                      (char *)string->data, string->len);
    return decoder->strings[index];
}

static uint32_t line_number(int64_t line)
{
    return line > 0 && line <= UINT32_MAX ? line : 0;
}

static uint32_t function_of(struct decoder *decoder, uint64_t id, bool has_address)
{
    struct profile *profile = decoder->reading->profile;
    uint32_t *known = &decoder->functions[pprof_place(&decoder->file.functions, id)];
    if (*known)
        return *known;
    const Pprof__Function *source = pprof_function(&decoder->file, id);
    struct symbol_function function = {
        .name = string_of(decoder, source->name ? source->name : source->system_name)};
    function.file = string_of(decoder, source->file);
    function.start_line = line_number(source->start_line);
    bool native = has_address || (decoder->ours && source->system_name);
    function.kind = kind_of_name(symbol_string(profile->symbols, function.name),
                                 native          ? FUNCTION_NATIVE
                                 : function.file ? FUNCTION_PHP
                                                 : FUNCTION_INTERNAL);
    return *known = symbol_intern_function(profile->symbols, function);
}

static uint32_t function_of_address(struct decoder *decoder, const Pprof__Mapping *mapping,
                                    uint64_t address)
{
    char name[NAME_MAX + 32];
    const char *path = mapping ? pprof_string(&decoder->file, mapping->file) : "";
    if (*path && address >= mapping->start && strnlen(path, PATH_MAX) < PATH_MAX)
        snprintf(name, sizeof(name), "%.*s+0x%" PRIx64, NAME_MAX, basename(path),
                 address - mapping->start + mapping->file_offset);
    else
        snprintf(name, sizeof(name), "0x%" PRIx64, address);
    struct profile *profile = decoder->reading->profile;
    return symbol_intern_function(
        profile->symbols,
        (struct symbol_function){.name = symbol_intern_text(profile->symbols, name),
                                 .kind = FUNCTION_NATIVE});
}

static struct span frames_of(struct decoder *decoder, uint64_t id)
{
    size_t place = pprof_place(&decoder->file.locations, id);
    if (decoder->locations[place].count)
        return decoder->locations[place];
    struct profile *profile = decoder->reading->profile;
    const Pprof__Location *location = decoder->file.message->locations[place];
    const Pprof__Mapping *mapping = pprof_mapping(&decoder->file, location->mapping_id);
    struct symbol_frame frame = {.address = location->address};
    if (mapping && location->address) {
        struct symbol_mapping copy = {.start = mapping->start,
                                      .limit = mapping->limit,
                                      .file_offset = mapping->file_offset,
                                      .file = string_of(decoder, mapping->file)};
        copy.build_id = string_of(decoder, mapping->build_id);
        frame.mapping = symbol_intern_mapping(profile->symbols, copy);
    }
    struct span span = {decoder->frames.count, MAX(location->n_lines, 1)};
    for (size_t i = 0; i < span.count; i++) {
        const Pprof__Line *line = location->n_lines ? location->lines[i] : NULL;
        frame.line = line ? line_number(line->line) : 0;
        frame.function = line && line->function_id
                             ? function_of(decoder, line->function_id, location->address != 0)
                             : function_of_address(decoder, mapping, location->address);
        ARRAY_PUSH(decoder->frames, symbol_intern_frame(profile->symbols, frame));
    }
    return decoder->locations[place] = span;
}

static void push_label(struct decoder *decoder, const Pprof__Label *source)
{
    struct symbol_label label = {.key = string_of(decoder, source->key)};
    if (source->text) {
        label.value = string_of(decoder, source->text);
    } else {
        char number[24];
        snprintf(number, sizeof(number), "%" PRId64, source->number);
        label.value = symbol_intern_text(decoder->reading->profile->symbols, number);
    }
    ARRAY_PUSH(decoder->reading->labels, label);
}

/* Parts that do not add up to the sample were left behind by a tool that changed it. */
static void push_parts(struct decoder *decoder, const Pprof__Sample *sample, int64_t value)
{
    struct reading *reading = decoder->reading;
    const struct slicing *slicing = &decoder->slicing;
    int64_t calls = reading->calls;
    for (size_t i = 0; slicing->count && i + 3 <= sample->n_slices; i += 3) {
        int64_t position = sample->slices[i];
        struct timed_part part = {
            .value = sample->slices[i + (decoder->value_index == decoder->calls_index ? 2 : 1)],
            .calls = sample->slices[i + 2]};
        if (position < 0 || position >= slicing->count || part.value < 0 || part.value > value ||
            part.calls < 0 || part.calls > calls)
            break;
        part.start_epoch_ns = part.end_epoch_ns = slice_start_epoch_ns(slicing, position);
        ARRAY_PUSH(reading->parts, part);
        value -= part.value;
        calls -= part.calls;
    }
    if (value || calls)
        reading->parts.count = 0;
}

static int read_sample(struct decoder *decoder, const Pprof__Sample *sample)
{
    struct reading *reading = decoder->reading;
    int64_t ns;
    reading->calls =
        decoder->calls_index < sample->n_values ? sample->values[decoder->calls_index] : 0;
    if (sample->values[decoder->value_index] < 0 || reading->calls < 0)
        return FAIL(reading->error, EBADMSG,
                    "it has negative values, as a difference has; give phpperf diff the originals");
    if (__builtin_mul_overflow(sample->values[decoder->value_index], decoder->ns_per_value, &ns))
        ns = INT64_MAX;
    for (size_t i = 0; i < sample->n_location_ids; i++) {
        struct span span = frames_of(decoder, sample->location_ids[i]);
        for (size_t inlined = 0; inlined < span.count; inlined++) {
            int result = reading_push_frame(reading, decoder->frames.items[span.first + inlined]);
            if (result < 0)
                return result;
        }
    }
    for (size_t i = 0; i < sample->n_labels; i++)
        push_label(decoder, sample->labels[i]);
    push_parts(decoder, sample, ns);
    return reading_add_sample(reading, LEAF_FIRST, ns);
}

/* 0 if it is not a time. */
static int64_t unit_ns(const struct pprof_file *file, const Pprof__ValueType *type)
{
    static const char *const units[] = {"nanoseconds", "microseconds", "milliseconds", "seconds"};
    int64_t ns = 1;
    for (size_t i = 0; type && i < COUNT_OF(units); i++, ns *= 1000)
        if (!strcmp(pprof_string(file, type->unit), units[i]))
            return ns;
    return 0;
}

/* Whether a column's name is that of CPU, wall or off-CPU time, as "cpu-time" and "wall" are. */
static bool mode_of(const char *name, enum profile_mode *mode)
{
    bool is_off_cpu = !strcmp(name, "off_cpu") || !strcmp(name, "delay"),
         is_cpu = !strncasecmp(name, "cpu", 3);
    *mode = is_off_cpu ? MODE_OFFCPU : is_cpu ? MODE_CPU : MODE_WALL;
    return is_off_cpu || is_cpu || !strncasecmp(name, "wall", 4);
}

/* One that holds anything; then a time; then the default; then by its meaning. */
static int rank_column(const struct pprof_file *file, size_t index)
{
    const Pprof__Profile *message = file->message;
    const Pprof__ValueType *type = message->sample_types[index];
    bool has_values = false;
    for (size_t i = 0; i < message->n_samples && !has_values; i++)
        has_values = message->samples[i]->values[index];
    enum profile_mode mode;
    int meaning = mode_of(pprof_string(file, type->type), &mode) ? 1 + (mode == MODE_CPU) : 0;
    return has_values << 4 | (unit_ns(file, type) != 0) << 3 |
           (type->type == message->default_sample_type) << 2 | meaning;
}

/* Of equals the last, as pprof does. */
static int choose_value(struct decoder *decoder)
{
    const struct pprof_file *file = &decoder->file;
    const struct reading *reading = decoder->reading;
    const char *wanted = reading->options->value, *chosen = NULL;
    struct buffer names = {0};
    int best_rank = -1, choices = 0;
    decoder->calls_index = file->message->n_sample_types;
    for (size_t i = 0; i < file->message->n_sample_types; i++) {
        const char *name = pprof_string(file, file->message->sample_types[i]->type);
        /* Our counts are read beside the main column, even if that is empty. */
        bool is_calls = decoder->ours && !strcmp(name, CALLS_COLUMN.name);
        if (is_calls)
            decoder->calls_index = i;
        int rank = wanted && strcmp(name, wanted) != 0 ? -1 : is_calls ? 0 : rank_column(file, i);
        if (rank >= MAX(best_rank, 0)) {
            decoder->value_index = i;
            best_rank = rank;
            chosen = name;
        }
        choices += !is_calls && strcmp(name, SAMPLES_COLUMN.name) != 0;
        if (i < MAX_LISTED_COLUMNS)
            buffer_printf(&names, " %.40s", name);
    }
    if (!chosen)
        error_set(reading->error, "it has no column '%s'; --value takes one of:%s", wanted,
                  names.data);
    else if (!wanted && choices > 1)
        log_note("reading the column %.40s of %s; --value takes one of:%s", chosen, reading->name,
                 names.data);
    buffer_free(&names);
    return chosen ? 0 : -ENOENT;
}

static void copy_word(char *word, size_t size, const char *text)
{
    snprintf(word, size, "%s", *text ? text : "count");
    for (; *word; word++)
        *word = isalnum((unsigned char)*word) ? *word : '_';
}

/* For a file with times and no period: no sample is then rounded away. */
static int64_t least_sample_ns(const struct decoder *decoder)
{
    const Pprof__Profile *message = decoder->file.message;
    int64_t least = INT64_MAX / decoder->ns_per_value;
    for (size_t i = 0; i < message->n_samples; i++) {
        int64_t value = message->samples[i]->values[decoder->value_index];
        if (value > 0)
            least = MIN(least, value);
    }
    return least * decoder->ns_per_value;
}

static void read_value_type(struct decoder *decoder, struct profile_info *info)
{
    const struct pprof_file *file = &decoder->file;
    const Pprof__ValueType *type = file->message->sample_types[decoder->value_index];
    const char *name = pprof_string(file, type->type);
    int64_t period_ns;
    if (__builtin_mul_overflow(file->message->period, unit_ns(file, file->message->period_type),
                               &period_ns))
        period_ns = 0;
    decoder->ns_per_value = unit_ns(file, type);
    bool is_samples = !strcmp(name, SAMPLES_COLUMN.name);
    enum profile_mode mode;
    if (decoder->ns_per_value) {
        bool is_usual = mode_of(name, &mode);
        profile_set_time(info, mode, period_ns > 0 ? period_ns : least_sample_ns(decoder));
        if (!is_usual)
            copy_word(info->column.name, sizeof(info->column.name), name);
    } else if (period_ns > 0 && is_samples && !decoder->reading->options->value) {
        decoder->ns_per_value = period_ns;
        bool is_usual = mode_of(pprof_string(file, file->message->period_type->type), &mode);
        profile_set_time(info, is_usual ? mode : MODE_CPU, period_ns);
    } else {
        decoder->ns_per_value = info->period_ns = is_samples ? COUNTS_ONLY_PERIOD : 1;
        copy_word(info->column.name, sizeof(info->column.name), name);
        copy_word(info->column.unit, sizeof(info->column.unit), pprof_string(file, type->unit));
    }
}

static int read_comments(struct decoder *decoder, struct profile_info *info)
{
    const Pprof__Profile *message = decoder->file.message;
    const char *title = NULL;
    for (size_t i = 0; i < message->n_comments; i++) {
        const char *comment = pprof_string(&decoder->file, message->comments[i]);
        if (text_starts_with(comment, PPROF_TITLE_COMMENT))
            title = comment + strlen(PPROF_TITLE_COMMENT);
        if (text_starts_with(comment, PPROF_CALLS_COMMENT))
            info->calls = call_counts_parse(comment + strlen(PPROF_CALLS_COMMENT));
        long runs;
        if (text_starts_with(comment, PPROF_RUNS_COMMENT) &&
            text_to_long(comment + strlen(PPROF_RUNS_COMMENT), 1, UINT16_MAX, &runs))
            info->whole_runs = runs;
        if (!text_starts_with(comment, PPROF_VERSION_COMMENT))
            continue;
        char version[16];
        snprintf(version, sizeof(version), "%.15s", comment + strlen(PPROF_VERSION_COMMENT));
        long number;
        if (!text_to_long(version, 1, PPROF_FORMAT_VERSION, &number))
            return FAIL(decoder->reading->error, ENOTSUP,
                        "it has format version %s, and we read up to %d; upgrade phpperf", version,
                        PPROF_FORMAT_VERSION);
        decoder->ours = true;
    }
    info->title = symbol_intern_text(decoder->reading->profile->symbols, title);
    return 0;
}

static void read_slicing(struct decoder *decoder)
{
    const Pprof__Profile *message = decoder->file.message;
    struct slicing slicing = {message->slice_ns, message->first_slice, message->slice_count};
    if (!decoder->reading->options->slices || slicing.width_ns < FINEST_SLICE_NS ||
        slicing.count < 1 || slicing.count > MAX_SLICES || slicing.first < 0 ||
        slicing.first > INT64_MAX / slicing.width_ns - slicing.count)
        return;
    decoder->slicing = slicing;
    slices_begin(decoder->reading->profile);
    slices_cover(decoder->reading->profile, slice_start_epoch_ns(&slicing, 0),
                 slice_start_epoch_ns(&slicing, slicing.count), slicing.width_ns);
}

static void read_request_counts(struct decoder *decoder)
{
    const Pprof__Profile *message = decoder->file.message;
    struct reading *reading = decoder->reading;
    struct profile *profile = reading->profile;
    if (message->request_counts <= REQUESTS_WHOLE)
        profile->info.requests = message->request_counts;
    for (size_t i = 0; i < message->n_requests; i++) {
        const Pprof__Requests *requests = message->requests[i];
        for (size_t label = 0; label < requests->n_labels; label++)
            push_label(decoder, requests->labels[label]);
        profile_add_requests(
            profile,
            symbol_intern_labels(profile->symbols, reading->labels.items, reading->labels.count),
            requests->count);
        reading_forget_sample(reading);
    }
}

static void read_conditions(struct decoder *decoder)
{
    const Pprof__Profile *message = decoder->file.message;
    struct conditions conditions;
    for (size_t i = 0; i < MIN(message->n_conditions, MAX_CONDITIONS); i++)
        if (conditions_parse(message->conditions[i], &conditions))
            conditions_add(&decoder->reading->profile->conditions, &conditions);
}

static int read_message(struct decoder *decoder)
{
    const Pprof__Profile *message = decoder->file.message;
    struct profile_info *info = &decoder->reading->profile->info;
    int result = read_comments(decoder, info) ?: choose_value(decoder);
    if (result < 0)
        return result;
    read_value_type(decoder, info);
    int64_t start_ns = MAX(message->start_epoch_ns, 0);
    int64_t duration_ns = MIN(MAX(message->duration_ns, 0), INT64_MAX - start_ns);
    if (start_ns && !reading_wants(decoder->reading, start_ns, start_ns + duration_ns))
        return 0;
    info->start_epoch_ns = start_ns;
    info->duration_ns = duration_ns;
    if (decoder->ours) {
        read_slicing(decoder);
        read_request_counts(decoder);
        read_conditions(decoder);
    }
    for (size_t i = 0; result == 0 && i < message->n_samples; i++)
        result = read_sample(decoder, message->samples[i]);
    return result;
}

int read_pprof(struct reading *reading)
{
    struct decoder decoder = {.reading = reading};
    int result = pprof_file_decode(&decoder.file, reading->content, reading->options->max_size,
                                   reading->error);
    if (result < 0)
        return result;
    const Pprof__Profile *message = decoder.file.message;
    decoder.strings = xcalloc(message->n_strings, sizeof(*decoder.strings));
    decoder.functions = xcalloc(message->n_functions, sizeof(*decoder.functions));
    decoder.locations = xcalloc(message->n_locations, sizeof(*decoder.locations));
    result = read_message(&decoder);
    free(decoder.strings);
    free(decoder.functions);
    free(decoder.locations);
    ARRAY_FREE(decoder.frames);
    pprof_file_free(&decoder.file);
    return result;
}
