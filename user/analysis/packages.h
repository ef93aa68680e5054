/*
 * Whose code it is. A stack belongs to the package of its innermost PHP frame, except that a
 * framework works for the nearest package that called it. docs/packages.md has the rules.
 */
#pragma once

#include "profile/profile.h"
#include "symbol/labels.h"

/* A package's id is its index in `names`. Id 0 is none, as for a stack without a PHP frame. */
struct packages {
    struct intern_table names; /* blobs: "wp-content/plugins/shop", "symfony/yaml", "application" */
    uint32_t *of_function;     /* the package that its file is in */
    uint32_t *of_stack;        /* the package that owns it */
};

/* For all that the store holds now, at a cost that ignores the depth of stacks. */
struct packages packages_of(const struct symbols *symbols);
void packages_free(struct packages *packages);
/* "" for 0. */
const char *package_name(const struct packages *packages, uint32_t id);

/* Whether any PHP function has a file. In a plain folded file none has, and so no package. */
bool packages_can_be_told(const struct symbols *symbols);
/* Whether its producer gave it PACKAGE_KEY labels, other than those that paths give. */
bool packages_are_foreign(const struct profile *profile);
/*
 * A new profile in the same store, where each entry has its owner as the label PACKAGE_KEY. One
 * that has the label already stays as it is, and so do all if the labels are foreign.
 */
struct profile *packages_label(const struct profile *profile);
