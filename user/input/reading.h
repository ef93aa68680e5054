/* What the reader of each format works with. */
#pragma once

#include "input/input.h"
#include "symbol/frames.h"

/* A count in a file that has no period is kept as this many "ns", so that it may be a fraction. */
#define COUNTS_ONLY_PERIOD 1000

/* So much of a sample came about in this time. */
struct timed_part {
    int64_t value, calls;
    int64_t start_epoch_ns, end_epoch_ns;
};

struct reading {
    const char *name;
    const struct input_options *options;
    struct error *error;
    struct profile *profile;
    bool names_hold_lines;

    struct buffer *content;
    size_t offset;      /* of the next line */
    size_t line_number; /* of the last line taken; 0 in a binary format */
    char *unread;       /* that line, if it was put back */
    bool line_is_cut;   /* no line end follows it */

    frame_list frames; /* of the sample that is being read */
    ARRAY(struct symbol_label) labels;
    int64_t calls;
    ARRAY(struct timed_part) parts; /* they add up to the sample, if the profile has slices */
    bool calls_await_statement;     /* a trace has yet to say how far its counts hold */
    size_t frames_so_far;
    ARRAY(uint32_t) last_stacks; /* by depth */
};

int read_folded(struct reading *reading);
int read_phpspy(struct reading *reading);
int read_pprof(struct reading *reading);
int read_requests(struct reading *reading);
int read_trace_text(struct reading *reading);
int read_trace_json(struct reading *reading);

bool is_phpspy_frame(const char *line);

/* The next line that is not blank, without the space around it. NULL at the end. */
char *reading_next_line(struct reading *reading);
/* The same, but passing over comments. */
char *reading_next_content(struct reading *reading);
/* Fails with a message that quotes the start of `line`. */
int reading_reject(struct reading *reading, const char *line, const char *reason);

/* The kind that a name shows by itself, else `otherwise`. */
enum function_kind kind_of_name(const char *name, enum function_kind otherwise);
uint32_t reading_frame(struct reading *reading, const char *name, const char *file, uint32_t line,
                       enum function_kind kind);
/* Of "hot (/app/a.php:13)" or "hot"; the second is of the kind `bare`. Changes `text`. */
uint32_t reading_displayed_frame(struct reading *reading, char *text, enum function_kind bare);

int reading_push_frame(struct reading *reading, uint32_t frame);
void reading_push_label(struct reading *reading, const char *key, const char *value);

enum frame_order {
    ROOT_FIRST,
    LEAF_FIRST
};
/* Adds the frames, labels and calls that were given since the last sample. */
int reading_add_sample(struct reading *reading, enum frame_order order, int64_t ns);
void reading_forget_sample(struct reading *reading);

bool reading_has_window(const struct reading *reading);
/* Whether this span of time touches the one that was asked for. */
bool reading_wants(const struct reading *reading, int64_t start_epoch_ns, int64_t end_epoch_ns);
