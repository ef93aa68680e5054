/*
 * An aggregated profile. Strings, functions, frames, stacks and label sets are interned: equal
 * ones get one id, ids are dense, and id 0 of each table means "none". Every string is clean text.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum profile_mode {
    MODE_CPU,
    MODE_WALL,
    MODE_OFFCPU
};

enum function_kind {
    FUNCTION_PHP,
    FUNCTION_INTERNAL, /* built into PHP or an extension */
    FUNCTION_NATIVE,
    FUNCTION_KERNEL, /* the name ends in "_[k]" */
    FUNCTION_MARKER, /* not a real frame; the name is in brackets */
    FUNCTION_WAIT,   /* the marker that ends each stack of time spent off the CPU */
};

#define WAIT_BLOCKED_NAME "[waiting]"
#define WAIT_RUNNABLE_NAME "[waiting for cpu]"

struct profile_function {
    uint32_t name, file; /* strings */
    uint32_t start_line;
    uint32_t kind; /* enum function_kind */
};

struct profile_mapping {
    uint64_t start, limit, file_offset;
    uint32_t file, build_id; /* strings */
};

struct profile_frame {
    uint32_t function;
    uint32_t line;    /* 0: not known */
    uint64_t address; /* native frames only */
    uint32_t mapping;
    uint32_t unused; /* zero; frames are compared as bytes */
};

/* A stack is its leaf frame on top of a shorter stack, whose id is always lower. */
struct profile_stack {
    uint32_t caller, frame;
};

struct profile_label {
    uint32_t key, value; /* strings */
};

struct profile_entry {
    uint32_t stack, labels;
    int64_t ns; /* as a count this is ns / period_ns */
};

struct profile_info {
    enum profile_mode mode;
    int64_t period_ns; /* what one count is worth */
    bool counts_only;  /* read from a file that gives no period: show counts, not time */
    int64_t start_epoch_ns, duration_ns; /* 0: not known */
    uint32_t title;                      /* string: what was profiled */
};

struct profile;

struct profile *profile_new(enum profile_mode mode, int64_t period_ns);
void profile_free(struct profile *profile);
const struct profile_info *profile_info(const struct profile *profile);
struct profile_info *profile_edit_info(struct profile *profile);

/* Takes any bytes, and stores them as clean text. */
uint32_t profile_intern_bytes(struct profile *profile, const char *bytes, size_t size);
uint32_t profile_intern_text(struct profile *profile, const char *text);
uint32_t profile_intern_function(struct profile *profile, struct profile_function function);
uint32_t profile_intern_mapping(struct profile *profile, struct profile_mapping mapping);
uint32_t profile_intern_frame(struct profile *profile, struct profile_frame frame);
uint32_t profile_intern_stack(struct profile *profile, uint32_t caller, uint32_t frame);
/* The frame of a name alone, such as a marker. */
uint32_t profile_intern_named_frame(struct profile *profile, const char *name,
                                    enum function_kind kind);
/* The order of `labels` does not matter. One with no value is left out. */
uint32_t profile_intern_labels(struct profile *profile, const struct profile_label *labels,
                               size_t count);
/*
 * Adds time, if positive, to the entry of this stack and label set. The total stops at INT64_MAX,
 * so no sum of entries overflows.
 */
void profile_add(struct profile *profile, uint32_t stack, uint32_t labels, int64_t ns);

/* A string lives as long as the profile. Other pointers last until the profile next changes. */
const char *profile_string(const struct profile *profile, uint32_t id);
const struct profile_function *profile_function(const struct profile *profile, uint32_t id);
const struct profile_mapping *profile_mapping(const struct profile *profile, uint32_t id);
const struct profile_frame *profile_frame(const struct profile *profile, uint32_t id);
const struct profile_stack *profile_stack(const struct profile *profile, uint32_t id);
const struct profile_label *profile_labels(const struct profile *profile, uint32_t id,
                                           size_t *count);
/* NULL if the set has no such key. */
const char *profile_label_value(const struct profile *profile, uint32_t labels, const char *key);
const struct profile_entry *profile_entries(const struct profile *profile, size_t *count);
int64_t profile_total_ns(const struct profile *profile);

/* `ns` in periods, to the nearest. */
int64_t profile_count(const struct profile *profile, int64_t ns);
/*
 * The count of the next of a series of times; `*ns_so_far` starts at 0. What rounding leaves over
 * is carried on, so any run of the series is within one count of its time, however short each is.
 */
int64_t profile_next_count(const struct profile *profile, int64_t *ns_so_far, int64_t ns);

/* One past the highest id of each table. */
struct profile_sizes {
    uint32_t strings, functions, mappings, frames, stacks, label_sets;
};
struct profile_sizes profile_sizes(const struct profile *profile);
/* About how much memory it takes. */
size_t profile_bytes(const struct profile *profile);

/* "cpu", "wall", "offcpu" */
const char *profile_mode_name(enum profile_mode mode);
bool profile_mode_parse(const char *name, enum profile_mode *mode);
