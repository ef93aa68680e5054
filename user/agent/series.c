#include "agent/series.h"

#include <string.h>
#include <xxhash.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "output/otlp.h"
#include "pprof/encode.h"

/* Of profiles with the same labels and millisecond, Pyroscope keeps one. */
#define PART_SPACING_NS NS_PER_MS

/* One of the session's label sets, as each way of splitting has it. */
struct relabeled {
    struct {
        uint32_t of_upload, of_sample;
    } by_split[SPLIT_BY_ENDPOINT + 1];
};

struct series {
    struct profile *profile;
    struct relabeled *sets; /* by the session's id */
    pod_list pods;
};

struct row {
    uint32_t upload_labels;
    struct profile_entry entry;
};

struct packer {
    struct profile *profile;
    const struct destination *destination;
    void (*take)(void *context, struct upload *upload);
    void *context;
};

typedef ARRAY(struct symbol_label) label_list;

static void add_label(struct profile *profile, label_list *list, const char *key, const char *value)
{
    if (!value)
        return;
    size_t size = strnlen(value, MAX_LABEL_SIZE);
    while ((value[size] & 0xc0) == 0x80) /* the middle of a character */
        size--;
    struct symbol_label label = {.key = symbol_intern_text(profile->symbols, key)};
    label.value = symbol_intern_bytes(profile->symbols, value, size);
    ARRAY_PUSH(*list, label);
}

static struct relabeled intern_sets(struct profile *profile, const char *service,
                                    const char *namespace, const char *const values[LABEL_COUNT],
                                    const struct agent_config *config)
{
    struct relabeled out = {0};
    label_list list = {0};
    add_label(profile, &list, SERVICE_KEY, service);
    add_label(profile, &list, HOST_KEY, config->host);
    ARRAY_FOR_EACH (label, config->labels) {
        add_label(profile, &list, label->name, label->value);
        namespace = strcmp(label->name, NAMESPACE_KEY) != 0 ? namespace : NULL;
    }
    add_label(profile, &list, NAMESPACE_KEY, namespace);
    add_label(profile, &list, label_key(LABEL_PHP_VERSION), values[LABEL_PHP_VERSION]);
    size_t common = list.count;
    out.by_split[SPLIT_BY_SERVICE].of_upload =
        symbol_intern_labels(profile->symbols, list.items, common);

    add_label(profile, &list, label_key(LABEL_ENDPOINT), values[LABEL_ENDPOINT]);
    out.by_split[SPLIT_BY_SERVICE].of_sample =
        symbol_intern_labels(profile->symbols, list.items + common, list.count - common);
    out.by_split[SPLIT_BY_ENDPOINT].of_upload =
        symbol_intern_labels(profile->symbols, list.items, list.count);

    /* In a file, more labels make no more series. */
    for (enum label label = 0; label < LABEL_COUNT; label++)
        if (label != LABEL_PHP_VERSION && label != LABEL_ENDPOINT)
            add_label(profile, &list, label_key(label), values[label]);
    out.by_split[SPLIT_NONE].of_sample =
        symbol_intern_labels(profile->symbols, list.items, list.count);
    ARRAY_FREE(list);
    return out;
}

/* They go only on samples. A receiver that needs a series for each label gets none. */
static void add_trace_ids(struct symbols *symbols, uint32_t from, struct relabeled *set)
{
    const char *trace_id = symbol_label_value(symbols, from, TRACE_ID_KEY),
               *span_id = symbol_label_value(symbols, from, SPAN_ID_KEY);
    uint32_t *places[] = {&set->by_split[SPLIT_NONE].of_sample,
                          &set->by_split[SPLIT_BY_SERVICE].of_sample};
    for (size_t i = 0; trace_id && span_id && i < COUNT_OF(places); i++) {
        *places[i] = symbol_add_label(symbols, *places[i], TRACE_ID_KEY, trace_id);
        *places[i] = symbol_add_label(symbols, *places[i], SPAN_ID_KEY, span_id);
    }
}

static void relabel(struct series *series, uint32_t set, const struct agent_config *config,
                    struct recent *services)
{
    const char *values[LABEL_COUNT];
    for (enum label label = 0; label < LABEL_COUNT; label++)
        values[label] = symbol_label_value(series->profile->symbols, set, label_key(label));
    struct pod_name pod = pods_look_up(&series->pods, values[LABEL_POD]);
    values[LABEL_POD] = pod.name;
    const char *service = service_name(services, config, values, pod.namespace, clock_now_ns());
    series->sets[set] = intern_sets(series->profile, service, pod.namespace, values, config);
    if (!config->recorder.drops_trace_ids)
        add_trace_ids(series->profile->symbols, set, &series->sets[set]);
}

struct series *series_new(struct profile *profile, const struct agent_config *config,
                          struct recent *services)
{
    struct series *series = xcalloc(1, sizeof(*series));
    series->profile = profile;
    series->sets = xcalloc(symbol_sizes(profile->symbols).label_sets, sizeof(*series->sets));
    recent_forget(services, clock_now_ns() - SERIES_MEMORY_NS);
    PROFILE_FOR_EACH (entry, profile)
        if (!series->sets[entry->labels].by_split[SPLIT_NONE].of_sample)
            relabel(series, entry->labels, config, services);
    return series;
}

void series_free(struct series *series)
{
    pods_free(&series->pods);
    profile_free(series->profile);
    free(series->sets);
    free(series);
}

