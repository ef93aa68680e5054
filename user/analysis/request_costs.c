#include "analysis/request_costs.h"

#include "request/facts.h"

#define MAX_BATCH_ENTRIES 200000

const struct costs *request_costs_total(struct request_costs *sum)
{
    if (sum->batch)
        costs_add(&sum->costs, sum->batch);
    profile_free(sum->batch);
    sum->batch = NULL;
    for (struct cost_group *group = sum->costs.groups; group; group = group->hh.next)
        group->has_requests = true;
    return &sum->costs;
}

void request_costs_add(struct request_costs *sum, const struct request_record *request)
{
    if (sum->batch &&
        (sum->batch->symbols != request->symbols || sum->batch->entries.count > MAX_BATCH_ENTRIES))
        request_costs_total(sum);
    if (!sum->batch)
        sum->batch = profile_new_in(request->symbols);
    ARRAY_FOR_EACH (event, request->events)
        profile_add(sum->batch, (struct profile_entry){.stack = event->stack,
                                                       .labels = request->labels,
                                                       .state = event->state,
                                                       .value = request_event_weight(event)});
}

void request_costs_free(struct request_costs *sum)
{
    profile_free(sum->batch);
    costs_free(&sum->costs);
}
