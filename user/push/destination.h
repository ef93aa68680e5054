/* The table of places that profiles go to. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "push/upload.h"

enum destination_kind {
    DESTINATION_FOLDER,
    DESTINATION_PYROSCOPE,
    DESTINATION_PARCA,
    DESTINATION_OTLP,
    DESTINATION_KINDS
};

#define SETTING_SIZE 1024

/* Where to read a secret. At most one is set. */
struct secret_source {
    char file[SETTING_SIZE], variable[SETTING_SIZE];
};

/* It holds no pointer, so a copy can go to another thread. Text that is not set is empty. */
struct destination_config {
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

enum attempt_result {
    ATTEMPT_DELIVERED,
    ATTEMPT_REJECTED,    /* sending it again would not help */
    ATTEMPT_RETRY,       /* the destination is at fault */
    ATTEMPT_RETRY_LATER, /* the destination or this upload is: let the others go first */
};

struct attempt {
    const struct destination_config *config;
    const struct upload *upload;
    const _Atomic int64_t *give_up_ns; /* clock_now_ns(); another thread may bring it forward */
    /* Results. */
    struct error problem; /* never holds a secret; with ATTEMPT_DELIVERED it is a warning */
    int64_t retry_after_ns;
};

/* Which labels name an upload; the rest stay on its samples. */
enum destination_split {
    SPLIT_NONE,
    SPLIT_BY_SERVICE,
    SPLIT_BY_ENDPOINT
};

enum destination_encoding {
    ENCODING_PPROF,
    ENCODING_OTLP
};

struct http_protocol;

/* A destination's functions run on its own thread, and may block. */
struct destination {
    const char *name;
    enum destination_encoding encoding; /* either is gzipped */
    enum destination_split split;
    int64_t expiry_ns; /* the age at which an upload would be refused; 0 if none */
    const struct http_protocol *protocol;
    void *(*open)(const struct destination *destination, const struct destination_config *config);
    enum attempt_result (*deliver)(void *state, struct attempt *attempt);
    void (*clean_up)(void *state,
                     const struct destination_config *config); /* now and then; may be NULL */
    void (*close)(void *state);
};

const struct destination *destination_of(enum destination_kind kind);
