/* Long texts in tables: cut on a terminal, and whole in a file or a pipe. */
#pragma once

#include <stdio.h>

/* What is left of a line after `used` columns, but enough to read. SIZE_MAX off a terminal. */
size_t fit_room(FILE *out, size_t used);
/* Counts characters. */
size_t fit_width(const char *text, size_t size);
/* Prints at most `columns` characters: the start of the text and "...", or "..." and its end. */
void fit_print_start(FILE *out, const char *text, size_t size, size_t columns);
void fit_print_end(FILE *out, const char *text, size_t size, size_t columns);
/* Ends a row with a frame's name. Only a call's marker is cut. */
void fit_print_name(FILE *out, const char *name, size_t used);
