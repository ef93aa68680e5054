/* The calls of a profile, as web/calls.js describes them. */
#pragma once

#include <jansson.h>

#include "profile/profile.h"

struct entry_calls {
    uint32_t link; /* of its outermost marker; 0 if it has none */
    int64_t count; /* of its innermost */
};

/* `of_entries` has a zeroed item for each of the profile's entries, and is filled. */
json_t *html_calls(const struct profile *profile, struct entry_calls *of_entries);
