/* The way to a value, written as in PHP: $1, $this->name, $2['key'][0]. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "bpf/abi.h"

/* Parses the path at `*text`, which starts with '$', and moves past it. */
int path_parse(const char **text, struct value_path *path, struct error *error);
/* The same for what follows a variable. With escapes, a key has \\ and \' as in PHP. */
int path_parse_steps(const char **text, bool has_escapes, struct value_path *path,
                     struct error *error);
struct path_step path_named_step(enum step_kind kind, const char *name, size_t size);
/* Of the ASCII name that the text starts with. */
size_t path_word_size(const char *text);
int path_add_step(struct value_path *path, struct path_step step, struct error *error);
/* Whether the text starts with this whole variable, such as "$this". If so, moves past it. */
bool path_skip_word(const char **text, const char *word);
