#pragma once

#include "rule/rules.h"

/* Adds a user's file, after the built-in rules if it is the first. NULL adds only those. */
int rule_files_add(struct rules *rules, const char *path, struct error *error);
