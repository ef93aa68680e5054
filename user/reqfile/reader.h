/* Reading .requests files, a request at a time and in bounded memory. */
#pragma once

#include "base/error.h"
#include "reqfile/format.h"
#include "request/record.h"
#include "symbol/conditions.h"

/* A file that is damaged in more places is refused. */
#define REQFILE_MAX_DAMAGES 100

/* Set `sink`, and perhaps `max_bytes`, in a zeroed one. It may serve for several files. */
struct reqfile_reader {
    struct request_sink sink; /* gets unfinished records too; see request/latest.h */
    /* May be NULL. It gets the context of `sink`. */
    void (*take_conditions)(void *context, const struct conditions *conditions);
    size_t max_bytes;             /* of one file, once decompressed; 0: no limit */
    bool should_stop;             /* the sink may set it */
    struct reqfile_header header; /* of the request that the sink has, or had last */
    bool has_selection;           /* some part was one */
    uint64_t damages;             /* places that were passed over, a cut end among them */
};

bool reqfile_detect(const void *bytes, size_t size);
/* An error does not name the file. */
int reqfile_read_bytes(struct reqfile_reader *reader, const char *name, const void *bytes,
                       size_t size, struct error *error);
/* A file, which may be gzipped; "-" for standard input; or the .requests files of a folder. */
int reqfile_read_path(struct reqfile_reader *reader, const char *path, struct error *error);
