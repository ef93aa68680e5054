#include "sampler/sampler.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/setting.h"
#include "sampler/state.h"

#define LEAST_RING_KB 1024
#define MOST_RING_KB 65536
/* The ring holds about a second of samples of this size from every CPU. */
#define USUAL_SAMPLE_BYTES 256
#define USUAL_NATIVE_BYTES 4096
#define USUAL_WAITS_PER_S 2000
#define CALLS_RING_KB 1024
#define GROWTH_RING_KB 4096 /* one thread can take 300,000 pages a second */
#define LEAST_WATCHES 4096
#define WATCHES_PER_CPU 256 /* each CPU keeps half as many in reserve */
#define NAME_CACHE_SLOTS 131072
#define SPARE_SLOTS 8
#define BYTES_PER_DRAIN (2 << 20)
#define RECORD_OVERHEAD 64
#define ONLINE_CPUS "/sys/devices/system/cpu/online"
#define MAX_CPU_LIST_BYTES 65536

static uint32_t power_of_two(uint64_t least)
{
    uint32_t power = 1;
    while (power < least)
        power *= 2;
    return power;
}

/* A probe's program can be preempted, so there are more of these than CPUs. */
static uint32_t probe_slots(const struct sampler *sampler)
{
    bool probes_walk = sampler->options.probes && (sampler->config.flags & CONFIG_CALLS);
    return probes_walk ? sampler->cpus + SPARE_SLOTS : 0;
}

static int load(struct sampler *sampler, struct error *error)
{
    const struct sampler_options *options = &sampler->options;
    bool native = options->config.flags & CONFIG_NATIVE;
    long per_second = sampler->cpus * (options->hz + (options->waits ? USUAL_WAITS_PER_S : 0L));
    long ring_kb = per_second * (native ? USUAL_NATIVE_BYTES : USUAL_SAMPLE_BYTES) / 1024;
    ring_kb = MIN(MAX(ring_kb, native ? 4 * LEAST_RING_KB : LEAST_RING_KB), MOST_RING_KB);
    bool calls = options->config.flags & CONFIG_CALLS;
    bool outcomes = options->probes && (options->config.flags & CONFIG_REQUESTS);
    bool markers = calls && !(options->config.flags & CONFIG_NO_MARKERS);
    if (calls || options->variables)
        ring_kb = MIN(ring_kb + (long)sampler->cpus * CALLS_RING_KB, MOST_RING_KB);
    if (options->growth)
        ring_kb = MAX(ring_kb, GROWTH_RING_KB);
    uint32_t walks = sampler->cpus + probe_slots(sampler);
    long slots = NAME_CACHE_SLOTS;
    if (setting_from_environment("PHPPERF_RING_KB", 4, 1 << 20, &ring_kb, error) < 0 ||
        setting_from_environment("PHPPERF_NAME_CACHE", 1, 1 << 24, &slots, error) < 0)
        return -EINVAL;

    struct objects_plan plan = {
        .flags = options->config.flags,
        .entries[MAP_PROCESSES] = options->max_processes,
        .entries[MAP_THREADS] = options->waits ? options->max_processes : 1,
        .entries[MAP_NAME_CACHE] = power_of_two(MAX(slots / 2, 2)),
        .entries[MAP_WALKS] = walks,
        .entries[MAP_CALL_VALUES] = calls ? walks : 1,
        .entries[MAP_RULE_NUMBERS] = options->rules.functions.count + 1,
        .entries[MAP_RULE_PATHS] = options->rules.paths.count + 1,
        .entries[MAP_VALUE_LAYOUTS] = !calls && !options->variables,
        .entries[MAP_VARIABLE_LAYOUTS] = options->variables ? MAX_ENGINES : 1,
        .entries[MAP_VARIABLE_READS] = options->variables ? walks : 1,
        .entries[MAP_OPEN_REQUESTS] = outcomes ? options->max_processes : 1,
        .entries[MAP_HEAP_WATCHES] =
            options->growth ? MAX(LEAST_WATCHES, sampler->cpus * WATCHES_PER_CPU) : 1,
        .entries[MAP_PROBE_RATES] = !calls,
        .entries[MAP_NATIVE_STACKS] = native ? sampler->cpus : 1,
        .entries[MAP_RING] = power_of_two(ring_kb * 1024),
        .unwanted[PROGRAM_TICK] = !options->hz,
        .unwanted[PROGRAM_SWITCH] = !options->waits,
        .unwanted[PROGRAM_REQUEST_START] = !options->probes,
        .unwanted[PROGRAM_REQUEST_END] = !options->probes,
        .unwanted[PROGRAM_UNCAUGHT] = !outcomes,
        .unwanted[PROGRAM_BAILOUT] = !outcomes && !options->limits,
        .unwanted[PROGRAM_ANSWER] = !outcomes,
        .unwanted[PROGRAM_CALL] = !options->probes || !markers,
        .unwanted[PROGRAM_CURL_OPTION] = !options->probes || !markers,
        .unwanted[PROGRAM_SWITCH_SET] = !options->probes,
        .unwanted[PROGRAM_GROWTH] = !options->growth,
        .unwanted[PROGRAM_HEAP_END] = !options->growth,
    };
    return objects_load(&sampler->objects, &plan, error);
}

