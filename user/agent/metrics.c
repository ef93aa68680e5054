#include "agent/metrics.h"

#include <string.h>
#include <unistd.h>

#include "agent/agent.h"
#include "base/clock.h"
#include "output/quoted.h"

struct page {
    struct buffer *out;
    const char *family;
};

static void begin(struct page *page, const char *name, const char *type, const char *help)
{
    page->family = name;
    buffer_printf(page->out, "# HELP phpperf_%s %s\n# TYPE phpperf_%s %s\n", name, help, name,
                  type);
}

/* Labels are names and values in turn, up to a NULL. The values are clean text. */
static void put(struct page *page, double value, const char *const *labels)
{
    buffer_printf(page->out, "phpperf_%s", page->family);
    for (size_t i = 0; labels[i]; i += 2) {
        buffer_printf(page->out, "%s%s=", i ? "," : "{", labels[i]);
        quoted_append(page->out, labels[i + 1]);
        buffer_append_text(page->out, labels[i + 2] ? "" : "}");
    }
    buffer_printf(page->out, " %.15g\n", value);
}

#define PUT(page, value, ...) put(page, (double)(value), (const char *[]){__VA_ARGS__, NULL})

static void single(struct page *page, const char *name, const char *type, const char *help,
                   double value)
{
    begin(page, name, type, help);
    PUT(page, value, NULL);
}

static double seconds(int64_t ns)
{
    return (double)ns / NS_PER_S;
}

static double resident_bytes(void)
{
    struct buffer pages = {0};
    buffer_read_file(&pages, "/proc/self/statm", 256);
    const char *second = strchr(buffer_text(&pages), ' ');
    double bytes = second ? strtod(second, NULL) * (double)sysconf(_SC_PAGESIZE) : 0;
    buffer_free(&pages);
    return bytes;
}

static void write_agent(struct page *page, const struct agent *agent, int64_t kernel_ns)
{
    begin(page, "build_info", "gauge", "The version of phpperf.");
    PUT(page, 1, "version", PHPPERF_VERSION);
    single(page, "rate_hertz", "gauge", "The sampling rate now.", agent->budget.hz);
    single(page, "wanted_rate_hertz", "gauge", "The sampling rate while within the CPU budget.",
           agent->budget.wanted_hz);
    single(page, "cpu_budget_ratio", "gauge", "The share of a core allowed; 0 for no limit.",
           agent->budget.limit);
    begin(page, "cpu_seconds_total", "counter", "CPU time of the process and of its BPF programs.");
    PUT(page, seconds(clock_process_cpu_ns()), "in", "process");
    PUT(page, seconds(kernel_ns), "in", "bpf");
    single(page, "resident_memory_bytes", "gauge", "Resident memory.", resident_bytes());
    single(page, "intervals_total", "counter", "Intervals ended.", (double)agent->intervals);
    begin(page, "reloads_total", "counter", "Reloads of the configuration.");
    PUT(page, agent->reloads, "result", "applied");
    PUT(page, agent->failed_reloads, "result", "refused");
}

static void write_causes(struct page *page, const struct tally *tally, const char *group)
{
    for (enum tally_counter counter = 0; counter < TALLY_COUNTERS; counter++) {
        const struct tally_counter_info *info = tally_counter_info(counter);
        if (info->group && !strcmp(info->group, group))
            PUT(page, tally->counts[counter], "cause", info->key);
    }
}

static void write_tally(struct page *page, const struct tally *tally)
{
    single(page, "samples_total", "counter", "Samples kept.", (double)tally->counts[TALLY_KEPT]);
    single(page, "waits_total", "counter", "Waits kept.", (double)tally->counts[TALLY_WAITS]);
    single(page, "processes_total", "counter", "PHP processes seen.",
           (double)tally->counts[TALLY_PROCESSES]);
    begin(page, "samples_lost_total", "counter", "Samples that are in no profile.");
    write_causes(page, tally, "lost");
    begin(page, "samples_partial_total", "counter", "Samples kept with part of their stack.");
    write_causes(page, tally, "partial");
}

static void write_figures(struct page *page, const struct host_memory *memory, bool as_sums)
{
    ARRAY_FOR_EACH (service, memory->services)
        for (enum usage_figure figure = 0; figure < USAGE_FIGURES; figure++)
            if (service->is_known[figure])
                PUT(page, (as_sums ? service->sums : service->highest)[figure], "service",
                    service->name, "kind", usage_figure_name(figure));
}

static void write_memory(struct page *page, struct agent *agent)
{
    const struct host_memory *memory = &agent->memory;
    host_memory_update(&agent->memory, session_tracker(agent->sink.session), agent->config,
                       &agent->services);
    begin(page, "php_processes", "gauge", "Living PHP processes that have been sampled.");
    ARRAY_FOR_EACH (service, memory->services) {
        PUT(page, service->processes - service->without_heap, "service", service->name, "heap",
            "read");
        PUT(page, service->without_heap, "service", service->name, "heap", "unknown");
    }
    begin(page, "php_memory_bytes", "gauge", "Memory of those processes together.");
    write_figures(page, memory, true);
    begin(page, "php_memory_max_bytes", "gauge", "The most that one of those processes has.");
    write_figures(page, memory, false);
    begin(page, "php_memory_limit_ratio", "gauge",
          "The largest part of its memory_limit that one of those processes uses.");
    ARRAY_FOR_EACH (service, memory->services)
        if (service->is_known[USAGE_LIMIT])
            PUT(page, service->nearest_to_limit, "service", service->name);
}

