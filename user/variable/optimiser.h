/*
 * Opcache drops a store that nothing reads, and may put a constant in place of a read. The slot
 * then keeps an older value, or none. It is surely right only if the code, as it runs, can still
 * read it from here: a store that reaches a read is never dropped.
 */
#pragma once

#include <sys/types.h>

#include "php/layout.h"

/* Remembers what it has worked out. A zeroed one is empty. */
struct optimiser {
    struct verdict *verdicts;
    struct frame_code code; /* whose ops these are */
    unsigned char *ops;
};

/* Whether a local, of a frame with this code, may differ from what the source says. */
bool optimiser_may_differ(struct optimiser *optimiser, pid_t pid, const struct php_layout *layout,
                          const struct frame_code *code, const struct item *local);
/* Whether the op that a frame is running stores to this slot; true if that cannot be told. */
bool running_op_writes(pid_t pid, const struct php_layout *layout, const struct frame_code *code,
                       uint32_t slot);
void optimiser_free(struct optimiser *optimiser);

/* The same question, of these ops; `start` is the running one. */
bool ops_may_differ(const struct php_layout *layout, const unsigned char *ops, size_t count,
                    size_t start, const struct item *local);
