#include "profile/usage.h"

const char *usage_figure_name(enum usage_figure figure)
{
    static const char *const names[USAGE_FIGURES] = {"usage", "peak",     "real",
                                                     "limit", "resident", "outside_heap"};
    return names[figure];
}

bool usage_figure(const struct usage *usage, enum usage_figure figure, uint64_t *bytes)
{
    const uint64_t figures[USAGE_FIGURES] = {usage->size,  usage->peak,     usage->real_size,
                                             usage->limit, usage->resident, usage->outside_heap};
    *bytes = figures[figure];
    return figure == USAGE_RESIDENT || (!usage->no_heap && (figure != USAGE_LIMIT || *bytes));
}