#define FOR_EACH_DESTINATION(kind, agent)                                                          \
    for (enum destination_kind(kind) = 0; (kind) < DESTINATION_KINDS; (kind)++)                    \
        if ((agent)->senders[kind])
#define PUT_DESTINATIONS(page, agent, field)                                                       \
    FOR_EACH_DESTINATION (kind, agent)                                                             \
    PUT(page, counts[kind].field, "sink", destinations[kind].name)

static void write_outcomes(struct page *page, const struct agent *agent,
                           const struct queue_counts *counts, bool as_time)
{
    FOR_EACH_DESTINATION (kind, agent)
        for (enum upload_outcome outcome = 0; outcome < UPLOAD_OUTCOMES; outcome++) {
            const struct amount *amount = &counts[kind].finished[outcome];
            PUT(page, as_time ? seconds(amount->profiled_ns) : (double)amount->profiles, "sink",
                destinations[kind].name, "fate", upload_outcome_name(outcome));
        }
}

static void write_destinations(struct page *page, const struct agent *agent)
{
    struct queue_counts counts[DESTINATION_KINDS] = {0};
    FOR_EACH_DESTINATION (kind, agent)
        counts[kind] = sender_counts(agent->senders[kind]);
    begin(page, "profiles_total", "counter", "Profiles that left the queue.");
    write_outcomes(page, agent, counts, false);
    begin(page, "profiled_seconds_total", "counter", "PHP's time in profiles that left the queue.");
    write_outcomes(page, agent, counts, true);
    begin(page, "delivered_bytes_total", "counter", "Compressed bytes of profiles delivered.");
    PUT_DESTINATIONS(page, agent, finished[UPLOAD_DELIVERED].bytes);
    begin(page, "retries_total", "counter", "Attempts that failed and are to be made again.");
    PUT_DESTINATIONS(page, agent, retries);
    begin(page, "queued_profiles", "gauge", "Profiles waiting.");
    PUT_DESTINATIONS(page, agent, waiting.profiles);
    begin(page, "queued_bytes", "gauge", "Memory that waiting profiles hold.");
    PUT_DESTINATIONS(page, agent, waiting.bytes);
    begin(page, "sink_failing", "gauge", "1 if the last attempt did not deliver.");
    PUT_DESTINATIONS(page, agent, failing);
}

/* `key` is the name of the endpoint's label, or NULL for none. */
static void write_durations(struct page *page, const struct watched_endpoint *endpoint,
                            const char *key)
{
    uint64_t count = 0;
    page->family = "request_duration_seconds_bucket";
    for (size_t i = 0; i < DURATION_BUCKETS; i++) {
        char bound[16];
        snprintf(bound, sizeof(bound), "%g", seconds(duration_buckets_ms[i] * NS_PER_MS));
        count += endpoint->buckets[i];
        PUT(page, count, "le", bound, key, endpoint->name);
    }
    PUT(page, endpoint->requests, "le", "+Inf", key, endpoint->name);
    page->family = "request_duration_seconds_sum";
    PUT(page, endpoint->seconds, key, endpoint->name);
    page->family = "request_duration_seconds_count";
    PUT(page, endpoint->requests, key, endpoint->name);
}

void metrics_write_requests(const struct recorder *recorder, struct buffer *out)
{
    struct page *page = &(struct page){.out = out};
    const struct keeper *keeper = &recorder->keeper;
    const char *key = keeper->max_endpoints ? label_key(LABEL_ENDPOINT) : NULL;
    begin(page, "request_duration_seconds", "histogram", "How long a worker spent on a request.");
    for (const struct watched_endpoint *each = keeper->endpoints; each; each = each->hh.next)
        write_durations(page, each, key);
    begin(page, "request_failures_total", "counter",
          "Requests with a status of 5xx or a fatal error, or whose worker died.");
    for (const struct watched_endpoint *each = keeper->endpoints; each; each = each->hh.next)
        PUT(page, each->failures, key, each->name);
    begin(page, "requests_chosen_total", "counter", "Records of requests that were to be kept.");
    for (enum keep_reason reason = 0; reason < KEEP_REASONS; reason++)
        PUT(page, keeper->kept[reason], "reason", keep_reason_name(reason));
    struct queue_counts counts = sender_counts(recorder->sender);
    single(page, "requests_written_total", "counter", "Records of requests in the folder's files.",
           (double)counts.finished[UPLOAD_DELIVERED].requests);
    begin(page, "requests_dropped_total", "counter",
          "Records of requests that were worth keeping.");
    PUT(page, keeper->over_rate, "cause", "max_rate");
    PUT(page, counts.finished[UPLOAD_QUEUE_FULL].requests, "cause", "queue_full");
    PUT(page, counts.finished[UPLOAD_REJECTED].requests, "cause", "max_size");
}

void metrics_write(void *agent, struct buffer *out)
{
    struct page page = {.out = out};
    struct summary summary = session_summary(((const struct agent *)agent)->sink.session);
    write_agent(&page, agent, summary.kernel_ns);
    write_tally(&page, &summary.tally);
    write_memory(&page, agent);
    write_destinations(&page, agent);
    const struct recorder *recorder = ((const struct agent *)agent)->recorder;
    if (recorder)
        metrics_write_requests(recorder, out);
}
