/* The PHP source that --embed-source puts in a page. */
#pragma once

#include <jansson.h>

#include "profile/profile.h"

/*
 * An array of web/data.js's SourceFile: for each PHP file of the profile, the lines around those
 * that have time, or the reason that there are none.
 */
json_t *html_source_files(const struct profile *profile);
