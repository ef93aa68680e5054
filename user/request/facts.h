/* What follows from a request's record alone. */
#pragma once

#include "request/record.h"

#define NO_ENDPOINT "[no endpoint]"

/* Tells a request from every other. It has no padding, so it can be hashed. */
struct request_key {
    int64_t start_epoch_ns;
    pid_t pid, tid;
};

struct request_key request_key(const struct request_record *request);
/* A status of 5xx, a fatal error, or a worker that ended in the middle of it. */
bool request_has_failed(const struct request_record *request);
/* Its endpoint; else its script, as a command has no endpoint; else NO_ENDPOINT. */
const char *request_name(const struct request_record *request);
/* The same request under its own endpoint, even past the cap. The two share their events. */
struct request_record request_uncapped(const struct request_record *request);
/* Whether its events hold every counted call. */
bool request_has_all_calls(const struct request_record *request);

/* These two stop at INT64_MAX. The time that an event stands for, and a sum of times. */
int64_t request_event_weight(const struct request_event *event);
void add_time(int64_t *total_ns, int64_t ns);
