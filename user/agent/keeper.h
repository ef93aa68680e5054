/* Counts every request by endpoint, and chooses those worth keeping. It reads no clock. */
#pragma once

#include "agent/config.h"
#include "analysis/durations.h"
#include "base/hash.h"
#include "request/facts.h"

enum keep_reason {
    KEEP_FAILED,
    KEEP_HANGING,
    KEEP_SLOW, /* past the threshold, or far past its endpoint's recent p99 */
    KEEP_TAIL, /* past that p99 */
    KEEP_ORDINARY,
    KEEP_REASONS
};

/* The upper bounds of the metric's buckets. */
#define DURATION_BUCKETS 13
extern const int64_t duration_buckets_ms[DURATION_BUCKETS];

#define RECENT_BITS 3

struct watched_endpoint {
    UT_hash_handle hh;
    char *name;
    int64_t used_ns;
    uint64_t requests, failures;
    uint64_t buckets[DURATION_BUCKETS]; /* each has only those above the bound before */
    double seconds;
    /* Recent durations, whose counts are halved from time to time. */
    uint16_t recent[DURATION_BINS(RECENT_BITS)], recent_count;
    int64_t p99_ns; /* 0 until there are enough */
    int64_t paid_until_ns[KEEP_REASONS];
};

/* Set the first two in a zeroed one. */
struct keeper {
    struct recorder_config config;
    size_t max_endpoints; /* further ones are counted together */
    struct watched_endpoint *endpoints;
    struct hanging *hanging;
    int64_t paid_until_ns[KEEP_REASONS];
    uint64_t kept[KEEP_REASONS];
    uint64_t over_rate; /* failed, hanging or slow, and yet not kept */
};

bool keeper_take(struct keeper *keeper, const struct request_record *request, int64_t now_ns);
/* Forgets the endpoints that were last used before `ns`; with INT64_MAX, frees all. */
void keeper_forget(struct keeper *keeper, int64_t ns);
/* "failed", "hanging", "slow", "tail", "ordinary" */
const char *keep_reason_name(enum keep_reason reason);
