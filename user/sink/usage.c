#include "sink/usage.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "php/allocator.h"

#define MAX_STATUS_BYTES (1 << 20) /* it lists the process's groups */

static uint64_t kilobytes_of(const char *status, const char *key)
{
    const char *line = strstr(status, key);
    return line ? strtoull(line + strlen(key), NULL, 10) : 0;
}

static const char *why_no_heap(int result)
{
    switch (-result) {
    case ENODEV:
        return "it does not use PHP's allocator (USE_ZEND_ALLOC=0)";
    case EACCES:
        return "reading it needs CAP_SYS_PTRACE";
    case ENOTSUP:
        return "the heap of this build cannot be found";
    default:
        return "PHP is starting or ending";
    }
}

bool usage_read(struct tracker *tracker, pid_t pid, struct usage *usage)
{
    struct process process;
    if (!sampler_get_process(tracker->sampler, pid, &process) ||
        !runtimes_find(&tracker->runtimes, process.engine))
        return false;
    struct php_process php = runtimes_process(&tracker->runtimes, pid, &process);
    struct php_usage heap;
    int result = php_process_usage(&php, &heap, NULL);
    struct buffer status = {0};
    proc_read_file(pid, "status", &status, MAX_STATUS_BYTES);
    const char *text = buffer_text(&status);
    *usage = (struct usage){.pid = pid, .resident = kilobytes_of(text, "\nVmRSS:") << 10};
    snprintf(usage->name, sizeof(usage->name), "%d", pid);
    /* Opcache's memory and the files of code are shared, and do not grow with a worker. */
    uint64_t own = (kilobytes_of(text, "\nRssAnon:") + kilobytes_of(text, "\nVmSwap:")) << 10;
    buffer_free(&status);
    if (result < 0) {
        usage->no_heap = why_no_heap(result);
        return usage->resident;
    }
    usage->size = heap.size;
    usage->peak = heap.peak;
    usage->real_size = heap.real_size;
    usage->limit = heap.limit;
    usage->outside_heap = own - MIN(own, heap.real_size);
    return usage->resident;
}

static int by_size(const void *left, const void *right)
{
    const struct usage *a = left, *b = right;
    return ORDER(b->resident, a->resident) ?: ORDER(a->pid, b->pid);
}

static bool is_wanted(const struct tracker *tracker, pid_t pid)
{
    struct process process;
    /* The kernel asks only of a process that runs. Those from before the run were found in it. */
    bool is_in_cgroup =
        !sampler_config(tracker->sampler)->cgroup_id ||
        (sampler_get_process(tracker->sampler, pid, &process) &&
         (process.cgroups ? process.in_cgroup : !(process.flags & PROCESS_SEEN_FROM_EXEC)));
    return is_in_cgroup && !fpm_is_master(pid) && tracker_matches(tracker, pid, "");
}

void usage_read_all(struct tracker *tracker, usage_list *list)
{
    pid_list pids = {0};
    sampler_list_processes(tracker->sampler, &pids);
    list->count = 0;
    ARRAY_FOR_EACH (pid, pids) {
        struct usage usage;
        if (!usage_read(tracker, *pid, &usage) || !is_wanted(tracker, *pid))
            continue;
        char pool[FPM_POOL_SIZE] = "";
        fpm_find_pool(*pid, "", 0, pool);
        char *clean = text_clean_copy(pool);
        _Static_assert(USAGE_POOL_SIZE >= 4 * FPM_POOL_SIZE, "any byte may become \\xNN");
        snprintf(usage.pool, sizeof(usage.pool), "%s", clean);
        free(clean);
        ARRAY_PUSH(*list, usage);
    }
    ARRAY_SORT(*list, by_size);
    ARRAY_FREE(pids);
}

const struct usage *usage_since(struct usage_cache *cache, struct tracker *tracker, pid_t pid,
                                int64_t since_ns)
{
    struct cached_usage *entry = &cache->entries[pid % USAGE_CACHE_ENTRIES];
    if (entry->pid != pid || entry->read_ns < since_ns) {
        *entry = (struct cached_usage){.pid = pid, .read_ns = clock_now_ns()};
        entry->is_known = usage_read(tracker, pid, &entry->usage);
    }
    return entry->is_known ? &entry->usage : NULL;
}
