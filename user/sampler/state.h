/* The inside of a sampler, for this module's own files. */
#pragma once

#include "base/buffer.h"
#include "sampler/objects.h"
#include "sampler/sampler.h"
#include "sampler/triggers.h"

struct sampler {
    struct sampler_options options;
    struct objects objects;
    struct config config;
    struct ring_buffer *ring;
    struct decoder decoder;
    struct outside *outside; /* NULL until it is needed */
    trigger_list lifecycle, timers, scheduler;
    struct engine *engines[MAX_ENGINES];
    struct value_layout *value_layouts[MAX_ENGINES]; /* with CONFIG_CALLS or CONFIG_VARIABLES */
    struct variable_layout *variable_layouts[MAX_ENGINES];
    struct probing probing;
    uint64_t admissions; /* see bpf/strangers.h; 0 unless it samples */
    bool has_removed_engine;
    int cpus;
    int online_file;           /* it stays open, as opening it would be a tenth of a pass */
    struct buffer online_cpus; /* when the timers were opened */
    long bytes_left;
    long old_bytes; /* at most this much of the ring is from before the names were forgotten */
};

/* tables.c */
void sampler_set_admissions(struct sampler *sampler, uint64_t count);

/* probing.c */
int sampler_load_rules(struct sampler *sampler, struct error *error);

/* variables.c */
int sampler_load_variables(struct sampler *sampler, struct error *error);
