#include "output/diff.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Of the endpoints that are left out. */
#define MAX_NAMED_ENDPOINTS 3
/* A smaller change in the rest is not worth a sentence. */
#define LEAST_MENTIONED 0.02

const char *diff_basis_name(const struct comparison *comparison)
{
    static const char *const names[] = {[BASIS_RUNS] = "number of runs",
                                        [BASIS_REQUESTS] = "number of requests",
                                        [BASIS_LENGTH] = "run length",
                                        [BASIS_TOTAL] = "total"};
    bool is_as_it_was = comparison->basis == BASIS_RUNS && comparison->scale == 1;
    return is_as_it_was ? NULL : names[comparison->basis];
}

const char *diff_row_name(const struct diff_report *report)
{
    return report->is_by_package ? "package" : report->is_by_path ? "path" : "function";
}

/* With three digits at least, and none that are 0 after the point. */
static struct amount_text count_text(const char *prefix, double count)
{
    struct amount_text amount;
    int digits = count > 0 ? MIN(MAX(2 - (int)floor(log10(count)), 2), 9) : 1;
    int size = snprintf(amount.text, sizeof(amount.text), "%s%.*f", prefix, digits, count);
    while (amount.text[size - 1] == '0')
        size--;
    amount.text[size - (amount.text[size - 1] == '.')] = '\0';
    return amount;
}

struct amount_text diff_amount(const struct diff_report *report, double value)
{
    const struct profile *after = report->comparison.after;
    value = MIN(value / (report->comparison.requests ?: 1), (double)(INT64_MAX / 2));
    if (report->per_request && !profile_is_time(&after->info) && !profile_is_bytes(&after->info))
        return count_text("", value / (double)after->info.period_ns);
    if (report->per_request && profile_is_time(&after->info) && value > 0 && value < 1000)
        return (struct amount_text){"<1 us"};
    return output_amount(after, llround(value));
}

struct amount_text diff_change(const struct diff_report *report, struct values values)
{
    struct amount_text change = {"."};
    if (comparison_differs(&report->comparison, values))
        snprintf(change.text, sizeof(change.text), "%c%.60s",
                 values.after < values.before ? '-' : '+',
                 diff_amount(report, fabs(values.after - values.before)).text);
    return change;
}

struct amount_text diff_calls(const struct diff_report *report, double calls, bool sign)
{
    const struct per_request *counts = report->per_request;
    char prefix[4];
    snprintf(prefix, sizeof(prefix), "%s%s",
             counts->has_cut_requests || counts->lacks_calls ? "~" : "",
             !sign       ? ""
             : calls < 0 ? "-"
                         : "+");
    return count_text(prefix, fabs(calls));
}

const char *diff_noise_mark(const struct diff_report *report, const struct change *change)
{
    const struct comparison *comparison = &report->comparison;
    bool self = comparison_is_noise(comparison, change->self);
    bool total = comparison_is_noise(comparison, change->total);
    if (self && !total && comparison_differs(comparison, change->total))
        return "(self: noise)";
    if (total && !self && comparison_differs(comparison, change->self))
        return "(total: noise)";
    return self || total ? "(noise)" : "";
}

static void describe_left_out(struct buffer *out, const struct per_request *counts, bool is_before,
                              name_writer *name)
{
    size_t found = 0;
    ARRAY_FOR_EACH (endpoint, counts->endpoints) {
        int64_t requests = is_before ? endpoint->before : endpoint->after;
        if (!requests || endpoint_is_compared(endpoint) || ++found > MAX_NAMED_ENDPOINTS)
            continue;
        if (found == 1)
            buffer_printf(out, "Left out, with requests only %s", is_before ? "before" : "after");
        buffer_append_text(out, found == 1 ? ": " : ", ");
        name(out, *endpoint->name ? endpoint->name : "[no endpoint]");
        buffer_printf(out, " (%" PRId64 ")", requests);
    }
    if (found > MAX_NAMED_ENDPOINTS)
        buffer_printf(out, " and %zu more", found - MAX_NAMED_ENDPOINTS);
    buffer_append_text(out, found ? ".\n" : "");
}

