/* The table of places that profiles go to. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "push/parcel.h"

enum sink_kind {
    SINK_FOLDER,
    SINK_PYROSCOPE,
    SINK_PARCA,
    SINK_OTLP,
    SINK_KINDS
};

#define SETTING_SIZE 1024

/* Where to read a secret. At most one is set. */
struct secret_source {
    char file[SETTING_SIZE], variable[SETTING_SIZE];
};

/* It holds no pointer, so a copy can go to another thread. Text that is not set is empty. */
struct sink_config {
    bool enabled;
    char address[SETTING_SIZE]; /* a URL, or a folder's path */
    int64_t queue_size;
    /* Receivers. */
    char user[SETTING_SIZE], tenant[SETTING_SIZE], ca_file[SETTING_SIZE], proxy[SETTING_SIZE];
    struct secret_source password, token;
    int64_t timeout_ns;
    /* The folder. */
    int64_t max_age_ns, max_size;
};

enum verdict {
    VERDICT_DELIVERED,
    VERDICT_REJECTED,    /* sending it again would not help */
    VERDICT_RETRY,       /* the sink is at fault */
    VERDICT_RETRY_LATER, /* the sink or this parcel is: let the others go first */
};

struct delivery {
    const struct sink_config *config;
    const struct parcel *parcel;
    const _Atomic int64_t *give_up_ns; /* clock_now_ns(); another thread may bring it forward */
    /* Results. */
    struct error problem; /* never holds a secret; with VERDICT_DELIVERED it is a warning */
    int64_t retry_after_ns;
};

/* Which labels name a parcel; the rest stay on its samples. */
enum sink_split {
    SPLIT_NONE,
    SPLIT_BY_SERVICE,
    SPLIT_BY_ENDPOINT
};

enum sink_encoding {
    ENCODING_PPROF,
    ENCODING_OTLP
};

struct http_protocol;

/* A sink's functions run on its own thread, and may block. */
struct sink {
    const char *name;
    enum sink_encoding encoding; /* either is gzipped */
    enum sink_split split;
    int64_t expiry_ns; /* the age at which a parcel would be refused; 0 if none */
    const struct http_protocol *protocol;
    void *(*open)(const struct sink *sink, const struct sink_config *config);
    enum verdict (*deliver)(void *state, struct delivery *delivery);
    void (*tend)(void *state, const struct sink_config *config); /* now and then; may be NULL */
    void (*close)(void *state);
};

const struct sink *sink_of(enum sink_kind kind);
