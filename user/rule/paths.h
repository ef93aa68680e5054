/* The way to a value, written as in PHP: $1, $this->name, $2['key'][0]. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "bpf/abi.h"

/* Parses the path at `*text`, which starts with '$', and moves past it. */
int path_parse(const char **text, struct value_path *path, struct error *error);
int path_add_step(struct value_path *path, struct path_step step, struct error *error);
/* Whether the text starts with this whole variable, such as "$this". If so, moves past it. */
bool path_skip_word(const char **text, const char *word);
