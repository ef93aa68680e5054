/* Frames as people see them. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "symbol/sample.h"

#define UNKNOWN_FRAME_NAME "[unknown]"
#define JIT_FRAME_NAME "[jit]"
#define TRACE_START_FRAME_NAME "[jit trace start]"
#define SIDE_TRACE_FRAME_START "[jit side trace from line "

typedef ARRAY(uint32_t) frame_list;

const struct symbol_function *symbol_frame_function(const struct symbols *symbols, uint32_t frame);

/*
 * Formats have no place for a thread's state, so their stacks end in "[waiting]" or "[waiting for
 * cpu]". A running thread has no such name (NULL) or frame (0).
 */
const char *wait_frame_name(enum thread_state state);
uint32_t symbol_intern_wait_frame(struct symbols *symbols, enum thread_state state);
/* THREAD_RUNNING for any other name. */
enum thread_state wait_frame_state(const char *name);

/* The JIT's markers say how a function ran, so their self time is that function's. */
uint32_t symbol_stack_less_jit(const struct symbols *symbols, uint32_t stack);

/* Replaces the contents of `frames` with those of `stack`, root first. */
void symbol_stack_frames(const struct symbols *symbols, uint32_t stack, frame_list *frames);

/*
 * Appends "hot", or with `lines` "hot (/app/a.php:13)": "hot (/app/a.php)" if the line is not
 * known, and still "hot" if there is no file.
 */
void symbol_append_frame_name(struct buffer *out, const struct symbols *symbols, uint32_t frame,
                              bool lines);
/* A line for each frame, leaf first. A recursion is written once, with its count. */
void symbol_append_stack(struct buffer *out, const struct symbols *symbols, uint32_t stack,
                         const char *indent);
