/* What a request's events add up to: its calls, and the functions that took the rest. */
#pragma once

#include "base/buffer.h"
#include "base/intern.h"
#include "request/record.h"

/* One shape of call, or one function, as reached from one line of the application. */
struct activity {
    uint32_t name, file; /* strings; the name of a call is its marker's */
    uint32_t line;
    bool is_call, is_query;
    /* In the request that was measured last. */
    uint32_t count;
    int64_t ns;      /* under the marker, or in the function itself */
    int64_t own_ns;  /* with nothing else going on within it, and not waiting for a CPU */
    uint64_t serial; /* of the last event that was added */
};

/* A zeroed one is ready. It remembers what it has found out about a generation's stacks. */
struct activities {
    const struct symbols *symbols;
    uint32_t generation;
    struct intern_table known; /* of struct activity */
    ARRAY(struct function_note) functions;
    ARRAY(struct stack_note) notes;
    ARRAY(uint32_t) met; /* the ids of the request's activities, in the order of their coming */
    uint64_t serial;
};

#define ACTIVITY(activities, id) INTERNED(struct activity, (activities)->known, id)

void activities_measure(struct activities *activities, const struct request_record *request);
/* The id of what goes on at the leaf of one of that request's stacks; 0 if it has no frame. */
uint32_t activities_at(struct activities *activities, uint32_t stack);
void activities_free(struct activities *activities);

/* "[sql SELECT ?] at /app/a.php:17" */
void activity_append(struct buffer *out, const struct symbols *symbols,
                     const struct activity *activity);
