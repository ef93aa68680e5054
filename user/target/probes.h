/* The uprobes of a run, by file. */
#pragma once

#include "target/places.h"

#define MAX_PROBES 16384

struct probed_file;

/* A zeroed one sets no probe. */
struct probes {
    struct sampler *sampler; /* NULL if none is wanted */
    struct place_wishes wishes;
    const char *loss; /* what a missing probe means, for warnings; NULL for none */
    bool has_seen_heap;
    ARRAY(struct probed_file *) files;
    size_t count, counting;        /* all, and those ever set on a call or the allocator */
    size_t resting, resting_setup; /* dropped for now; of those, the ones that set up handles */
    size_t left_by_sweep;
    int64_t last_gap_ns; /* calls up to then may have gone unseen */
    bool is_lacking;     /* some function cannot be probed at all */
    bool lacks_setup;
    bool has_second_starts; /* see struct places */
    bool has_lost_marks;    /* those of requests have left a file that is in use */
    ARRAY(char *) warnings; /* that were given */
};

/* Returns 1 if it is new, and 0 if it was there. `inode` is the file's as maps have it, or 0. */
int probes_add(struct probes *probes, int fd, uint64_t inode, const struct place *place,
               struct error *error);
void probes_note_lack(struct probes *probes, const char *why);
/* Returns whether any on a call, or on the allocator, was new. */
bool probes_add_places(struct probes *probes, const struct places *places);
/* Whether warnings have told why no heap's growth can be seen at all. */
bool probes_see_no_growth(const struct probes *probes);
#define NO_GROWTH_TO_SEE                                                                           \
    "no growth can be seen, as said above; 'phpperf oneshot --memory' needs no probe, and shows "  \
    "what can be had of PHP's usage"
/* Takes RECORD_TOO_FREQUENT. */
void probes_drop(struct probes *probes, const struct probe_record *record, int64_t now_ns);
/* Takes RECORD_HUGE_PAGES: removes that file's probes for good, and lets the process go on. */
void probes_take_huge_pages(struct probes *probes, const struct probe_record *record);
/* Sets again those that were dropped long enough ago. */
void probes_revive(struct probes *probes, int64_t now_ns);
/*
 * Removes the probes of files that were changed and, once files have piled up, of those that no PHP
 * maps. Returns whether it did either.
 */
bool probes_sweep(struct probes *probes);
/* Starts to remove them all. */
void probes_stop(struct probes *probes);
void probes_free(struct probes *probes);
