/* A profile as a pprof file. */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

#define PPROF_FORMAT_VERSION 1
/* Our comments. Their values follow. */
#define PPROF_VERSION_COMMENT "phpperf format "
#define PPROF_TITLE_COMMENT "phpperf title "
#define PPROF_RUNS_COMMENT "phpperf whole runs "
#define PPROF_CALLS_COMMENT "phpperf calls "
/* In a page, the base64 of its profile follows this. */
#define PPROF_IN_PAGE "<script id=\"pprof\" type=\"application/octet-stream\">"
/* The mapping of frames that have no machine code. */
#define PPROF_PHP_MAPPING "[php]"

/*
 * Appends a gzipped pprof of `entries`, which are profile_entries() or any others whose ids are
 * the profile's. It holds only what they use. Returns its size before compression.
 */
size_t pprof_encode(const struct profile *profile, const struct profile_entry *entries,
                    size_t count, struct buffer *gzipped);
