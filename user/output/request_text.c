/* The account of one request. */
#include <time.h>

#include "analysis/cause.h"
#include "analysis/steps.h"
#include "base/clock.h"
#include "base/text.h"
#include "output/requests_text.h"
#include "output/requests_words.h"
#include "request/facts.h"
#include "symbol/frames.h"

#define MAX_STEPS 100

void append_local_time(struct buffer *out, int64_t epoch_ns)
{
    struct tm parts;
    char text[48];
    strftime(text, sizeof(text), "%F %T", localtime_r(&(time_t){epoch_ns / NS_PER_S}, &parts));
    buffer_printf(out, "%s.%03d", text, (int)(epoch_ns % NS_PER_S / NS_PER_MS));
}

void append_request_title(struct buffer *out, const char *name,
                          const struct request_record *request)
{
    buffer_append_text(out, name);
    if (request->status)
        buffer_printf(out, ", status %d", request->status);
    buffer_printf(out, ", pid %d", request->pid);
    if (*request->trace_id)
        buffer_printf(out, ", trace %s", request->trace_id);
    if (*request->request_id)
        buffer_printf(out, ", request %s", request->request_id);
    if (request->client_ns)
        buffer_printf(out, ", the client waited %s", duration_format(request->client_ns).text);
    buffer_append_text(out, request->is_unfinished ? ", unfinished" : "");
    buffer_append_text(out, request->is_approximate ? ", approximate" : "");
}

static void append_step(struct buffer *out, const struct activities *activities,
                        const struct step *step)
{
    static const char *const states[] = {
        [THREAD_RUNNING] = "cpu", [THREAD_RUNNABLE] = "cpu wait", [THREAD_BLOCKED] = "blocked"};
    const struct activity *activity = ACTIVITY(activities, step->activity);
    char what[24];
    if (step->count)
        snprintf(what, sizeof(what), "%u call%s", step->count, text_plural(step->count));
    else
        snprintf(what, sizeof(what), "%s", activity->is_call ? "in call" : states[step->state]);
    buffer_printf(out, "  %12.3f %9s  %-10s ", (double)step->start_ns / NS_PER_MS,
                  step->ns ? duration_format(step->ns).text : "-", what);
    activity_append(out, activities->symbols, activity);
    buffer_append_text(out, "\n");
}

static void append_steps(struct buffer *out, struct activities *activities,
                         const struct request_record *request)
{
    step_list steps = steps_of(activities, request);
    size_t all = steps.count;
    steps_keep_longest(&steps, MAX_STEPS);
    if (all)
        buffer_printf(out, "  %12s %9s\n", "at ms", "took");
    ARRAY_FOR_EACH (step, steps)
        append_step(out, activities, step);
    if (all > steps.count)
        buffer_printf(out, "  These are the longest %zu of %zu steps; -o FILE.html shows all.\n",
                      steps.count, all);
    if (request->dropped_events)
        buffer_printf(out, "  %u more of its samples and calls were dropped.\n",
                      request->dropped_events);
    ARRAY_FREE(steps);
}

void request_text_append(struct buffer *out, struct activities *activities,
                         const struct request_record *request)
{
    buffer_append_text(out, "\n");
    append_local_time(out, request->start_epoch_ns);
    buffer_append_text(out, "  ");
    append_request_title(out, request_name(request), request);
    buffer_printf(out, "\n  %s: %s on the CPU, %s blocked, %s waiting for a CPU",
                  duration_format(request->duration_ns).text, duration_format(request->cpu_ns).text,
                  duration_format(request->blocked_ns).text,
                  duration_format(request->runnable_ns).text);
    if (request->peak_bytes)
        buffer_printf(out, "; peak memory %s", text_of_bytes(request->peak_bytes).text);
    buffer_append_text(out, "\n");
    append_steps(out, activities, request);
    if (request->failure) {
        buffer_append_text(out, "  Failed: ");
        cause_append_failure(out, activities, request);
        buffer_append_text(out, "\n");
    }
    buffer_append_text(out, request->last_stack ? "  Last seen in:\n" : "");
    symbol_append_stack(out, request->symbols, request->last_stack, "    ");
}
