/* Frames as people see them. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "symbol/symbols.h"

#define UNKNOWN_FRAME_NAME "[unknown]"

typedef ARRAY(uint32_t) frame_list;

/* Replaces the contents of `frames` with those of `stack`, root first. */
void symbol_stack_frames(const struct symbols *symbols, uint32_t stack, frame_list *frames);

const struct symbol_function *symbol_frame_function(const struct symbols *symbols, uint32_t frame);

/* Whether the stack ends in a FUNCTION_WAIT frame. */
bool symbol_stack_waits(const struct symbols *symbols, uint32_t stack);

/*
 * Appends "hot", or with `lines` "hot (/app/a.php:13)": "hot (/app/a.php)" if the line is not
 * known, and still "hot" if there is no file.
 */
void symbol_append_frame_name(struct buffer *out, const struct symbols *symbols, uint32_t frame,
                              bool lines);
