/* What `diff` has found, and the words for it that its formats share. */
#pragma once

#include "analysis/per_request.h"
#include "analysis/verdict.h"
#include "output/output.h"

struct diff_report {
    struct comparison comparison;
    struct changes changes;
    bool is_by_package;
    bool is_by_path;                       /* of ownership in a heap */
    const struct per_request *per_request; /* or NULL */
    const struct verdict *verdict;         /* or NULL */
    size_t rows, json_rows;                /* the most in one table */
};

static inline bool diff_rows_have_totals(const struct diff_report *report)
{
    return !report->is_by_package && !report->is_by_path;
}

/* What the scale makes equal, such as "run length"; NULL if nothing is scaled. */
const char *diff_basis_name(const struct comparison *comparison);
/* "function", "package" or "path" */
const char *diff_row_name(const struct diff_report *report);

/* "12.3 ms"; under --per request, that of one request. */
struct amount_text diff_amount(const struct diff_report *report, double value);
/* "+12.3 ms", or "." */
struct amount_text diff_change(const struct diff_report *report, struct values values);
/* A count of calls a request, or with `sign` its change: "40", "+0.25", "~40" if not exact. */
struct amount_text diff_calls(const struct diff_report *report, double calls, bool sign);
/* "(noise)", "(self: noise)", "(total: noise)" or "" */
const char *diff_noise_mark(const struct diff_report *report, const struct change *change);

/* These append whole lines. `name` appends what comes from a profile, in the format's way. */
typedef void name_writer(struct buffer *out, const char *name);
void diff_describe_scale(struct buffer *out, const struct diff_report *report, name_writer *name);
void diff_describe_totals(struct buffer *out, const struct diff_report *report, bool marks_noise);
/* What stands beneath the table of calls, or in its place. */
void diff_describe_calls(struct buffer *out, const struct diff_report *report);
/* The first line is the outcome. Each cause's starts with `bullet`. */
void diff_describe_verdict(struct buffer *out, const struct diff_report *report, name_writer *name,
                           const char *bullet);
