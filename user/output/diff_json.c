/* docs/diff.md describes the members. */
#include <jansson.h>
#include <math.h>

#include "output/diff_table.h"

/* In the column's unit, and under --per request for one request. */
static double in_unit(const struct diff_report *report, double value)
{
    const struct profile_info *info = &report->comparison.after->info;
    bool is_count = !profile_is_time(info) && !profile_is_bytes(info);
    return value / (report->comparison.requests ?: 1) / (is_count ? (double)info->period_ns : 1);
}

static json_t *values_json(const struct diff_report *report, struct values values)
{
    double noise = comparison_noise(&report->comparison, values);
    return json_pack("{sf sf sf sb}", "before", in_unit(report, values.before), "after",
                     in_unit(report, values.after), "noise", in_unit(report, noise), "within_noise",
                     fabs(values.after - values.before) <= noise);
}

static json_t *rows_json(const struct diff_report *report, size_t rows, int sign)
{
    json_t *list = json_array();
    ARRAY_FOR_EACH (change, report->changes.rows)
        if (change->direction == sign && json_array_size(list) < rows)
            json_array_append_new(list, json_pack("{ss so so*}", "name", change->name, "self",
                                                  values_json(report, change->self), "total",
                                                  !diff_rows_have_totals(report)
                                                      ? NULL
                                                      : values_json(report, change->total)));
    return list;
}

static json_t *requests_json(const struct per_request *counts)
{
    json_t *list = json_array();
    ARRAY_FOR_EACH (endpoint, counts->endpoints)
        if (endpoint->before || endpoint->after)
            json_array_append_new(list, json_pack("{ss* sI sI}", "endpoint",
                                                  *endpoint->name ? endpoint->name : NULL, "before",
                                                  (json_int_t)endpoint->before, "after",
                                                  (json_int_t)endpoint->after));
    return list;
}

static json_t *changed_calls_json(const struct per_request *counts, size_t rows)
{
    json_t *list = json_array();
    for (size_t i = 0; i < MIN(counts->calls.count, rows); i++) {
        const struct call_change *call = &counts->calls.items[i];
        struct call_marker marker;
        call_marker_parse(call->name, &marker);
        json_array_append_new(list, json_pack("{ss* ss# ss# sf sf}", "endpoint",
                                              *call->endpoint->name ? call->endpoint->name : NULL,
                                              "kind", marker.kind, marker.kind_size, "text",
                                              marker.text ?: "", marker.text_size, "before",
                                              call->calls.before, "after", call->calls.after));
    }
    return list;
}

static json_t *causes_json(const struct diff_report *report)
{
    json_t *list = json_array();
    ARRAY_FOR_EACH (cause, report->verdict->causes)
        json_array_append_new(
            list, json_pack("{ss sf sf sf ss* ss*}", "name", cause->culprit.name, "growth",
                            cause->growth, "before", in_unit(report, cause->values.before), "after",
                            in_unit(report, cause->values.after), "inside", cause->culprit.inside,
                            "caller", cause->culprit.caller));
    return list;
}

static json_t *verdict_json(const struct diff_report *report)
{
    static const char *const reasons[] = {[OUTCOME_FEW_SAMPLES] = "few_samples",
                                          [OUTCOME_FEW_RUNS] = "few_runs",
                                          [OUTCOME_MAYBE_DRIFT] = "drift",
                                          [OUTCOME_NO_YARDSTICK] = "saturated",
                                          [OUTCOME_MISSING_CALLS] = "missing_calls"};
    const struct verdict *verdict = report->verdict;
    const char *outcome = verdict->outcome == OUTCOME_PASSED ? "passed" : "regressed";
    bool needs_samples = verdict->outcome == OUTCOME_FEW_SAMPLES && verdict->samples_needed;
    return json_pack("{ss ss* sf sf sf sf sf sf sf sf so* so}", "outcome",
                     verdict_is_undecided(verdict) ? "undecided" : outcome, "reason",
                     reasons[verdict->outcome], "bound", verdict->gate.bound, "drift",
                     verdict->gate.drift, "growth", verdict->growth, "noise", verdict->noise,
                     "total_growth", verdict->total_growth, "total_noise", verdict->total_noise,
                     "cpu_wait_growth", verdict->cpu_wait_growth, "factor", verdict->factor,
                     "samples_needed", needs_samples ? json_real(verdict->samples_needed) : NULL,
                     "causes", causes_json(report));
}

void diff_json_write(FILE *out, const struct profile *profile, const struct output_options *options)
{
    static const char *const bases[] = {[BASIS_NONE] = "none",
                                        [BASIS_RUNS] = "runs",
                                        [BASIS_REQUESTS] = "requests",
                                        [BASIS_LENGTH] = "length",
                                        [BASIS_TOTAL] = "total"};
    const struct diff_report *report = options->context;
    const struct comparison *comparison = &report->comparison;
    const struct per_request *counts = report->per_request;
    json_t *root = json_pack("{ss si ss ss ss sf ss so so*}", "format", "phpperf diff", "version",
                             DIFF_JSON_VERSION, "column", profile->info.column.name, "unit",
                             profile->info.column.unit, "basis", bases[comparison->basis], "scale",
                             comparison->scale, "by", diff_row_name(report), "total",
                             values_json(report, comparison_totals(comparison)), "verdict",
                             report->verdict ? verdict_json(report) : NULL);
    if (counts)
        json_object_set_new(root, "requests", requests_json(counts));
    if (counts && counts->counts_calls) {
        json_object_set_new(root, "calls_exact",
                            json_boolean(!counts->has_cut_requests && !counts->lacks_calls));
        json_object_set_new(root, "calls", changed_calls_json(counts, report->json_rows));
    }
    json_object_set_new(root, "grew", rows_json(report, report->json_rows, 1));
    json_object_set_new(root, "shrank", rows_json(report, report->json_rows, -1));
    json_dumpf(root, out, JSON_COMPACT | JSON_REAL_PRECISION(15));
    fputc('\n', out);
    json_decref(root);
}
