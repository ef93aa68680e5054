#include "agent/budget.h"

#include <sys/param.h>

/* Aim below the limit, and rise only from well below that, so that the rate settles. */
#define AIM 0.8
#define RISE_BELOW 0.5

int budget_review(struct budget *budget, double used)
{
    bool was_over = budget->was_over;
    budget->was_over = budget->limit > 0 && used > budget->limit;
    /* One costly interval may be a new PHP binary being read, which no rate would make cheaper. */
    if (was_over && budget->was_over)
        return MAX((int)(budget->hz * AIM * budget->limit / used), 1);
    if (budget->limit <= 0)
        return budget->wanted_hz;
    if (used >= RISE_BELOW * budget->limit)
        return budget->hz;
    int higher = used * 2 < AIM * budget->limit ? budget->hz * 2 : (budget->hz * 3 + 1) / 2;
    return MIN(higher, budget->wanted_hz);
}
