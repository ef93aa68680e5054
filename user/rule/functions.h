/* The functions that rules name. Each has one rule: that of the last file to name it. */
#pragma once

#include "rule/rules.h"

/* Gives the last rule the functions in `text`, which commas or spaces part. */
int rules_add_functions(struct rules *rules, const char *text, int line, struct error *error);
void rules_free_functions(struct rules *rules);

bool rule_is_php_name(const char *name);
/* Of such a name, for FUNCTION_KEY(). */
uint64_t rule_name_hash(const char *name);
