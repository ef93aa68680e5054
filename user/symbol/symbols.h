/*
 * The store of all that samples name: strings, functions, frames, stacks and label sets. Equal ones
 * get one id, ids are dense, and id 0 of each table means "none". Every string is clean text.
 *
 * A store only grows, so a long run goes on in a new generation of it from time to time. An id has
 * a meaning only in its own generation, which lasts while any profile or sample refers to it.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum function_kind {
    FUNCTION_PHP,
    FUNCTION_INTERNAL, /* built into PHP or an extension */
    FUNCTION_NATIVE,
    FUNCTION_KERNEL, /* the name ends in "_[k]" */
    FUNCTION_MARKER, /* not a real frame; the name is in brackets */
    FUNCTION_WAIT,   /* a thread's state, as files and graphs show it; see frames.h */
};

struct symbol_function {
    uint32_t name, file; /* strings */
    uint32_t start_line;
    uint32_t kind; /* enum function_kind */
};

struct symbol_mapping {
    uint64_t start, limit, file_offset;
    uint32_t file, build_id; /* strings */
};

struct symbol_frame {
    uint32_t function;
    uint32_t line;    /* 0: not known */
    uint64_t address; /* native frames only */
    uint32_t mapping;
    uint32_t unused; /* zero; frames are compared as bytes */
};

/* A stack is its leaf frame on top of a shorter stack, whose id is always lower. */
struct symbol_stack {
    uint32_t caller, frame;
};

struct symbol_label {
    uint32_t key, value; /* strings */
};

struct symbols;

/* A new generation, with one reference. */
struct symbols *symbols_new(void);
struct symbols *symbols_retain(struct symbols *symbols);
void symbols_release(struct symbols *symbols);
/* Never 0, and never the same for two. A cache of ids keeps it beside them. */
uint32_t symbols_generation(const struct symbols *symbols);
/* About how much memory it takes. */
size_t symbols_bytes(const struct symbols *symbols);

/*
 * Ever-new names or stacks would grow a store, and its profile, without end. With a limit, the
 * forks of one exec may add until they have added as much as is still free, which leaves room for
 * others.
 */
void symbols_set_limit(struct symbols *symbols, size_t bytes);
bool symbols_has_room(const struct symbols *symbols, uint64_t lineage);
/* Counts memory outside the store, such as a profile's entries. */
void symbols_charge(struct symbols *symbols, uint64_t lineage, size_t bytes);
/*
 * What is interned between these two is charged to `lineage`. If that has no room, known things are
 * still found; from the first new one on every id is 0, and symbols_end_sample() returns false.
 */
void symbols_begin_sample(struct symbols *symbols, uint64_t lineage);
bool symbols_end_sample(struct symbols *symbols, uint64_t lineage);

/* Takes any bytes, and stores them as clean text. */
uint32_t symbol_intern_bytes(struct symbols *symbols, const char *bytes, size_t size);
uint32_t symbol_intern_text(struct symbols *symbols, const char *text);
uint32_t symbol_intern_function(struct symbols *symbols, struct symbol_function function);
uint32_t symbol_intern_mapping(struct symbols *symbols, struct symbol_mapping mapping);
uint32_t symbol_intern_frame(struct symbols *symbols, struct symbol_frame frame);
uint32_t symbol_intern_stack(struct symbols *symbols, uint32_t caller, uint32_t frame);
/* The frame of a name alone, such as a marker. */
uint32_t symbol_intern_named_frame(struct symbols *symbols, const char *name,
                                   enum function_kind kind);
/* The order of `labels` does not matter. One with no value is left out. */
uint32_t symbol_intern_labels(struct symbols *symbols, const struct symbol_label *labels,
                              size_t count);
uint32_t symbol_add_label(struct symbols *symbols, uint32_t labels, const char *key,
                          const char *value);

/* A string lives as long as its generation. Other pointers last until the next addition. */
const char *symbol_string(const struct symbols *symbols, uint32_t id);
const struct symbol_function *symbol_function(const struct symbols *symbols, uint32_t id);
const struct symbol_mapping *symbol_mapping(const struct symbols *symbols, uint32_t id);
const struct symbol_frame *symbol_frame(const struct symbols *symbols, uint32_t id);
const struct symbol_stack *symbol_stack(const struct symbols *symbols, uint32_t id);
const struct symbol_label *symbol_labels(const struct symbols *symbols, uint32_t id, size_t *count);
/* NULL if the set has no such key. */
const char *symbol_label_value(const struct symbols *symbols, uint32_t labels, const char *key);

/* One past the highest id of each table. */
struct symbol_sizes {
    uint32_t strings, functions, mappings, frames, stacks, label_sets;
};
struct symbol_sizes symbol_sizes(const struct symbols *symbols);
