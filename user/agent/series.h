/* Turns one interval's profile into the uploads that a destination wants, within its limits. */
#pragma once

#include "agent/services.h"

/* Pyroscope's defaults: 16,000 entries, 2,048 bytes a value, and bursts of 2 MB before gzip. */
#define MAX_UPLOAD_ENTRIES 16000
#define MAX_LABEL_SIZE 2048
#define MAX_UPLOAD_SIZE 1000000
/* Pyroscope cuts a stack at 1,000 frames. This leaves room for markers. */
#define MAX_SERIES_DEPTH 990
/* A service or an endpoint that is unused for this long makes room for another. */
#define SERIES_MEMORY_NS (3600 * NS_PER_S)

struct series;

/* Takes ownership of the profile, and gives each of its label sets a service. */
struct series *series_new(struct profile *profile, const struct agent_config *config,
                          struct recent *services);
void series_free(struct series *series);

/* A receiver gets wall time as two profiles, "wall" and "process_cpu". */
void series_pack(struct series *series, const struct destination *destination,
                 void (*take)(void *context, struct upload *upload), void *context);
