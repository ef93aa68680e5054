#include "analysis/steps.h"

#include "request/facts.h"

static int earliest_first(const void *left, const void *right)
{
    const struct step *a = left, *b = right;
    return ORDER(a->start_ns, b->start_ns) ?: ORDER(a->activity, b->activity);
}

step_list steps_of(struct activities *activities, const struct request_record *request)
{
    step_list steps = {0};
    int64_t end_ns = 0;
    ARRAY_FOR_EACH (event, request->events) {
        /* A tick stands for a period that may reach back over the events before it. */
        struct step step = {.start_ns = MAX(event->end_ns - event->ns, end_ns),
                            .ns = request_event_weight(event),
                            .activity = activities_at(activities, event->stack),
                            .count = event->is_call};
        step.state = ACTIVITY(activities, step.activity)->is_call ? THREAD_RUNNING : event->state;
        end_ns = MAX(end_ns, event->end_ns);
        struct step *last = steps.count ? &steps.items[steps.count - 1] : NULL;
        if (last && last->activity == step.activity && last->state == step.state) {
            add_time(&last->ns, step.ns);
            last->count += step.count;
        } else {
            ARRAY_PUSH(steps, step);
        }
    }
    return steps;
}

static int longest_first(const void *left, const void *right)
{
    const struct step *a = left, *b = right;
    return ORDER(b->ns, a->ns) ?: earliest_first(left, right);
}

void steps_keep_longest(step_list *steps, size_t most)
{
    if (steps->count <= most)
        return;
    ARRAY_SORT(*steps, longest_first);
    steps->count = most;
    ARRAY_SORT(*steps, earliest_first);
}
