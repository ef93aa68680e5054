/* Builds profiles from a line of text. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "profile/profile.h"

#define SKETCH_PERIOD_NS INT64_C(10000000)

/* "name", or "name@file@line". */
static inline uint32_t sketch_frame(struct profile *profile, char *text)
{
    const char *name = strsep(&text, "@"), *file = strsep(&text, "@");
    struct symbol_function function = {
        .name = symbol_intern_text(profile->symbols, name),
        .file = symbol_intern_text(profile->symbols, file),
        .kind = *name == '[' ? FUNCTION_MARKER : FUNCTION_PHP,
    };
    struct symbol_frame frame = {.function = symbol_intern_function(profile->symbols, function),
                                 .line = text ? strtoul(text, NULL, 10) : 0};
    return symbol_intern_frame(profile->symbols, frame);
}

/* Frames from the root, with "|" between them. */
static inline uint32_t sketch_stack(struct profile *profile, const char *frames)
{
    char *copy = xstrdup(frames);
    uint32_t stack = 0;
    for (char *rest = copy; rest;)
        stack =
            symbol_intern_stack(profile->symbols, stack, sketch_frame(profile, strsep(&rest, "|")));
    free(copy);
    return stack;
}

static inline uint32_t sketch_label(struct profile *profile, const char *key, const char *value)
{
    struct symbol_label label = {symbol_intern_text(profile->symbols, key),
                                 symbol_intern_text(profile->symbols, value)};
    return symbol_intern_labels(profile->symbols, &label, 1);
}

static inline void sketch_add(struct profile *profile, uint32_t stack, uint32_t labels,
                              int64_t value)
{
    profile_add(profile, (struct profile_entry){.stack = stack, .labels = labels, .value = value});
}

static inline void sketch_in(struct profile *profile, enum thread_state state, const char *frames,
                             int64_t count)
{
    profile_add_sample(profile, &(struct sample){.stack = sketch_stack(profile, frames),
                                                 .state = state,
                                                 .ns = count * SKETCH_PERIOD_NS});
}

static inline void sketch(struct profile *profile, const char *frames, int64_t count)
{
    sketch_in(profile, THREAD_RUNNING, frames, count);
}

/* cmocka's set-up and tear-down of a test whose state is an empty profile. */
static inline int sketch_begin(void **state)
{
    *state = profile_new(MODE_WALL, SKETCH_PERIOD_NS);
    return 0;
}

static inline int sketch_end(void **state)
{
    profile_free(*state);
    return 0;
}

#define SKETCH_TEST(test) cmocka_unit_test_setup_teardown(test, sketch_begin, sketch_end)
