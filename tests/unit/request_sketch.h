/* Builds the records of requests. Times are in milliseconds. */
#pragma once

#include "base/clock.h"
#include "profile_sketch.h"
#include "request/record.h"
#include "symbol/frames.h"

#define SKETCH_EPOCH_NS (1772373909 * NS_PER_S) /* 2026-03-01T14:05:09Z */
#define MS(count) ((int64_t)((count)*NS_PER_MS))

/* As sketch_stack(). A name in brackets is a marker, and any other with no file is internal. */
static inline uint32_t request_stack(struct symbols *symbols, const char *frames)
{
    char *copy = xstrdup(frames);
    uint32_t stack = 0;
    for (char *rest = copy; rest;) {
        char *text = strsep(&rest, "|");
        uint32_t frame =
            strchr(text, '@')
                ? sketch_frame(&(struct profile){.symbols = symbols}, text)
                : symbol_intern_named_frame(symbols, text,
                                            *text == '[' ? FUNCTION_MARKER : FUNCTION_INTERNAL);
        stack = symbol_intern_stack(symbols, stack, frame);
    }
    free(copy);
    return stack;
}

/* It was on the CPU throughout. Each is told from the others by its start. */
static inline struct request_record sketch_request(struct symbols *symbols, const char *endpoint,
                                                   double ms)
{
    static int64_t made;
    return (struct request_record){.symbols = symbols,
                                   .endpoint = symbol_intern_text(symbols, endpoint),
                                   .pid = 41,
                                   .tid = 41,
                                   .start_epoch_ns = SKETCH_EPOCH_NS + made++,
                                   .duration_ns = MS(ms),
                                   .cpu_ns = MS(ms),
                                   .status = 200,
                                   .are_calls_exact = true};
}

/* It follows the event before. */
static inline struct request_event *
sketch_event(struct request_record *request, enum thread_state state, const char *frames, double ms)
{
    size_t count = request->events.count;
    int64_t start_ns = count ? request->events.items[count - 1].end_ns : 0;
    ARRAY_PUSH(request->events,
               (struct request_event){.end_ns = start_ns + MS(ms),
                                      .ns = MS(ms),
                                      .stack = request_stack(request->symbols, frames),
                                      .state = state});
    return &request->events.items[count];
}

/* Counted calls that each wait this long. */
static inline void sketch_calls(struct request_record *request, int count, const char *frames,
                                double ms)
{
    for (int i = 0; i < count; i++) {
        sketch_event(request, THREAD_RUNNING, frames, 0)->is_call = true;
        sketch_event(request, THREAD_BLOCKED, frames, ms);
    }
}

/* cmocka's set-up and tear-down of a test whose state is a store of symbols. */
static inline int symbols_begin(void **state)
{
    *state = symbols_new();
    return 0;
}

static inline int symbols_end(void **state)
{
    symbols_release(*state);
    return 0;
}

#define REQUEST_TEST(test) cmocka_unit_test_setup_teardown(test, symbols_begin, symbols_end)
