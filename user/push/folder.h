/* A folder of profiles or requests, kept within an age and a size. Only our files are removed. */
#pragma once

#include "push/destination.h"

/* Appends each upload to a .requests file, and starts another from time to time. */
extern const struct destination folder_of_requests;

/* Makes the folder if it is missing, and checks that it can be written. */
int folder_prepare(const char *path, struct error *error);

void *folder_open(const struct destination *destination, const struct destination_config *config);
enum attempt_result folder_deliver(void *state, struct attempt *attempt);
void folder_clean_up(void *state, const struct destination_config *config);
