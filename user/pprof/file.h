/* Any producer's pprof, decoded and checked: each string index and each id in it is valid. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "pprof/pprof.pb-c.h"

/* A decoded profile takes several times its file's bytes, and a hostile one many more. */
#define PPROF_MEMORY_PER_BYTE 4

/* Finds a message's place in its list by its id. */
struct pprof_index {
    struct pprof_place *places;
    size_t count;
};

struct pprof_file {
    Pprof__Profile *message; /* fields that we do not know are kept */
    struct pprof_index mappings, locations, functions;
};

/* `content` is not compressed. Decoding may take PPROF_MEMORY_PER_BYTE times `max_size`. */
int pprof_file_decode(struct pprof_file *file, const struct buffer *content, size_t max_size,
                      struct error *error);
/* Appends the message as it now is. */
void pprof_file_encode(const struct pprof_file *file, struct buffer *gzipped);
void pprof_file_free(struct pprof_file *file);

#define PPROF_NO_PLACE SIZE_MAX
size_t pprof_place(const struct pprof_index *index, uint64_t id);
/* NULL for the id 0. */
Pprof__Mapping *pprof_mapping(const struct pprof_file *file, uint64_t id);
Pprof__Function *pprof_function(const struct pprof_file *file, uint64_t id);

/* Untrusted bytes, with a NUL after them. */
const char *pprof_string(const struct pprof_file *file, int64_t index);
int64_t pprof_add_string(struct pprof_file *file, const char *text);
