/* JSON that is safe inside a page's script element. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "output/call_tree.h"

/* Releases `value`. */
void script_json_write(FILE *out, const char *prefix, json_t *value);
/* A further member of an object: the table's texts, by id. */
void script_json_write_blobs(FILE *out, const char *key, const struct intern_table *table);
/* One of the names that web/data.js describes. Its file is added to `files`. */
json_t *script_json_name(const struct call_name *name, struct intern_table *files);
