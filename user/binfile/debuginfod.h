/* elfutils' debuginfod client, loaded only when it is asked for. */
#pragma once

#include "binfile/binfile.h"

/* Asks the servers in $DEBUGINFOD_URLS. NULL if none has the file. */
struct binfile *debuginfod_fetch(const struct build_id *id);

/* The same on a thread of its own. It waits only a moment, in which a cached file is found. */
struct download;

struct download *download_start(const struct build_id *id);
bool download_has_ended(const struct download *download);
/* Frees it. Returns the file if it has arrived. */
struct binfile *download_finish(struct download *download);
/* Grows each time that one ends. */
unsigned downloads_ended(void);
