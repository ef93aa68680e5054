/* PHP source for annotation. File names come from targets and files that we do not trust. */
#pragma once

#include "base/array.h"
#include "base/error.h"

#define MAX_SOURCE_BYTES (2 << 20)

struct source {
    ARRAY(char *) lines; /* clean text, tabs made spaces; line N is items[N - 1] */
};

/*
 * Reads a regular file of at most MAX_SOURCE_BYTES that holds a PHP opening tag. Root reads only
 * what the user behind sudo could, or with no sudo what anyone could, so a target cannot name a
 * secret and have it copied. On failure `source` is empty.
 */
int source_read(struct source *source, const char *path, struct error *error);
void source_free(struct source *source);
