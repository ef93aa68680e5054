/* The inside of a sampler, for this module's own files. */
#pragma once

#include "sampler/objects.h"
#include "sampler/sampler.h"
#include "sampler/triggers.h"

struct sampler {
    struct sampler_options options;
    struct objects objects;
    struct config config;
    struct ring_buffer *ring;
    trigger_list lifecycle, timers, scheduler, uprobes;
    struct engine *engines[MAX_ENGINES];
    bool has_removed_engine;
    int cpus;
    long bytes_left;
};
