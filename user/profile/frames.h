/* Frames as people see them. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "profile/profile.h"

#define UNKNOWN_FRAME_NAME "[unknown]"

typedef ARRAY(uint32_t) frame_list;

/* Replaces the contents of `frames` with those of `stack`, root first. */
void profile_stack_frames(const struct profile *profile, uint32_t stack, frame_list *frames);

const struct profile_function *profile_frame_function(const struct profile *profile,
                                                      uint32_t frame);

/* Whether the stack ends in a FUNCTION_WAIT frame. */
bool profile_stack_waits(const struct profile *profile, uint32_t stack);

/*
 * Appends "hot", or with `lines` "hot (/app/a.php:13)": "hot (/app/a.php)" if the line is not
 * known, and still "hot" if there is no file.
 */
void profile_append_frame_name(struct buffer *out, const struct profile *profile, uint32_t frame,
                               bool lines);
