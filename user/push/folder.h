/* A folder of pprof files, kept within an age and a size. Only files that we named are removed. */
#pragma once

#include "push/destination.h"

/* Makes the folder if it is missing, and checks that it can be written. */
int folder_prepare(const char *path, struct error *error);

void *folder_open(const struct destination *destination, const struct destination_config *config);
enum attempt_result folder_deliver(void *state, struct attempt *attempt);
void folder_clean_up(void *state, const struct destination_config *config);
