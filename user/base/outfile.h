/* A file that appears whole or not at all. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/error.h"

struct outfile {
    FILE *stream;
    char *path;
    char *temporary; /* NULL for stdout, a device or a pipe, which are written in place */
    bool has_name;   /* `temporary` exists already */
    bool replaces;   /* a file with this owner */
    uid_t owner;
    gid_t group;
};

/* "-" is stdout. Open early: an unwritable path fails here, before any work is done. */
int outfile_open(struct outfile *file, const char *path, struct error *error);
/* Puts the file in place, and closes it whether or not that works. */
int outfile_commit(struct outfile *file, struct error *error);
/* Leaves what was at the path before. Harmless after a commit, or on a zeroed struct. */
void outfile_discard(struct outfile *file);
/* Open, write and commit. */
int outfile_write(const char *path, const void *bytes, size_t size, struct error *error);
/* Fails if what was printed did not get there. */
int outfile_flush_stdout(struct error *error);
