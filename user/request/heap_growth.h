/*
 * What raised one heap's peak, from looks at its size. Memory that is freed and taken again counts
 * once. When the peak rises, the oldest memory that is still held and was never counted is charged:
 * so a leak is, and not the passing block that tops it. What made the last peak is charged too, at
 * the end.
 */
#pragma once

#include "base/array.h"
#include "bpf/allocator.h"
#include "symbol/copy.h"
#include "symbol/sample.h"

#define IN_PLACE_FRAME "[in place]"
#define MAX_OPEN_RUNS 32
#define MAX_RISES 8192

struct heap_look {
    uint64_t size, peak; /* PHP's own */
    uint64_t wanted;     /* the pages that it is about to take; 0 if it is only being looked at */
    bool is_for_slots;   /* they will be filled by small blocks, little by little */
    const struct sample *sample; /* NULL unless its stack was walked, and is wanted */
    uint64_t stands_for;         /* the bytes of such looks that this stack stands for; else 0 */
};

struct grower {
    uint32_t stack, labels;
    double weight; /* 0: its stack is not known */
};

struct heap_claim {
    struct grower grower;
    uint64_t left;
};

/* The heap went from one size to the other, and has not fallen back. */
struct heap_rise {
    struct grower grower;
    uint64_t from, to;
    uint64_t highest; /* of the heap until then */
};

/* A zeroed one has had no look. */
struct heap_growth {
    struct sample last; /* with a stack; its `symbols` is NULL before the first */
    bool is_last_near;  /* it is of this request, and no later one was left out */
    bool has_begun;
    uint64_t size, peak;     /* at the last look */
    uint64_t highest;        /* since the first */
    uint64_t charged;        /* what lies below this size is counted, or was there at first */
    struct heap_claim block; /* pages of one block, which the next look shows taken or not */
    bool block_may_wait;
    ARRAY(struct heap_claim) runs; /* pages of slots, newest last */
    ARRAY(struct heap_rise) rises; /* between `charged` and `size`, lowest first */
    size_t first_rise;
    ARRAY(struct heap_claim) toppers; /* uncharged bytes of the last peak that have been freed */
    uint64_t forgotten;               /* rises past MAX_RISES; the owner may reset it */
};

/* `sample->ns` is a number of bytes. */
typedef void growth_taker(void *context, const struct sample *sample);

void heap_growth_look(struct heap_growth *growth, const struct heap_look *look, growth_taker *take,
                      void *context);
/* Charges what raised the peak last, though older memory was charged in its place. */
void heap_growth_end(struct heap_growth *growth, growth_taker *take, void *context);
void heap_growth_move(struct heap_growth *growth, struct symbols *into,
                      struct symbol_copier *copier);
void heap_growth_free(struct heap_growth *growth);