static void describe_requests(struct buffer *out, const struct per_request *counts,
                              name_writer *name)
{
    int64_t before = 0, after = 0, compared = 0;
    ARRAY_FOR_EACH (endpoint, counts->endpoints) {
        if (endpoint_is_compared(endpoint)) {
            before += endpoint->before;
            after += endpoint->after;
            compared++;
        }
    }
    buffer_printf(out, "Values are for one request, of %" PRId64 " before and %" PRId64 " after",
                  before, after);
    if (compared > 1)
        buffer_printf(out, ", in the same mix of %" PRId64 " endpoints", compared);
    buffer_append_text(out, ".\n");
    describe_left_out(out, counts, true, name);
    describe_left_out(out, counts, false, name);
    if (!counts->is_by_endpoint && counts->has_cut_requests)
        buffer_append_text(out, "They are not counted by endpoint, so another mix of endpoints "
                                "shows as a change.\n");
}

void diff_describe_scale(struct buffer *out, const struct diff_report *report, name_writer *name)
{
    const struct comparison *comparison = &report->comparison;
    if (report->per_request)
        describe_requests(out, report->per_request, name);
    else if (diff_basis_name(comparison))
        buffer_printf(out, "The profile before is scaled by %.3g, to the same %s.\n",
                      comparison->scale, diff_basis_name(comparison));
    else if (comparison->basis == BASIS_RUNS)
        buffer_append_text(
            out, "Each profile covers a whole command, so they are compared as they are.\n");
}

void diff_describe_totals(struct buffer *out, const struct diff_report *report, bool marks_noise)
{
    struct values totals = comparison_totals(&report->comparison);
    buffer_printf(out, "In all: %s before, %s after%s\n", diff_amount(report, totals.before).text,
                  diff_amount(report, totals.after).text,
                  marks_noise && comparison_is_noise(&report->comparison, totals) ? "  (noise)"
                                                                                  : "");
}

void diff_describe_calls(struct buffer *out, const struct diff_report *report)
{
    const struct per_request *counts = report->per_request;
    if (!counts->calls.count)
        buffer_printf(out, "A request makes %s calls as before.\n",
                      counts->lacks_calls || counts->has_cut_requests ? "about the same"
                                                                      : "the same");
    if (counts->lacks_calls)
        buffer_append_text(out, "The counts are not exact: some calls may have been missed.\n");
    else if (counts->has_cut_requests)
        buffer_append_text(out, "The counts are not exact: requests at the edges of a run are in "
                                "it only in part.\n");
}

static void describe_noise(struct buffer *out, double noise)
{
    if (noise > 0)
        buffer_printf(out, " (noise %.1f%%)", 100 * noise);
}

static void describe_too_few(struct buffer *out, const struct diff_report *report)
{
    const struct verdict *verdict = report->verdict;
    /* Waits are not sampled at a rate. */
    bool rate_helps = report->comparison.after->info.mode == MODE_CPU;
    double noise = MAX(verdict->noise, verdict->total_noise);
    buffer_printf(out,
                  "Undecided: growth of up to %.1f%% can hide in the noise, and the bound is "
                  "%g%%. ",
                  100 * noise, 100 * verdict->gate.bound);
    if (verdict->samples_needed)
        buffer_printf(out,
                      "It takes about %.0f samples in each profile, and the smaller has %.0f; "
                      "record for longer%s.\n",
                      verdict->samples_needed, verdict->samples,
                      rate_helps ? ", or with a higher -F" : "");
    else
        buffer_append_text(out, "No number of samples can show that nothing grew.\n");
}

