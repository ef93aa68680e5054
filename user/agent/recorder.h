/*
 * The flight recorder. The requests that it keeps go to their folder in batches, through a queue
 * and a thread like any sink's, so the disk never holds up sampling.
 */
#pragma once

#include "agent/keeper.h"
#include "push/sender.h"
#include "reqfile/writer.h"

struct recorder {
    struct keeper keeper;
    struct reqfile_header header; /* its period is the owner's to keep up to date */
    struct reqfile_writer *writer;
    struct sender *sender;
    struct upload *batch; /* NULL while nothing waits */
    int64_t batch_due_ns, next_warning_ns;
};

/* folder_prepare() must have passed its folder. */
struct recorder *recorder_new(const struct recorder_config *config, size_t max_endpoints,
                              int64_t period_ns);
void recorder_configure(struct recorder *recorder, const struct recorder_config *config);
/* A request_sink's function, whose context is the recorder. */
void recorder_take(void *context, const struct request_record *request);
/* When recorder_flush() is due, by clock_now_ns(). `recorder` may be NULL. */
int64_t recorder_deadline_ns(const struct recorder *recorder);
void recorder_flush(struct recorder *recorder);
/* Writes what it can until the deadline, says what became of the requests, and frees it. */
void recorder_finish(struct recorder *recorder, int64_t deadline_ns);
