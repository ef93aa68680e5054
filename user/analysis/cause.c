#include "analysis/cause.h"

#include <string.h>

#include "base/clock.h"
#include "request/facts.h"

/* A smaller share of the duration explains too little by itself. */
#define TELLING_SHARE_DIVISOR 4

const char *failure_name(enum request_failure failure)
{
    static const char *const names[] = {
        [FAILURE_EXCEPTION] = "exception",   [FAILURE_MEMORY_LIMIT] = "memory_limit",
        [FAILURE_TIME_LIMIT] = "time_limit", [FAILURE_FATAL] = "fatal",
        [FAILURE_KILLED] = "killed",
    };
    return names[failure];
}

static void append_last_place(struct buffer *out, struct activities *activities,
                              const struct request_record *request, const char *before)
{
    uint32_t id = activities_at(activities, request->last_stack);
    if (!id)
        return;
    buffer_append_text(out, before);
    activity_append(out, request->symbols, ACTIVITY(activities, id));
}

void cause_append_failure(struct buffer *out, struct activities *activities,
                          const struct request_record *request)
{
    const char *class = symbol_string(request->symbols, request->failure_class);
    const char *signal = sigabbrev_np(request->signal);
    switch (request->failure) {
    case FAILURE_NONE:
        return;
    case FAILURE_EXCEPTION:
        buffer_printf(out, "uncaught %s", *class ? class : "exception");
        break;
    case FAILURE_MEMORY_LIMIT:
        buffer_append_text(out, "memory limit reached");
        break;
    case FAILURE_TIME_LIMIT:
        buffer_append_text(out, "time limit reached");
        break;
    case FAILURE_FATAL:
        buffer_append_text(out, "fatal error");
        break;
    case FAILURE_KILLED:
        if (request->signal && signal)
            buffer_printf(out, "worker ended by SIG%s", signal);
        else
            buffer_append_text(out, request->signal ? "worker ended by a signal" : "worker exited");
        break;
    }
    if (!request->failure_file) {
        append_last_place(out, activities, request, ", last seen in ");
        return;
    }
    buffer_printf(out, " at %s", symbol_string(request->symbols, request->failure_file));
    if (request->failure_line)
        buffer_printf(out, ":%u", request->failure_line);
}

static void append_activity(struct buffer *out, const struct request_record *request,
                            const struct activity *activity)
{
    /* A thinned wait stands for others, which this request may not have had. */
    buffer_printf(out, "%s in ", duration_format(MIN(activity->own_ns, request->duration_ns)).text);
    if (activity->count > 1)
        buffer_printf(out, "%s%u calls of ", request_has_all_calls(request) ? "" : "at least ",
                      activity->count);
    activity_append(out, request->symbols, activity);
}

void cause_append_largest(struct buffer *out, struct activities *activities,
                          const struct request_record *request)
{
    uint32_t largest_id = 0;
    ARRAY_FOR_EACH (id, activities->met)
        if (ACTIVITY(activities, *id)->own_ns > ACTIVITY(activities, largest_id)->own_ns)
            largest_id = *id;
    struct activity largest = *ACTIVITY(activities, largest_id);
    int64_t telling_ns = request->duration_ns / TELLING_SHARE_DIVISOR;
    int64_t state_ns = MAX(request->cpu_ns, request->blocked_ns);
    bool is_telling = largest_id && largest.own_ns >= telling_ns;
    if (request->runnable_ns > (is_telling ? largest.own_ns : state_ns)) {
        buffer_printf(out, "%s waiting for a CPU", duration_format(request->runnable_ns).text);
    } else {
        if (!is_telling)
            buffer_printf(out, "%s %s%s", duration_format(state_ns).text,
                          state_ns == request->cpu_ns ? "on the CPU" : "blocked",
                          largest_id ? "; most in one place: " : ", with no sample");
        if (largest_id)
            append_activity(out, request, &largest);
    }
    if (request->is_unfinished &&
        (!largest_id || activities_at(activities, request->last_stack) != largest_id))
        append_last_place(out, activities, request, "; last seen in ");
}
