/*
 * Output that goes on for as long as sampling does. It is written in whole records, and a slow
 * reader holds up neither the ring nor a signal: records wait in a bounded queue.
 */
#pragma once

#include <stdio.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "cmd/sampling.h"

#define STREAM_MAX_QUEUED (16U << 20)
/* A live view gives the place of an endpoint to another after this long without a request. */
#define LIVE_ENDPOINT_MEMORY_NS (60 * NS_PER_S)

struct stream {
    struct outfile file;
    FILE *record;        /* write one here, then call stream_end_record() */
    struct buffer queue; /* each record ends in a NUL, which is not sent */
    size_t sent, whole;  /* offsets in `queue`: sent <= whole */
    uint64_t dropped;    /* records */
    int failure;         /* an errno; EPIPE once the reader has left */
};

/* Logs its own error. `stream` must not move afterwards. */
bool stream_open(struct stream *stream, const char *path);
void stream_end_record(struct stream *stream);
/* Changes a byte that was sent to a file of our own. A pipe's reader has had it already. */
void stream_correct(struct stream *stream, long offset, char byte);
/* sampling_run(), sending what the reader will take. The run also ends when the reader leaves. */
enum session_event stream_run(struct stream *stream, struct sampling *sampling,
                              struct session *session, int64_t deadline_ns);
/* Sends the rest, then does sampling_finish(). With no session it only cleans up, and fails. */
int stream_finish(struct stream *stream, struct sampling *sampling, struct session *session);
