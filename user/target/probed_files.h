/* The inside of `struct probes`, for the two files that implement it. */
#pragma once

#include "target/probes.h"

/* An overlay may put the number of a layer above these bits. */
#define INODE_BITS 48

struct probe {
    struct place place;
    int fd; /* negative while it rests */
    int64_t dropped_ns;
};

struct probed_file {
    int fd;
    struct stat status;
    bool is_overlaid, is_barred;
    uint64_t mapped_inode;
    ARRAY(struct probe) probes;
};

static inline bool is_same_inode(uint64_t one, uint64_t other)
{
    return (one ^ other) << (64 - INODE_BITS) == 0;
}

/* probed_files.c. A file that is new is added, with no probe. */
struct probed_file *probes_file(struct probes *probes, int fd);

/* probes.c */
void probes_remove(struct probes *probes, struct probed_file *file);