static void describe_outcome(struct buffer *out, const struct diff_report *report)
{
    const struct verdict *verdict = report->verdict;
    double bound = 100 * verdict->gate.bound;
    switch (verdict->outcome) {
    case OUTCOME_PASSED:
        buffer_printf(out, "No regression over %g%%: the total changed by %+.1f%%", bound,
                      100 * verdict->total_growth);
        describe_noise(out, verdict->total_noise);
        buffer_append_text(out, ".\n");
        break;
    case OUTCOME_REGRESSED:
        buffer_printf(out, "Regression: growth of %.1f%%", 100 * verdict->growth);
        describe_noise(out, verdict->noise);
        buffer_printf(out, " is over the bound of %g%%.\n", bound);
        break;
    case OUTCOME_FEW_SAMPLES:
        describe_too_few(out, report);
        break;
    case OUTCOME_FEW_RUNS:
        buffer_printf(out,
                      "Undecided: the total grew by %.1f%%, but these runs differ so much among "
                      "themselves that %.1f%% can be chance; record more of them.\n",
                      100 * verdict->total_growth, 100 * verdict->gate.run_noise);
        break;
    case OUTCOME_MAYBE_DRIFT:
        buffer_printf(
            out,
            "Undecided: the total grew by %.1f%%, but much of that is in everything alike, "
            "as on a slower machine%s. If the two runs had the same conditions, give --drift "
            "0%%.\n",
            100 * verdict->total_growth,
            comparison_is_of_same_work(&report->comparison) ? "" : " or with more traffic");
        break;
    case OUTCOME_NO_YARDSTICK:
        buffer_append_text(
            out, "Undecided: the totals are equal and nearly all in one function, which can have "
                 "done less work in that time. Compare whole commands, or --per request.\n");
        break;
    case OUTCOME_MISSING_CALLS:
        buffer_append_text(
            out, "Undecided: the counts of calls are not exact; record whole requests, with "
                 "'phpperf requests -o FILE.requests', or whole commands.\n");
        break;
    }
}

static void describe_cause(struct buffer *out, const struct diff_report *report,
                           const struct growth_cause *cause, name_writer *name)
{
    buffer_printf(out, "%+.1f%%  ", 100 * cause->growth);
    name(out, cause->culprit.name);
    buffer_printf(out, ", from %s to %s", diff_amount(report, cause->values.before).text,
                  diff_amount(report, cause->values.after).text);
    if (cause->culprit.inside) {
        buffer_append_text(out, ", mostly in ");
        name(out, cause->culprit.inside);
    }
    if (cause->culprit.caller) {
        buffer_append_text(out, ", called by ");
        name(out, cause->culprit.caller);
    }
    buffer_append_text(out, "\n");
}

static void describe_rest(struct buffer *out, const struct diff_report *report)
{
    const struct verdict *verdict = report->verdict;
    bool is_same_work = comparison_is_of_same_work(&report->comparison);
    bool has_regressed = verdict->outcome == OUTCOME_REGRESSED;
    if (has_regressed && verdict->is_general)
        buffer_printf(out, "Everything grew, by more than the %g%% of --drift.%s\n",
                      100 * verdict->gate.drift,
                      is_same_work ? "" : " If there was more traffic, compare --per request.");
    else if (has_regressed && fabs(verdict->factor - 1) >= LEAST_MENTIONED)
        buffer_printf(out,
                      "All the rest changed alike, by %+.1f%%, which is put down to %s and not "
                      "counted.\n",
                      100 * (verdict->factor - 1),
                      is_same_work ? "the machine's speed" : "the amount of work done");
    else if (verdict->outcome == OUTCOME_PASSED && verdict->is_saturated)
        buffer_append_text(out, "The work done is not known, so growth of everything alike would "
                                "not show; compare whole commands, or --per request.\n");
    if (verdict->is_busy)
        buffer_append_text(out, "PHP waited much for a CPU, so a change in all its waits alike is "
                                "put down to the busy machine.\n");
    else if (verdict->cpu_wait_growth > MAX(verdict->gate.bound, LEAST_MENTIONED))
        buffer_printf(out, "Waiting for a CPU grew by %.1f%% of the total, and is not counted.\n",
                      100 * verdict->cpu_wait_growth);
}

void diff_describe_verdict(struct buffer *out, const struct diff_report *report, name_writer *name,
                           const char *bullet)
{
    describe_outcome(out, report);
    ARRAY_FOR_EACH (cause, report->verdict->causes) {
        buffer_append_text(out, bullet);
        describe_cause(out, report, cause, name);
    }
    describe_rest(out, report);
}
