/* The places that profiles go to, and what each expects in a request and means by its reply. */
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
    ATTEMPT_LIMITED,     /* perhaps for this service alone: let other services go first */
};

struct attempt {
    const struct destination *destination;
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

/* A destination's functions run on its own thread, and may block. */
struct destination {
    const char *name;
    bool takes_requests; /* and no profiles */
    bool is_otlp;        /* else its payload is pprof; either is gzipped */
    enum destination_split split;
    int64_t expiry_ns; /* the age at which an upload would be refused; 0 if none */
    void *(*open)(const struct destination *destination, const struct destination_config *config);
    enum attempt_result (*deliver)(void *state, struct attempt *attempt);
    void (*clean_up)(void *state,
                     const struct destination_config *config); /* now and then; may be NULL */
    void (*close)(void *state);

    /* Receivers, which are all but the folder. */
    bool is_receiver;
    const char *path;
    const char *headers[3]; /* ends with NULL */
    void (*write_body)(struct buffer *body, const struct upload *upload);
    bool (*is_transient)(long status);
    /* Reads the body of a 2xx, and leaves in its place only the warning in it. May be NULL. */
    enum attempt_result (*read_success)(struct buffer *reply);
};

extern const struct destination destinations[DESTINATION_KINDS];
