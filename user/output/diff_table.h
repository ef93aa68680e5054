/* What grew and shrank between two profiles, in each of `diff`'s formats. */
#pragma once

#include "output/diff.h"

#define DIFF_JSON_VERSION 1

void diff_table_print(FILE *out, const struct diff_report *report);
/* options->context is the struct diff_report. */
profile_writer diff_json_write, diff_markdown_write;
