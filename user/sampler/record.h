/* The ring's bytes as typed records, whose sizes are checked. */
#pragma once

#include <stddef.h>

#include "base/array.h"
#include "bpf/variables/abi.h"

struct ring_record {
    enum record_type type; /* 0 if it is unknown, or too short for its type */
    size_t size;
    union {
        const void *bytes;
        const struct sample_record *sample;
        const struct thread_record *thread;
        const struct process_record *process;
        const struct curl_record *curl;
        const struct probe_record *probe;
        const struct outcome_record *outcome;
        const struct heap_record *heap;
    };
    const struct native_record *native; /* of a sample that came with one */
    const struct values_record *values; /* likewise */
    const struct variables_record *variables;
    int64_t tick_ns; /* what a tick is worth; its period_ns is that of one of several timers */
};

typedef void record_handler(void *context, const struct ring_record *record);

struct decoder {
    record_handler *on_record; /* NULL drops them */
    void *context;
    int64_t tick_ns;
    ARRAY(struct native_record *) natives; /* the last of each slot */
    ARRAY(struct values_record *) values;
    ARRAY(struct variables_record *) variables; /* the type is 0 once a sample has had it */
};

void decoder_take(struct decoder *decoder, const void *bytes, size_t size);
void decoder_free(struct decoder *decoder);
