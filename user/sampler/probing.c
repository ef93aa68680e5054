/* The kernel's side of rules and probes. */
#include <bpf/bpf.h>

#include "base/capability.h"
#include "sampler/state.h"
#include "sampler/uprobes.h"

static const uint32_t only_entry = 0;

int sampler_load_rules(struct sampler *sampler, struct error *error)
{
    const struct walker_rules *rules = &sampler->options.rules;
    const int *maps = sampler->objects.maps;
    if ((sampler->options.growth || sampler->options.limits) && maps[MAP_HEAP_WATCHES] < 0)
        return FAIL(error, ENOTSUP,
                    "the pinned object is too old for --mode memory and --limits; load this "
                    "phpperf's");
    if (maps[MAP_CALL_VALUES] < 0)
        return FAIL(error, ENOTSUP, "the pinned object is too old for %s; load this phpperf's",
                    sampler->config.flags & CONFIG_NO_MARKERS ? "--jobs" : "--calls");
    /* Pins may hold an earlier run's. */
    for (uint64_t key; bpf_map_get_next_key(maps[MAP_RULE_NUMBERS], NULL, &key) == 0 &&
                       bpf_map_delete_elem(maps[MAP_RULE_NUMBERS], &key) == 0;)
        continue;
    bpf_map_update_elem(maps[MAP_CALL_LOSSES], &only_entry, &(uint64_t){0}, BPF_ANY);
    ARRAY_FOR_EACH (function, rules->functions)
        bpf_map_update_elem(maps[MAP_RULE_NUMBERS], &function->key, &function->number, BPF_ANY);
    for (uint32_t number = 1; number <= rules->paths.count; number++)
        bpf_map_update_elem(maps[MAP_RULE_PATHS], &number, &rules->paths.items[number - 1],
                            BPF_ANY);
    return 0;
}

void sampler_hold(struct sampler *sampler, pid_t pid, bool has_launched)
{
    sampler->probing.held_pid = pid;
    sampler->probing.may_signal_all = has_capability(CAP_KILL);
    sampler->probing.has_launched = has_launched;
    bpf_map_update_elem(sampler->objects.maps[MAP_PROBING], &only_entry, &sampler->probing,
                        BPF_ANY);
}

uint64_t sampler_call_losses(const struct sampler *sampler)
{
    uint64_t losses = 0;
    if (sampler->config.flags & CONFIG_CALLS)
        bpf_map_lookup_elem(sampler->objects.maps[MAP_CALL_LOSSES], &only_entry, &losses);
    return losses;
}

int sampler_add_probe(struct sampler *sampler, enum probe_kind kind, int file, uint64_t offset,
                      struct error *error)
{
    const struct objects *objects = &sampler->objects;
    return uprobe_open(objects->programs[PROGRAM_REQUEST_START + kind], objects->has_probe_links,
                       file, offset, error);
}