static void empty_map(int map)
{
    struct file_key key; /* the largest key */
    while (bpf_map_get_next_key(map, NULL, &key) == 0 && bpf_map_delete_elem(map, &key) == 0)
        continue;
}

/* Keeps the layouts that the operator loaded, and drops what an earlier run left. */
static int adopt_pinned(struct sampler *sampler, struct error *error)
{
    int result = objects_open_pinned(&sampler->objects, sampler->options.pinned, error);
    if (result < 0)
        return result;
    if (sampler->objects.entries[MAP_WALKS] < (uint32_t)sampler->cpus)
        return FAIL(error, E2BIG,
                    "the pinned object has room for %u CPUs and this host has %d; record "
                    "without --pinned",
                    sampler->objects.entries[MAP_WALKS], sampler->cpus);
    const int *maps = sampler->objects.maps;
    empty_map(maps[MAP_PROCESSES]);
    empty_map(maps[MAP_BINARIES]);
    empty_map(maps[MAP_THREADS]);
    empty_map(maps[MAP_OPEN_REQUESTS]);
    empty_map(maps[MAP_HEAP_WATCHES]);
    struct counters *zeros = xcalloc(sampler->cpus, sizeof(*zeros));
    bpf_map_update_elem(maps[MAP_COUNTERS], &(uint32_t){0}, zeros, BPF_ANY);
    free(zeros);
    struct engine engine;
    for (uint32_t i = 1; i < MAX_ENGINES; i++)
        if (bpf_map_lookup_elem(maps[MAP_ENGINES], &i, &engine) == 0 && engine.executor_globals)
            sampler->engines[i] = xmemdup(&engine, sizeof(engine));
    return 0;
}

static void write_config(struct sampler *sampler)
{
    bpf_map_update_elem(sampler->objects.maps[MAP_SETTINGS], &(uint32_t){0}, &sampler->config,
                        BPF_ANY);
}

void sampler_forget_names(struct sampler *sampler)
{
    if (getrandom(&sampler->config.seed, sizeof(sampler->config.seed), GRND_INSECURE) < 0)
        sampler->config.seed += clock_epoch_ns();
    write_config(sampler);
    sampler->old_bytes = sampler->objects.entries[MAP_RING];
}

bool sampler_has_only_new_names(const struct sampler *sampler)
{
    return sampler->old_bytes <= 0;
}

void sampler_emit(struct sampler *sampler, const void *record, size_t size)
{
    decoder_take(&sampler->decoder, record, size);
}

struct outside *sampler_outside(struct sampler *sampler)
{
    if (!sampler->outside)
        sampler->outside =
            outside_new((1U << sampler->config.id_shift) - 1, &sampler->options.query_keys,
                        &sampler->options.rules, &sampler->decoder);
    if (sampler->options.variables)
        outside_want_variables(sampler->outside, sampler->options.variables);
    return sampler->outside;
}

