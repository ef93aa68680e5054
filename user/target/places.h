/*
 * Where probes go for one process. A probe in the middle of an instruction would break every
 * program that maps the file, and a target's tables are untrusted. So a place must be where the
 * file itself says that a function starts, and the file must be PHP, an extension or libcurl.
 */
#pragma once

#include "php/runtime.h"
#include "proc/maps.h"
#include "rule/rules.h"
#include "sampler/sampler.h"

struct place {
    size_t file;
    uint64_t offset;
    enum probe_kind kind;
    const char *function; /* for messages; it lasts as long as the rules */
    bool sets_up_handles;
};

struct place_file {
    struct binfile *binary; /* NULL if no probe may go there */
    dev_t device;
    uint64_t inode; /* both as the process's maps have them */
    bool is_copied; /* into huge pages at each start, breakpoints and all: it may have no probe */
};

struct places {
    ARRAY(struct place_file) files;
    ARRAY(struct place) list;
    char *trouble;          /* why some function that the process has cannot be probed, or NULL */
    bool has_second_starts; /* php_request_startup() then hits two probes */
};

/* What to probe besides requests and calls. */
struct place_wishes {
    bool outcomes, limits, growth;
};

/* Equal for processes whose places are the same. */
uint64_t places_signature(const struct php_process *process, const struct proc_maps *maps,
                          uint64_t lineage);
/* `rules` may be NULL. Returns -EAGAIN while PHP starts, and -ESRCH once it has gone. */
int places_find(const struct php_process *process, const struct proc_maps *maps,
                const struct rules *rules, struct place_wishes wishes, struct places *places);
void places_free(struct places *places);
