#include "heap/watch.h"

#include <stdio.h>
#include <strings.h>
#include <time.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "proc/sleep.h"

/* A heap is looked at again before it could reach the threshold at this rate. */
#define FASTEST_BYTES_PER_NS 4
#define LEAST_GAP_NS (NS_PER_MS / 2)
#define MOST_GAP_NS (50 * NS_PER_MS)
#define FIRST_SCAN_GAP_NS (2 * NS_PER_MS)
#define MOST_SCAN_GAP_NS (100 * NS_PER_MS)
#define SCAN_COST_SHARE 20 /* scans take at most one part in this of the time */
#define MOST_EXAMINE_GAP_NS (5 * NS_PER_S)
#define SETTLE_NS (500 * NS_PER_MS)
#define RESERVE_STEP (UINT64_C(4) << 20)
#define EARLY_RESERVE (UINT64_C(256) << 20)

struct watched_process {
    pid_t pid;
    int64_t first_ns, examine_ns; /* it may yet start PHP, or more threads */
    bool is_listed;
};

struct watched_heap {
    struct heap_place place;
    int64_t look_ns;
};

bool threshold_parse(const char *text, struct threshold *threshold)
{
    static const char units[] = "KMG";
    char *end;
    text += strspn(text, " ");
    double number = strtod(text, &end);
    if (end == text || end != text + strspn(text, "0123456789.") || !(number > 0))
        return false;
    end += strspn(end, " ");
    *threshold = (struct threshold){0};
    if (!strcmp(end, "%")) {
        threshold->share = number / 100;
        return number < 100;
    }
    for (int i = 0; units[i]; i++) {
        if (!strncasecmp(end, &units[i], 1) &&
            (!end[1] || !strcasecmp(end + 1, "B") || !strcasecmp(end + 1, "iB"))) {
            number *= (double)(UINT64_C(1) << 10 * (i + 1));
            threshold->bytes = number <= (double)MAX_COPY_BYTES ? (uint64_t)number : 0;
        }
    }
    return threshold->bytes;
}

static void examine(struct watch *watch, struct watched_process *process, int64_t now_ns)
{
    place_list places = {0};
    struct error error;
    int status = heap_places_find(watch->finder, process->pid, &places, &error);
    bool is_refused = status == -ENOTSUP || status == -ENODEV || status == -EACCES;
    if (is_refused && !*watch->refusal.text) {
        watch->refusal = error;
        if (!watch->needs_php_now || watch->processes.count > 1)
            log_warning("%s", error.text);
    }
    ARRAY_FOR_EACH (place, places) {
        bool is_known = false;
        ARRAY_FOR_EACH (heap, watch->heaps)
            is_known |= heap->place.tid == place->tid;
        if (!is_known)
            ARRAY_PUSH(watch->heaps, (struct watched_heap){.place = *place});
    }
    bool is_settled = is_refused || (places.count && !places.items[0].layout->build.zts);
    process->examine_ns = is_settled
                              ? INT64_MAX
                              : now_ns + MIN((now_ns - process->first_ns) / 4, MOST_EXAMINE_GAP_NS);
    watch->needs_php_now &= status != 0 && status != -EAGAIN;
    ARRAY_FREE(places);
}

static int by_pid(const void *a, const void *b)
{
    return ORDER(((const struct watched_process *)a)->pid,
                 ((const struct watched_process *)b)->pid);
}

static struct watched_process *find_process(const struct watch *watch, pid_t pid, size_t sorted)
{
    return sorted ? bsearch(&(struct watched_process){.pid = pid}, watch->processes.items, sorted,
                            sizeof(struct watched_process), by_pid)
                  : NULL;
}

static bool scan(struct watch *watch)
{
    int64_t now_ns = clock_now_ns(), cpu_ns = clock_thread_cpu_ns();
    pid_list pids = {0};
    bool goes_on = watch->list(watch->context, &pids);
    size_t known = watch->processes.count, kept = 0;
    ARRAY_FOR_EACH (pid, pids) {
        struct watched_process *process = find_process(watch, *pid, known);
        if (process)
            process->is_listed = true;
        else
            ARRAY_PUSH(watch->processes, (struct watched_process){
                                             .pid = *pid, .first_ns = now_ns, .is_listed = true});
    }
    ARRAY_FREE(pids);
    cpu_ns = clock_thread_cpu_ns() - cpu_ns;
    ARRAY_FOR_EACH (process, watch->processes)
        if (process->is_listed)
            watch->processes.items[kept++] = *process;
    watch->processes.count = kept;
    ARRAY_SORT(watch->processes, by_pid);
    ARRAY_FOR_EACH (process, watch->processes) {
        process->is_listed = false;
        if (now_ns >= process->examine_ns)
            examine(watch, process, now_ns);
    }
    watch->scan_gap_ns = MIN(MAX(watch->scan_gap_ns * 5 / 4, FIRST_SCAN_GAP_NS), MOST_SCAN_GAP_NS);
    watch->next_scan_ns = clock_now_ns() + MAX(watch->scan_gap_ns, cpu_ns * SCAN_COST_SHARE);
    return goes_on;
}

static void sleep_for(int64_t ns)
{
    if (ns > 0)
        nanosleep(&(struct timespec){.tv_sec = ns / NS_PER_S, .tv_nsec = ns % NS_PER_S}, NULL);
}