static int pass_record(void *context, void *record, size_t size)
{
    struct sampler *sampler = context;
    sampler->old_bytes -= (long)size;
    sampler_emit(sampler, record, size);
    sampler->bytes_left -= (long)size + RECORD_OVERHEAD;
    return sampler->bytes_left > 0 ? 0 : -EAGAIN;
}

static int set_up(struct sampler *sampler, struct error *error)
{
    const struct objects *objects = &sampler->objects;
    sampler->ring = ring_buffer__new(objects->maps[MAP_RING], pass_record, sampler, NULL);
    if (!sampler->ring)
        return FAIL(error, errno, "cannot map the ring buffer: %s", strerror(errno));
    /* A pinned ring may hold the end of an earlier run. */
    while (!sampler_drain(sampler))
        continue;
    sampler->decoder.on_record = sampler->options.on_record;
    sampler->decoder.context = sampler->options.context;

    sampler->config.cache_mask = objects->entries[MAP_NAME_CACHE] / 2 - 1;
    /* The last series of ids is that of user space: see bpf/slots.h. */
    uint32_t slots = MIN(sampler->cpus + probe_slots(sampler), objects->entries[MAP_WALKS]);
    sampler->config.id_shift = __builtin_ctz(power_of_two(MAX(slots + 1, 4)));
    sampler->config.wake_bytes = objects->entries[MAP_RING] / 4;
    sampler_forget_names(sampler);
    if ((sampler->config.flags & CONFIG_QUERY) &&
        bpf_map_update_elem(objects->maps[MAP_QUERY_KEYS], &(uint32_t){0},
                            &sampler->options.query_keys, BPF_ANY) != 0)
        return FAIL(error, ENOTSUP,
                    "the pinned object is too old for a --route with a query; load this phpperf's");

    sampler->probing =
        (struct probing){.first_slot = sampler->cpus, .slot_count = slots - sampler->cpus};
    sampler_hold(sampler, 0, false);
    if ((sampler->config.flags & CONFIG_CALLS) && sampler_load_rules(sampler, error) < 0)
        return -ENOTSUP;

    if (sampler->options.variables && sampler_load_variables(sampler, error) < 0)
        return -ENOTSUP;

    /* Exit first, so that no process that is entered can end unseen. */
    static const struct {
        enum program_id program;
        const char *name;
    } hooks[] = {{PROGRAM_EXIT, "sched_process_exit"},
                 {PROGRAM_EXEC, "sched_process_exec"},
                 {PROGRAM_FORK, "sched_process_fork"}};
    int result = 0;
    for (size_t i = 0; i < COUNT_OF(hooks) && result == 0; i++)
        result = triggers_add_tracepoint(&sampler->lifecycle, objects->programs[hooks[i].program],
                                         hooks[i].name, error);
    return result;
}

int sampler_open(const struct sampler_options *options, struct sampler **opened,
                 struct error *error)
{
    int cpus = libbpf_num_possible_cpus();
    if (cpus < 0)
        return FAIL(error, -cpus, "cannot count the CPUs; mount sysfs at /sys");
    struct sampler *sampler = xcalloc(1, sizeof(*sampler));
    sampler->options = *options;
    sampler->config = options->config;
    sampler->cpus = cpus;
    sampler->online_file = open(ONLINE_CPUS, O_RDONLY | O_CLOEXEC);
    memset(&sampler->objects, -1, sizeof(sampler->objects));
    int result = options->pinned ? adopt_pinned(sampler, error) : load(sampler, error);
    if (result == 0)
        result = set_up(sampler, error);
    if (result < 0)
        sampler_free(sampler);
    else
        *opened = sampler;
    return result;
}

void sampler_free(struct sampler *sampler)
{
    if (!sampler)
        return;
    sampler_stop(sampler);
    triggers_close(&sampler->lifecycle);
    ring_buffer__free(sampler->ring);
    outside_free(sampler->outside);
    buffer_free(&sampler->online_cpus);
    if (sampler->online_file >= 0)
        close(sampler->online_file);
    decoder_free(&sampler->decoder);
    objects_close(&sampler->objects);
    for (int i = 0; i < MAX_ENGINES; i++) {
        free(sampler->engines[i]);
        free(sampler->value_layouts[i]);
        free(sampler->variable_layouts[i]);
    }
    ARRAY_FREE(sampler->options.rules.paths);
    ARRAY_FREE(sampler->options.rules.functions);
    free(sampler);
}

