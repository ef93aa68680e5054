/* The kinds of time that findings are about, as stacks show them, by group of processes. */
#pragma once

#include "base/hash.h"
#include "profile/profile.h"

/* Further groups count as the one without a name. */
#define MAX_COST_GROUPS 4096

/* A stack is in at most one kind of work, from COST_COMPILING to COST_CONNECTING. */
enum cost {
    COST_ALL,
    COST_COMPILING,   /* of files: opcache does not keep what eval compiles */
    COST_LOADING,     /* the own time of lines that compiled a file: opening, reading, freeing */
    COST_AUTOLOADING, /* less those two */
    COST_COLLECTING,
    COST_SESSION, /* blocked */
    COST_DNS,
    COST_CONNECTING,
    COST_RUNNING,
    COST_RUNNABLE,
    COST_XDEBUG,    /* only C frames show it */
    COST_SEARCHING, /* the part of autoloading that asks whether files exist */
    COST_CHECKING,  /* stat() by the engine, as for an include; only C frames show it */
    COSTS
};

struct cost_group {
    UT_hash_handle hh;
    struct group_name name;
    int64_t ns[COSTS];
    bool has_requests; /* its labels show that it serves some */
};

/* Where most of one kind of time is. */
struct cost_site {
    char *function, *place; /* the place is the application's, and may be "" */
    int64_t ns;
};

/* A zeroed one is empty. */
struct costs {
    struct cost_group *groups;
    int64_t ns[COSTS];
    struct cost_site sites[COSTS]; /* of COST_AUTOLOADING to COST_CONNECTING */
};

/* Takes time that follows the size of the profile's store, not the depth of its stacks. */
void costs_add(struct costs *costs, const struct profile *profile);
void costs_free(struct costs *costs);
/* "/app/a.php:17", or the function's name if it has no file; nothing for frame 0. */
void costs_append_place(struct buffer *out, const struct symbols *symbols, uint32_t frame);
