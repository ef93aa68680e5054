/* The page's table of calls. */
#pragma once

#include <jansson.h>

#include "profile/profile.h"

/* The object that web/calls.js describes. Adds to `endpoints` those that it numbers. */
json_t *html_calls(const struct profile *profile, struct intern_table *endpoints);
