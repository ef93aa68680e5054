/* Puts a profile through all that `report` and `diff` make of it. */
#pragma once

#include <string.h>

#include "analysis/packages.h"
#include "base/text.h"
#include "output/diff_table.h"
#include "output/findings.h"
#include "output/table_json.h"
#include "output/table_text.h"

#define ANSWER_ROWS 4

/* Jansson gives NULL for text that is not UTF-8, and for a number that is not finite. */
static inline void release_document(json_t *document)
{
    if (!document)
        abort();
    json_decref(document);
}

static inline void check_findings(FILE *out, const struct profile *profile)
{
    finding_list findings = findings_of(profile, NULL);
    ARRAY_FOR_EACH (finding, findings)
        if (!(finding->share >= 0 && finding->share <= 1) ||
            !text_is_clean(finding->evidence, strlen(finding->evidence)))
            abort();
    findings_print(out, &findings);
    findings_free(&findings);
}

static inline bool any_function(const char *name, const void *context)
{
    (void)name;
    (void)context;
    return true;
}

static inline void write_tables(FILE *out, const struct profile *profile)
{
    static const char *const keys[] = {FUNCTION_KEY, FILE_KEY, PACKAGE_KEY, "endpoint"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        struct ranking_query query = {.key = keys[i],
                                      .by = (const char *const[]){"pool"},
                                      .by_count = i % 2,
                                      .lines = true,
                                      .limit = ANSWER_ROWS};
        struct ranking ranking = ranking_of(profile, &query);
        ranking_print(out, profile, &ranking);
        release_document(ranking_json(profile, &ranking));
        ranking_free(&ranking);
    }
    struct neighbourhoods found = neighbourhoods_of(
        profile, &(struct neighbour_query){.chosen = any_function, .limit = ANSWER_ROWS});
    neighbourhoods_print(out, profile, &found);
    release_document(neighbourhoods_json(profile, &found));
    neighbourhoods_free(&found);
}

static inline void write_diff(FILE *out, struct diff_report report)
{
    struct verdict verdict =
        verdict_of(&report.comparison, (struct gate){.bound = 0.05, .drift = DEFAULT_DRIFT});
    report.verdict = &verdict;
    report.changes = changes_of(&report.comparison, false);
    report.rows = report.json_rows = ANSWER_ROWS;
    struct output_options options = {.context = &report};
    diff_table_print(out, &report);
    diff_markdown_write(out, report.comparison.after, &options);

    struct buffer written = {0};
    FILE *json = open_memstream(&written.data, &written.size);
    diff_json_write(json, report.comparison.after, &options);
    fclose(json);
    json_t *document = json_loads(written.data, 0, NULL);
    if (!json_object_get(document, "verdict"))
        abort();
    json_decref(document);
    buffer_free(&written);
    changes_free(&report.changes);
    ARRAY_FREE(verdict.causes);
}

static inline void write_diffs(FILE *out, const struct profile *before, const struct profile *after)
{
    struct diff_report report = {.comparison = comparison_of(before, after)};
    if (profile_total(before) && profile_total(after))
        write_diff(out, report);
    if (!after->info.requests || !after->total_requests)
        return;
    struct per_request counts;
    report.per_request = &counts;
    if (per_request_compare(&counts, before, after, &report.comparison, &(struct error){0}) == 0)
        write_diff(out, report);
    per_request_free(&counts);
}

static inline void give_answers(const struct profile *profile)
{
    FILE *out = fopen("/dev/null", "w");
    check_findings(out, profile);
    if (profile_total(profile))
        write_tables(out, profile);
    struct profile *half = profile_new_for(profile);
    PROFILE_FOR_EACH (entry, profile)
        if (entry->stack % 2)
            profile_add(half, *entry);
    write_diffs(out, half, profile);
    write_diffs(out, profile, half);
    profile_free(half);
    fclose(out);
}
