/* A request's events as pieces that follow one another and do not overlap. */
#pragma once

#include "request/record.h"
#include "symbol/frames.h"

struct timeline_piece {
    const struct request_event *event;
    int64_t start_us, end_us; /* within the request; they may be equal */
    /* How many frames, from the root, go on from the piece before. */
    uint32_t continued;
};

/* A zeroed one is empty. */
struct timeline {
    ARRAY(struct timeline_piece) pieces; /* one for each event */
    frame_list frames, earlier_frames;
};

/*
 * Replaces the pieces. A wait and the start of a call keep their places. A tick gets what is free
 * of the period before it.
 */
void timeline_lay_out(struct timeline *timeline, const struct request_record *request);
void timeline_free(struct timeline *timeline);

/* To the nearest microsecond, and never below 0. */
int64_t timeline_us(int64_t ns);
