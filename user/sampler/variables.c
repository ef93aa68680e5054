/* The kernel's side of variables. */
#include <bpf/bpf.h>

#include "base/alloc.h"
#include "sampler/state.h"

int sampler_load_variables(struct sampler *sampler, struct error *error)
{
    if (sampler->options.pinned)
        return FAIL(error, ENOTSUP, "a pinned object cannot read variables; leave out --pinned");
    bpf_map_update_elem(sampler->objects.maps[MAP_VARIABLE_PLAN], &(uint32_t){0},
                        sampler->options.variables, BPF_ANY);
    return 0;
}

void sampler_set_variable_layout(struct sampler *sampler, uint32_t index,
                                 const struct variable_layout *layout)
{
    if (!sampler->options.variables)
        return;
    bpf_map_update_elem(sampler->objects.maps[MAP_VARIABLE_LAYOUTS], &index, layout, BPF_ANY);
    free(sampler->variable_layouts[index]);
    sampler->variable_layouts[index] = xmemdup(layout, sizeof(*layout));
}

const struct variable_layout *sampler_variable_layout(const struct sampler *sampler, uint32_t index)
{
    return sampler->variable_layouts[index];
}
