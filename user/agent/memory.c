#include "agent/memory.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"

/* Anyone may ask for the metrics, so reading them gets a hundredth of the time at most. */
#define PAUSES_PER_READ 100

void host_memory_free(struct host_memory *memory)
{
    ARRAY_FOR_EACH (service, memory->services)
        free(service->name);
    ARRAY_FREE(memory->services);
}

static struct service_memory *service_of(struct host_memory *memory, const char *name)
{
    char *clean = text_clean_copy(name);
    ARRAY_FOR_EACH (service, memory->services) {
        if (!strcmp(service->name, clean)) {
            free(clean);
            return service;
        }
    }
    ARRAY_PUSH(memory->services, (struct service_memory){.name = clean});
    return &memory->services.items[memory->services.count - 1];
}

static void add_process(struct service_memory *service, const struct usage *usage)
{
    service->processes++;
    service->without_heap += usage->no_heap != NULL;
    for (enum usage_figure figure = 0; figure < USAGE_FIGURES; figure++) {
        uint64_t bytes;
        service->is_known[figure] |= usage_figure(usage, figure, &bytes);
        service->sums[figure] += bytes;
        service->highest[figure] = MAX(service->highest[figure], bytes);
    }
    if (usage->limit)
        service->nearest_to_limit =
            MAX(service->nearest_to_limit, (double)usage->real_size / (double)usage->limit);
}

void host_memory_update(struct host_memory *memory, struct tracker *tracker,
                        const struct agent_config *config, struct recent *made_up)
{
    int64_t now_ns = clock_now_ns(), used_ns = clock_thread_cpu_ns();
    if (now_ns < memory->next_read_ns)
        return;
    host_memory_free(memory);
    pod_list pods = {0};
    for (struct sampled_process *each = tracker->sampled.by_pid; each; each = each->hh.next) {
        struct usage usage;
        if (!each->is_counted || fpm_is_master(each->pid) ||
            !usage_read(tracker, each->pid, &usage))
            continue;
        const char *values[LABEL_COUNT] = {[LABEL_SCRIPT] = each->script};
        sampled_group_labels(each, values);
        for (enum label label = 0; label < LABEL_COUNT; label++)
            values[label] = values[label] && *values[label] ? values[label] : NULL;
        struct pod_name pod = pods_look_up(&pods, values[LABEL_POD]);
        values[LABEL_POD] = pod.name;
        add_process(
            service_of(memory, service_name(made_up, config, values, pod.namespace, now_ns)),
            &usage);
    }
    pods_free(&pods);
    memory->next_read_ns = now_ns + PAUSES_PER_READ * (clock_thread_cpu_ns() - used_ns);
}
