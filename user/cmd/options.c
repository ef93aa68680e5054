#include "cmd/options.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "php/runtime.h"

enum {
    OPTION_DEBUGINFO = 0x4c00,
    OPTION_DEBUGINFOD,
    OPTION_OFFSETS,
};

/* In group 1, which is the sampling commands' "Target". */
static const struct argp_option layout_options[] = {
    {"offsets", OPTION_OFFSETS, "FILE",
     .doc = "Take PHP's layout from this output of 'phpperf offsets', for the builds that it fits; "
            "repeatable",
     .group = 1},
    {"debuginfo", OPTION_DEBUGINFO, "PATH", .doc = "Take PHP's layout from this debug file",
     .group = 1},
    {"debuginfod", OPTION_DEBUGINFOD, .doc = "Ask DEBUGINFOD_URLS for debug files"},
    {0},
};

static void add_offsets(struct argp_state *state, struct php_finder_options *finder,
                        const char *path)
{
    size_t count = 0;
    while (count < MAX_OFFSETS_FILES && finder->offsets[count])
        count++;
    if (count == MAX_OFFSETS_FILES)
        argp_error(state, "--offsets can be given at most %d times", MAX_OFFSETS_FILES);
    else
        finder->offsets[count] = path;
}

static error_t parse_layout_option(int key, char *text, struct argp_state *state)
{
    struct php_finder_options *finder = state->input;
    if (key == OPTION_DEBUGINFO)
        finder->debuginfo = text;
    else if (key == OPTION_DEBUGINFOD)
        finder->debuginfod = true;
    else if (key == OPTION_OFFSETS)
        add_offsets(state, finder, text);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

const struct argp layout_argp = {.options = layout_options, .parser = parse_layout_option};
const struct argp debuginfo_argp = {.options = layout_options + 1, .parser = parse_layout_option};

long parse_number(struct argp_state *state, const char *option, const char *text, long least,
                  long most)
{
    long number = least;
    if (!text_to_long(text, least, most, &number))
        argp_error(state, "%s takes a whole number from %ld to %ld, not '%s'", option, least, most,
                   text);
    return number;
}

int64_t parse_duration(struct argp_state *state, const char *option, const char *text,
                       int64_t least_ns)
{
    int64_t ns = 0;
    if (!duration_parse(text, &ns))
        argp_error(state, "%s takes a time such as " DURATION_EXAMPLES ", not '%s'", option, text);
    if (ns < least_ns)
        argp_error(state, "%s takes a time of at least %dms", option, (int)(least_ns / NS_PER_MS));
    return ns;
}

void add_choice(struct choices *choices, const char *name)
{
    size_t used = strlen(choices->text);
    snprintf(choices->text + used, sizeof(choices->text) - used, "%s%s", used ? ", " : "", name);
}
