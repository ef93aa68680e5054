/* A sample on its way from the ring to the profile. */
#pragma once

#include "session/session.h"
#include "symbol/copy.h"

struct observation {
    struct session_sample sample; /* its epoch_ns is set on delivery */
    int64_t time;                 /* when it ended, by clock_now_ns() */
    int64_t request_epoch_ns;     /* PHP's own time of the request; 0 if it has none yet */
    bool has_endpoint, has_frames;
    bool is_lost; /* and has been counted as that */
};

typedef void observation_handler(void *context, const struct observation *observation);

static inline void observation_move(struct observation *observation, struct symbol_copier *copier)
{
    observation->sample.stack = symbol_copy_stack(copier, observation->sample.stack);
    observation->sample.labels = symbol_copy_labels(copier, observation->sample.labels);
}
