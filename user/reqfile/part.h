/* The chunks of one part as requests, for this module's own files. */
#pragma once

#include "base/error.h"
#include "reqfile/format.h"
#include "request/record.h"
#include "symbol/conditions.h"

/* A table: the id in the store of each of the file's rows. */
typedef ARRAY(uint32_t) row_ids;

struct part {
    struct reqfile_header header; /* its period is 0 until the first chunk */
    struct symbols *symbols;
    row_ids strings, functions, mappings, frames, stacks, label_sets;
    ARRAY(uint16_t) depths; /* by row of the stacks */
    size_t rows;
    bool has_conditions; /* the last chunk had these */
    struct conditions conditions;
    const char *flaw; /* the first that was met */
};

void part_begin(struct part *part);
/* Harmless on a zeroed one, and leaves it so. */
void part_end(struct part *part);
/* Returns 1 if the chunk held a request, whose events the caller frees; else 0 or an error. */
int part_read(struct part *part, const uint8_t *bytes, size_t size, struct request_record *request,
              struct error *error);
