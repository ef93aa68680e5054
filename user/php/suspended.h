/* The fibers and generators that wait to be resumed, which a thread's object store holds. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "php/runtime.h"
#include "proc/memory.h"

#define MAX_STORE_OBJECTS (1U << 24)
#define MAX_COROUTINES (1U << 20)

enum suspended_kind {
    SUSPENDED_FIBER,
    SUSPENDED_GENERATOR,
    UNSTARTED_GENERATOR,
};

struct php_coroutine {
    uint64_t address;
    bool is_fiber;
};

struct php_store {
    const struct php_process *process;
    uint64_t fiber_class, generator_class;
    ARRAY(struct php_coroutine) coroutines; /* but no generator that another delegates to */
    size_t unread;                          /* objects past the limit or the deadline */
};

struct php_frame {
    uint64_t address, func, opline;
    uint32_t call_info;
};

struct php_suspended {
    enum suspended_kind kind;
    uint32_t handle;                /* its spl_object_id() */
    ARRAY(struct php_frame) frames; /* leaf first */
    bool is_cut;                    /* at MAX_FRAMES */
    /* All that the frames were made from, and the bytes that were there. */
    ARRAY(struct proc_span) spans;
    struct buffer seen;
};

/*
 * `cache` is the thread's tsrm_ls_cache, under ZTS. Returns -ENOTSUP if the layout lacks a field,
 * or -EFAULT. Free the store in any case.
 */
int php_store_open(const struct php_process *process, uint64_t cache, int64_t deadline_ns,
                   struct php_store *store);
void php_store_free(struct php_store *store);

/*
 * Replaces what `stack` holds. Returns -ENOENT for one that runs, has ended or is a fiber not yet
 * started, and -EFAULT if its frames lead nowhere.
 */
int php_suspended_read(const struct php_store *store, const struct php_coroutine *coroutine,
                       struct php_suspended *stack);
/* For a thread that may have run: whether many more readings all find what the first did. */
bool php_suspended_holds_still(const struct php_store *store, const struct php_suspended *stack);
void php_suspended_free(struct php_suspended *stack);