int sampler_start(struct sampler *sampler, struct error *error)
{
    sampler->config.flags |= CONFIG_ACTIVE;
    write_config(sampler);
    /* From the clock, as a pinned object remembers the strangers of an earlier run. */
    sampler_set_admissions(sampler, clock_now_ns());
    int result = 0;
    if (sampler->options.waits)
        result = triggers_add_tracepoint(
            &sampler->scheduler, sampler->objects.programs[PROGRAM_SWITCH], "sched_switch", error);
    return result < 0 ? result : sampler_set_hz(sampler, sampler->options.hz, error);
}

void sampler_stop(struct sampler *sampler)
{
    if (sampler->config.flags & CONFIG_ACTIVE) {
        sampler->config.flags &= ~CONFIG_ACTIVE;
        write_config(sampler);
        sampler_set_admissions(sampler, 0);
    }
    triggers_close(&sampler->timers);
    triggers_close(&sampler->scheduler);
}

static void set_stall_hz(struct sampler *sampler, int hz)
{
    sampler->config.stall_hz = hz;
    write_config(sampler);
}

static int read_online_cpus(const struct sampler *sampler, struct buffer *list)
{
    buffer_clear(list);
    lseek(sampler->online_file, 0, SEEK_SET);
    return buffer_read_fd(list, sampler->online_file, MAX_CPU_LIST_BYTES);
}

int sampler_set_hz(struct sampler *sampler, int hz, struct error *error)
{
    if (!sampler->options.hz)
        return 0;
    read_online_cpus(sampler, &sampler->online_cpus);
    trigger_list timers = {0};
    int result = triggers_add_timers(&timers, sampler->objects.programs[PROGRAM_TICK], hz, error);
    if (result < 0) {
        triggers_close(&timers);
        return result;
    }
    set_stall_hz(sampler, 0); /* time without timers is no stall */
    triggers_close(&sampler->timers);
    /* The ticks in the ring have the old rate's weight. */
    for (long left = hz != sampler->options.hz ? sampler->objects.entries[MAP_RING] : 0;
         left > 0 && !sampler_drain(sampler);)
        left -= BYTES_PER_DRAIN / 2;
    sampler->options.hz = hz;
    sampler->decoder.tick_ns = NS_PER_S / hz;
    sampler->timers = timers;
    triggers_enable(&timers);
    if (sampler->options.waits && !triggers_may_skip_ticks(hz))
        set_stall_hz(sampler, hz);
    return 0;
}

int sampler_follow_cpus(struct sampler *sampler, struct error *error)
{
    struct buffer online = {0};
    bool have_changed = sampler->timers.count && read_online_cpus(sampler, &online) == 0 &&
                        strcmp(buffer_text(&online), buffer_text(&sampler->online_cpus)) != 0;
    buffer_free(&online);
    return have_changed ? sampler_set_hz(sampler, sampler->options.hz, error) : 0;
}

int sampler_fd(const struct sampler *sampler)
{
    return sampler->objects.maps[MAP_RING];
}

bool sampler_drain(struct sampler *sampler)
{
    sampler->bytes_left = BYTES_PER_DRAIN;
    if (ring_buffer__consume(sampler->ring) == -EAGAIN)
        return false;
    sampler->old_bytes = 0;
    return true;
}

const struct config *sampler_config(const struct sampler *sampler)
{
    return &sampler->config;
}

void sampler_read_counters(const struct sampler *sampler, struct counters *total)
{
    enum {
        FIELDS = sizeof(*total) / sizeof(uint64_t)
    };
    uint64_t *by_cpu = xcalloc(sampler->cpus, sizeof(*total)), sums[FIELDS] = {0};
    bpf_map_lookup_elem(sampler->objects.maps[MAP_COUNTERS], &(uint32_t){0}, by_cpu);
    for (int i = 0; i < sampler->cpus * FIELDS; i++)
        sums[i % FIELDS] += by_cpu[i];
    memcpy(total, sums, sizeof(sums));
    free(by_cpu);
}