static void name_upload(struct upload *upload, const struct profile *profile, uint32_t set)
{
    const char *of_time = profile->info.mode == MODE_CPU ? "process_cpu" : "wall";
    upload_add_label(upload, "__name__",
                     profile_is_calls(&profile->info) ? CALLS_COLUMN.name : of_time);
    size_t count;
    const struct symbol_label *labels = symbol_labels(profile->symbols, set, &count);
    for (size_t i = 0; i < count; i++)
        upload_add_label(upload, symbol_string(profile->symbols, labels[i].key),
                         symbol_string(profile->symbols, labels[i].value));
}

/* Packs as many of the entries as fit one upload, and returns how many. */
static size_t pack_some(const struct packer *packer, uint32_t labels,
                        const struct profile_entry *entries, size_t count)
{
    const struct profile *profile = packer->profile;
    struct upload *upload = upload_new();
    count = MIN(count, MAX_UPLOAD_ENTRIES);
    for (;;) {
        size_t size =
            packer->destination->is_otlp
                ? otlp_encode(profile, entries, count, labels, upload->id, &upload->payload)
                : pprof_encode(profile, entries, count, &upload->payload);
        if (size <= MAX_UPLOAD_SIZE || count == 1 || !packer->destination->is_receiver)
            break;
        count = MAX(count / (size / MAX_UPLOAD_SIZE + 1), 1);
        buffer_clear(&upload->payload);
    }
    name_upload(upload, profile, labels);
    const char *service = symbol_label_value(profile->symbols, labels, SERVICE_KEY) ?: "";
    upload->service = XXH3_64bits(service, strlen(service));
    upload->start_epoch_ns = profile->info.start_epoch_ns;
    for (size_t i = 0; i < count && profile_is_time(&profile->info); i++)
        upload->profiled_ns += entries[i].value;
    packer->take(packer->context, upload);
    return count;
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    if (a->upload_labels != b->upload_labels)
        return ORDER(a->upload_labels, b->upload_labels);
    if (a->entry.stack != b->entry.stack)
        return ORDER(a->entry.stack, b->entry.stack);
    return ORDER(a->entry.labels, b->entry.labels) ?: ORDER(a->entry.state, b->entry.state);
}

/* Rows that differed only in a label which this destination does not get become one entry. */
static void pack_rows(const struct packer *packer, const struct row *rows, size_t count)
{
    ARRAY(struct profile_entry) entries = {0};
    for (size_t i = 0; i < count; i++) {
        if (entries.count && !compare_rows(&rows[i - 1], &rows[i])) {
            entries.items[entries.count - 1].value += rows[i].entry.value;
            entries.items[entries.count - 1].calls += rows[i].entry.calls;
        } else {
            ARRAY_PUSH(entries, rows[i].entry);
        }
        if (i + 1 < count && rows[i + 1].upload_labels == rows[i].upload_labels)
            continue;
        int64_t *start_ns = &packer->profile->info.start_epoch_ns, first_ns = *start_ns;
        for (size_t done = 0; done < entries.count;
             *start_ns += packer->destination->is_receiver ? PART_SPACING_NS : 0)
            done += pack_some(packer, rows[i].upload_labels, entries.items + done,
                              entries.count - done);
        *start_ns = first_ns;
        entries.count = 0;
    }
    ARRAY_FREE(entries);
}

static void pack_mode(const struct series *series, const struct packer *packer)
{
    const struct profile *profile = packer->profile;
    bool cpu_only = profile->info.mode == MODE_CPU;
    size_t count, kept = 0;
    const struct profile_entry *entries = profile_entries(profile, &count);
    struct row *rows = xcalloc(count, sizeof(*rows));
    for (size_t i = 0; i < count; i++) {
        if ((cpu_only && entries[i].state != THREAD_RUNNING) ||
            (!entries[i].value && packer->destination->is_receiver))
            continue;
        const struct relabeled *set = &series->sets[entries[i].labels];
        rows[kept] =
            (struct row){.upload_labels = set->by_split[packer->destination->split].of_upload,
                         .entry = entries[i]};
        rows[kept++].entry.labels = set->by_split[packer->destination->split].of_sample;
    }
    qsort(rows, kept, sizeof(*rows), compare_rows);
    pack_rows(packer, rows, kept);
    /* A folder's files add up to the length of the run, by which `diff` scales. */
    if (!kept && !packer->destination->is_receiver)
        pack_some(packer, 0, NULL, 0);
    free(rows);
}

void series_pack(struct series *series, const struct destination *destination,
                 void (*take)(void *context, struct upload *upload), void *context)
{
    struct packer packer = {
        .profile = series->profile, .destination = destination, .take = take, .context = context};
    /* A folder's files are read as one, so each thing is in them once. */
    if (!destination->is_receiver) {
        pack_mode(series, &packer);
        return;
    }
    /* A receiver gets a series for each measure. This view has the same entries, but no counts. */
    struct profile times = *series->profile;
    times.info.calls = CALLS_NOT_ASKED;
    times.total_calls = 0;
    packer.profile = &times;
    pack_mode(series, &packer);
    if (times.info.mode == MODE_WALL) {
        profile_set_time(&times.info, MODE_CPU, times.info.period_ns);
        pack_mode(series, &packer);
    }
    if (series->profile->total_calls) {
        packer.profile = profile_of_calls(series->profile);
        pack_mode(series, &packer);
        profile_free(packer.profile);
    }
}
