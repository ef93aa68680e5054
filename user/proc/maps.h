/* A process's memory mappings. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/array.h"
#include "base/buffer.h"

struct proc_mapping {
    uint64_t start, end, file_offset;
    dev_t device;
    uint64_t inode;
    bool writable, executable, shared, deleted;
    const char *path; /* as the kernel prints it, less " (deleted)"; "" if anonymous */
};

struct proc_maps {
    ARRAY(struct proc_mapping) mappings; /* in address order */
    struct buffer text;
};

/* Overwrites `maps`. Returns a negative errno, -ESRCH once the process has gone, and no maps. */
int proc_maps_read(pid_t pid, struct proc_maps *maps);
void proc_maps_free(struct proc_maps *maps);
const struct proc_mapping *proc_maps_find(const struct proc_maps *maps, uint64_t address);
/* Fills `mappings` from `text`, which it cuts into lines. Skips a line that is not a mapping. */
void proc_maps_parse(struct proc_maps *maps);
