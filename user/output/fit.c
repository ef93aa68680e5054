#include "output/fit.h"

#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/array.h"
#include "symbol/markers.h"

#define USUAL_COLUMNS 80
#define LEAST_ROOM 18
#define CUT "..."

size_t fit_room(FILE *out, size_t used)
{
    struct winsize window;
    if (ioctl(fileno(out), TIOCGWINSZ, &window) < 0)
        return SIZE_MAX;
    size_t columns = window.ws_col ?: USUAL_COLUMNS;
    return MAX(columns, used + LEAST_ROOM) - used;
}

static bool starts_character(char byte)
{
    return (byte & 0xc0) != 0x80;
}

size_t fit_width(const char *text, size_t size)
{
    size_t width = 0;
    for (size_t i = 0; i < size; i++)
        width += starts_character(text[i]);
    return width;
}

/* The text has more characters than that. */
static size_t size_of_first(const char *text, size_t characters)
{
    size_t size = 0;
    while (!starts_character(text[size]) || characters--)
        size++;
    return size;
}

void fit_print_start(FILE *out, const char *text, size_t size, size_t columns)
{
    bool fits = fit_width(text, size) <= columns;
    fwrite(text, 1, fits ? size : size_of_first(text, columns - strlen(CUT)), out);
    fputs(fits ? "" : CUT, out);
}

void fit_print_end(FILE *out, const char *text, size_t size, size_t columns)
{
    size_t width = fit_width(text, size);
    size_t skipped = width > columns ? size_of_first(text, width - columns + strlen(CUT)) : 0;
    fputs(skipped ? CUT : "", out);
    fwrite(text + skipped, 1, size - skipped, out);
}

void fit_print_name(FILE *out, const char *name, size_t used)
{
    bool is_marker = call_marker_parse(name, &(struct call_marker){0});
    fit_print_start(out, name, strlen(name), is_marker ? fit_room(out, used) : SIZE_MAX);
    fputc('\n', out);
}
