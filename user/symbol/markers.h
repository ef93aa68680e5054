/* The marker beneath a call that a rule describes: "[sql SELECT ?]", or "[sql]" with no text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The text of the markers of one kind that are past the cap on distinct ones. */
#define OTHER_CALLS "(others)"

struct call_marker {
    const char *kind, *text; /* these point into the frame's name, and no NUL follows them */
    int kind_size, text_size;
};

/* Goes by the name alone, which is all that a folded file has. */
bool call_marker_parse(const char *frame_name, struct call_marker *marker);
/* A word of a-z, 0-9, _ and -, from a letter, that starts none of phpperf's other markers. */
bool call_kind_is_valid(const char *kind, size_t size);