/* A string that outgrows its block is copied whole to one a little larger, and soon again. */
static bool is_moving_a_string(struct heap_copy *copy, const struct heap_place *place)
{
    uint64_t total = heap_copy_survey(copy, place), largest = 0, second = 0;
    ARRAY_FOR_EACH (region, copy->regions) {
        second = MAX(second, MIN(largest, region->size));
        largest = MAX(largest, region->size);
    }
    return second > total / 4 && largest - second <= CHUNK_BYTES;
}

/* The block that took it past may be an array's new one, which PHP is still filling. */
static void let_settle(const struct heap_place *place, uint64_t size)
{
    struct php_usage usage;
    for (int64_t end_ns = clock_now_ns() + SETTLE_NS;
         php_heap_usage(place->pid, &place->heap, &usage) && usage.size == size &&
         clock_now_ns() < end_ns &&
         proc_sleep_read(place->tid, &(struct proc_sleep){0}) == -EAGAIN;)
        sleep_for(LEAST_GAP_NS / 4);
}

/* Fresh memory can cost more than the copy itself. Returns whether it took a step. */
static bool prepare_copy(struct heap_copy *copy, uint64_t used, uint64_t goal)
{
    uint64_t wanted =
        used > goal / 2 ? goal + RESERVE_STEP : MIN(goal + RESERVE_STEP, EARLY_RESERVE);
    /* The steps are small, and none is taken near the goal, so as to miss nothing meanwhile. */
    return goal - used > RESERVE_STEP && copy->room_size < wanted &&
           heap_copy_reserve(copy, copy->room_size + RESERVE_STEP, NULL) == 0;
}

static void warn_of_no_limit(struct watch *watch, const struct heap_place *place)
{
    if (watch->has_warned_of_no_limit || !heap_is_in_use(place))
        return;
    log_warning("process %d has no memory_limit to pass a share of; give a size, such as --at 200M",
                place->pid);
    watch->has_warned_of_no_limit = true;
}

/* Returns 1 if it has passed the threshold, and -1 if it has gone. */
static int look(struct watch *watch, struct watched_heap *heap, struct heap_copy *copy)
{
    const struct heap_place *place = &heap->place;
    struct php_usage usage;
    struct watched_process *process = find_process(watch, place->pid, watch->processes.count);
    if (!process || !php_heap_usage(place->pid, &place->heap, &usage)) {
        if (process)
            process->examine_ns = 0; /* it may have run exec */
        return -1;
    }
    uint64_t goal =
        watch->threshold.bytes ?: (uint64_t)(watch->threshold.share * (double)usage.limit);
    heap->look_ns = clock_now_ns() + MOST_GAP_NS;
    if (!goal) {
        warn_of_no_limit(watch, place);
        return 0;
    }
    uint64_t used = !heap_is_in_use(place)   ? 0
                    : watch->threshold.bytes ? usage.size
                                             : usage.real_size;
    /* real_size has the chunks that earlier requests left, which PHP would give up at its limit. */
    if (used >= goal && !watch->threshold.bytes)
        used = heap_copy_survey(copy, place);
    if ((double)used / (double)goal > watch->nearness) {
        watch->nearness = (double)used / (double)goal;
        watch->nearest = usage;
    }
    if (used >= goal) {
        if (!is_moving_a_string(copy, place))
            let_settle(place, usage.size);
        return 1;
    }
    int64_t gap_ns =
        prepare_copy(copy, used, goal) ? 0 : (int64_t)(goal - used) / FASTEST_BYTES_PER_NS;
    heap->look_ns = clock_now_ns() + MIN(MAX(gap_ns, LEAST_GAP_NS), MOST_GAP_NS);
    return 0;
}

static void show_progress(const struct watch *watch)
{
    char line[128];
    snprintf(line, sizeof(line),
             "watching %zu heap%s; the fullest came %.0f%% of the way (Ctrl-C stops)",
             watch->heaps.count, text_plural(watch->heaps.count), 100 * watch->nearness);
    log_progress(line);
}

int watch_wait(struct watch *watch, struct heap_copy *copy, struct heap_place *place,
               struct error *error)
{
    while (!*watch->is_cancelled) {
        if (clock_now_ns() >= watch->next_scan_ns) {
            if (!scan(watch))
                return FAIL(error, ESRCH, "the target has ended");
            if (watch->needs_php_now)
                return FAIL(error, ENOEXEC, "%s",
                            *watch->refusal.text ? watch->refusal.text
                                                 : "there is no PHP in the target; find PHP's PID "
                                                   "with 'pgrep -a php', or use --all");
            show_progress(watch);
        }
        int64_t wake_ns = watch->next_scan_ns, now_ns = clock_now_ns();
        for (size_t i = watch->heaps.count; i--;) {
            struct watched_heap *heap = &watch->heaps.items[i];
            int outcome = now_ns >= heap->look_ns ? look(watch, heap, copy) : 0;
            *place = heap->place;
            wake_ns = MIN(wake_ns, heap->look_ns);
            if (outcome > 0)
                return 0;
            if (outcome < 0)
                *heap = watch->heaps.items[--watch->heaps.count];
        }
        sleep_for(wake_ns - clock_now_ns());
    }
    return FAIL(error, EINTR, "stopped waiting");
}

void watch_free(struct watch *watch)
{
    ARRAY_FREE(watch->processes);
    ARRAY_FREE(watch->heaps);
}
