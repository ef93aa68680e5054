/* A value as clean text. */
#pragma once

#include "base/buffer.h"
#include "variable/tree.h"

/* NULL if the item has no value. */
const char *export_type(const struct item *item);
/* Why it has none. */
const char *export_reason(const struct item *item);
/* What var_export() gives, on one line. "..." stands for what was not read. */
void export_value(struct buffer *out, const struct node *node);
/* For a label: a string with no quotes, and of an object only its class. */
void export_briefly(struct buffer *out, const struct node *node);
