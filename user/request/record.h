/* All that is known of one request, as it is listed, kept in a file and drawn. */
#pragma once

#include "base/array.h"
#include "symbol/sample.h"

#define TRACE_ID_DIGITS 32
#define SPAN_ID_DIGITS 16
#define MAX_REQUEST_ID_BYTES 128
/* The events that one request keeps. */
#define MAX_REQUEST_EVENTS 20000

enum request_failure {
    FAILURE_NONE,
    FAILURE_EXCEPTION, /* an uncaught one */
    FAILURE_MEMORY_LIMIT,
    FAILURE_TIME_LIMIT,
    FAILURE_FATAL,  /* any other fatal error */
    FAILURE_KILLED, /* its worker ended in the middle of it; see `signal` */
};

/* A sample of a request: a tick, a wait, or the start of a counted call. */
struct request_event {
    int64_t end_ns; /* from the request's start */
    int64_t ns;     /* before that: a period, the wait's length, or 0 for a call */
    uint32_t stack;
    uint8_t state; /* enum thread_state */
    bool is_call;
    uint8_t thinning; /* a wait of `ns` stands for 1 << thinning like it */
};

/* Its strings and stacks are ids in `symbols`, and 0 where there is none. */
struct request_record {
    struct symbols *symbols;
    uint32_t endpoint; /* "GET /orders/{id}", or "[other endpoints]" past the cap */
    uint32_t labels;   /* pool, script, container and so on; not the endpoint, pid or thread */
    /* Its own name, if it is past the cap. Only as a session hands it over, and for that call. */
    const char *uncapped_endpoint;
    pid_t pid, tid;
    int64_t start_epoch_ns; /* with pid and tid, this tells it from every other request */
    int64_t duration_ns;    /* the worker's */
    int64_t client_ns;      /* until fastcgi_finish_request(); 0 if that was not called */
    int64_t cpu_ns, blocked_ns, runnable_ns; /* exact, and they add up to the duration */
    int status;                              /* 0: not known */
    uint64_t peak_bytes;                     /* 0: not known */
    enum request_failure failure;
    uint32_t failure_class, failure_file, failure_line;
    uint32_t last_stack; /* where it failed, or where it is while it goes on */
    int signal;          /* that ended its worker; 0 for an exit */
    char trace_id[TRACE_ID_DIGITS + 1], span_id[SPAN_ID_DIGITS + 1]; /* from traceparent, or "" */
    char request_id[MAX_REQUEST_ID_BYTES + 1];                       /* clean text, or "" */
    bool is_unfinished;   /* it still went on: a later record of it replaces this one */
    bool is_approximate;  /* no probe saw its edges, so all is from its samples */
    bool are_calls_exact; /* every call of a counted kind is among its events */
    uint32_t dropped_events;
    ARRAY(struct request_event) events; /* by end_ns */
};

/* Takes each request that ends, and from time to time one that hangs. It lasts for the call. */
struct request_sink {
    void (*take)(void *context, const struct request_record *request);
    void *context;
};
