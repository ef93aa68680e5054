/* elfutils' debuginfod client, loaded only when it is asked for. */
#pragma once

#include "binfile/binfile.h"

/* Asks the servers in $DEBUGINFOD_URLS. NULL if none has the file. */
struct binfile *debuginfod_fetch(const struct build_id *id);
