/* Reading stored profiles, whose format is told by their content. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "input/same_code.h"

#define INPUT_DEFAULT_MAX_MIB 512
#define INPUT_LARGEST_MAX_MIB 4095
#define INPUT_MAX_DEPTH 65536
#define INPUT_MAX_JSON_LINE (8 << 20)
/* A file may hold a frame for every so many bytes of its size limit. */
#define INPUT_BYTES_PER_FRAME 4

struct input_options {
    size_t max_size;                        /* of one file, once decompressed */
    int64_t since_epoch_ns, until_epoch_ns; /* 0: no bound */
    const char *value;                      /* the column of a pprof file; NULL: its main one */
    root_list roots;
    int64_t period_ns;   /* of files that give none; 0: not known */
    bool slices;         /* keep when each value came about, where the files say */
    bool whole_requests; /* of .requests files, leave out those that were seen only in part */
};

struct input {
    struct profile *profile;
    bool names_hold_lines; /* it came from folded files that were written with --lines */
};

/* Reads and decompresses a file; "-" is standard input. */
int input_load(const char *path, size_t max_size, struct buffer *content, struct error *error);
/* `content` is decompressed, and is changed. `name` is for messages. */
int input_parse(const char *name, struct buffer *content, const struct input_options *options,
                struct input *input, struct error *error);

/* Puts the file's name, if given, before an error about its content, and after it a limit's fix. */
int input_explain(const char *path, int result, struct error *error);
