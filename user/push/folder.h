/* A folder of pprof files, kept within an age and a size. Only files that we named are removed. */
#pragma once

#include "push/sink.h"

/* Makes the folder if it is missing, and checks that it can be written. */
int folder_prepare(const char *path, struct error *error);

void *folder_open(const struct sink *sink, const struct sink_config *config);
enum verdict folder_deliver(void *state, struct delivery *delivery);
void folder_tend(void *state, const struct sink_config *config);
