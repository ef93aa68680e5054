/* The full screen, which is given back however the program ends. */
#pragma once

#include <stdbool.h>

/* Styles combine with `|`; at most one is a colour. */
enum style {
    STYLE_PLAIN,
    STYLE_RUNNING,
    STYLE_WAITING,
    STYLE_ACCENT,
    STYLE_NATIVE,
    STYLE_ALERT,
    STYLE_COLOURS = 7,
    STYLE_BOLD = 8,
    STYLE_DIM = 16,
    STYLE_REVERSE = 32,
};

/* False unless standard input and output are a terminal that can place its cursor. */
bool terminal_open(void);
void terminal_close(void);
void terminal_follow_size(void);
bool terminal_has_hung_up(void);

/* In cells. */
int terminal_text_width(const char *text);
/*
 * Writes at the cursor, in at most `width` cells and never past the line's end. What does not fit
 * is cut from the start, as names and paths end in what tells them apart. A character that this
 * locale cannot print becomes '?'.
 */
void terminal_put_tail(const char *text, int width, unsigned style);
/* The same, but cut at the line's end. */
void terminal_put(const char *text, unsigned style);
/* Fills the line with spaces up to that column. */
void terminal_pad(int column, unsigned style);
/* Cells left on the cursor's line. */
int terminal_room(void);
/* `unicode` where the locale is UTF-8. */
const char *terminal_glyph(const char *unicode, const char *ascii);
