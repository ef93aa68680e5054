#include "cmd/outputs.h"

#include <string.h>
#include <unistd.h>

#include "analysis/packages.h"
#include "base/alloc.h"
#include "base/array.h"
#include "base/log.h"
#include "base/text.h"
#include "cmd/options.h"
#include "symbol/labels.h"

enum {
    OPTION_LINES = 0x4f00,
    OPTION_BY,
    OPTION_EMBED_SOURCE
};

static const struct argp_option options[] = {
    {"output", 'o', "FILE", .doc = "Write to FILE, or with - to standard output; repeatable"},
    {"format", 'f', "FORMAT", .doc = "The format"},
    {"lines", OPTION_LINES, .doc = "Tell the lines of a function apart"},
    {"by", OPTION_BY, "LABEL,...",
     .doc = "Group stacks by package, endpoint, pid, thread, pool, script, container, pod, unit, "
            "php_version, or a variable such as 'App::$tenant'"},
    {"embed-source", OPTION_EMBED_SOURCE,
     .doc = "Put the PHP source, with time by line, in the HTML page"},
    {0},
};

static struct choices format_choices(const struct outputs *outputs, bool as_endings)
{
    struct choices choices = {0};
    size_t count;
    const struct output_format *formats = output_formats(&count);
    for (size_t i = 0; i < count; i++)
        add_choice(&choices, as_endings ? formats[i].endings[0] : formats[i].name);
    for (size_t i = 0; i < outputs->own_format_count; i++) {
        const struct output_format *own = &outputs->own_formats[i];
        if (!as_endings || own->endings[0])
            add_choice(&choices, as_endings ? own->endings[0] : own->name);
    }
    return choices;
}

static const struct output_format *format_by_name(const struct outputs *outputs, const char *name)
{
    for (size_t i = 0; i < outputs->own_format_count; i++)
        if (!strcmp(outputs->own_formats[i].name, name))
            return &outputs->own_formats[i];
    return output_format_by_name(name);
}

static const struct output_format *format_by_path(const struct outputs *outputs, const char *path)
{
    for (size_t i = 0; i < outputs->own_format_count; i++)
        if (output_format_fits_path(&outputs->own_formats[i], path))
            return &outputs->own_formats[i];
    return output_format_by_path(path);
}

static struct choices label_choices(void)
{
    struct choices choices = {0};
    for (enum label label = 0; label < LABEL_COUNT; label++)
        add_choice(&choices, label_key(label));
    add_choice(&choices, PACKAGE_KEY);
    return choices;
}

static void add_by_label(struct outputs *outputs, const char *key, struct argp_state *state)
{
    struct output_options *chosen = &outputs->options;
    if (output_is_by(chosen, key))
        return;
    bool plausible = (outputs->any_label || (outputs->reads_variables && label_is_variable(key))) &&
                     *key && text_is_clean(key, strlen(key));
    if (label_by_key(key) == LABEL_COUNT && strcmp(key, PACKAGE_KEY) != 0 && !plausible)
        argp_error(state,
                   "--by: '%s' is not a label; choose from %s, or put a variable in single quotes",
                   key, label_choices().text);
    else if (chosen->by_count == MAX_BY_LABELS)
        argp_error(state, "--by takes at most %d labels", MAX_BY_LABELS);
    else
        chosen->by[chosen->by_count++] = key;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct outputs *outputs = state->input;
    switch (key) {
    case 'o':
        if (outputs->count == MAX_OUTPUTS)
            argp_error(state, "a run writes at most %d outputs", MAX_OUTPUTS);
        outputs_add(outputs, argument);
        return 0;
    case 'f':
        outputs->format = format_by_name(outputs, argument);
        if (!outputs->format)
            argp_error(state, "'%s' is not a format; choose from %s", argument,
                       format_choices(outputs, false).text);
        return 0;
    case OPTION_LINES:
        outputs->options.lines = true;
        return 0;
    case OPTION_BY:
        while (argument)
            add_by_label(outputs, label_next_key(&argument, ','), state);
        return 0;
    case OPTION_EMBED_SOURCE:
        outputs->options.embed_source = true;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static char *name_formats(const struct outputs *outputs, bool only_comparing)
{
    struct choices choices = {0};
    size_t count;
    const struct output_format *formats = output_formats(&count);
    for (size_t i = 0; i < count; i++)
        if (formats[i].compares || !only_comparing)
            add_choice(&choices, formats[i].name);
    for (size_t i = 0; outputs && i < outputs->own_format_count; i++)
        add_choice(&choices, outputs->own_formats[i].name);
    struct buffer text = {0};
    const char *last = strrchr(choices.text, ',');
    buffer_printf(&text, "%.*s or%s (default: by FILE's ending)", (int)(last - choices.text),
                  choices.text, last + 1);
    return text.data;
}

static char *name_all_formats(int key, const char *text, void *input)
{
    return key == 'f' ? name_formats(input, false) : (char *)text;
}

static char *name_diff_formats(int key, const char *text, void *input)
{
    return key == 'f' ? name_formats(input, true) : (char *)text;
}

const struct argp outputs_argp = {
    .options = options, .parser = parse_option, .help_filter = name_all_formats};
const struct argp diff_outputs_argp = {
    .options = options, .parser = parse_option, .help_filter = name_diff_formats};

void outputs_add(struct outputs *outputs, const char *path)
{
    if (outputs->count < MAX_OUTPUTS)
        outputs->items[outputs->count++] = (struct output){.path = path};
}

static bool is_stdout(const char *path)
{
    return !strcmp(path, "-") || !strcmp(path, "/dev/stdout");
}

static const struct output_format *choose_format(const struct outputs *outputs, const char *path,
                                                 const char *fallback)
{
    const struct output_format *by_ending = format_by_path(outputs, path);
    /* With report's -f json, a.json is that and not speedscope's. */
    const char *dot = strrchr(path, '.');
    if (outputs->format &&
        (outputs->count == 1 || !by_ending || (dot && !strcmp(dot + 1, outputs->format->name))))
        return outputs->format;
    return is_stdout(path) && fallback ? format_by_name(outputs, fallback) : by_ending;
}

static int open_output(struct outputs *outputs, struct output *output, const char *fallback,
                       struct error *error)
{
    const char *path = output->path;
    for (const struct output *other = outputs->items; other < output; other++)
        if (!strcmp(other->path, path) || (is_stdout(other->path) && is_stdout(path)))
            return FAIL(error, EINVAL, "two outputs go to '%s'; give each its own file", path);
    output->format = choose_format(outputs, path, fallback);
    if (!output->format)
        return FAIL(error, EINVAL,
                    "cannot tell the format of '%s'; end its name in one of %s, or give -f FORMAT",
                    path, format_choices(outputs, true).text);
    int result = outfile_open(&output->file, path, error);
    if (result == 0 && output->format->binary && isatty(fileno(output->file.stream)))
        return FAIL(error, EINVAL,
                    "%s is a binary format, which a terminal cannot show; redirect it or give "
                    "-o FILE%s",
                    output->format->name, output->format->endings[0]);
    return result;
}

int outputs_open(struct outputs *outputs, const char *fallback, struct error *error)
{
    bool any_page = false;
    for (size_t i = 0; i < outputs->count; i++) {
        int result = open_output(outputs, &outputs->items[i], fallback, error);
        if (result < 0) {
            outputs_discard(outputs);
            return result;
        }
        any_page |= !strcmp(outputs->items[i].format->name, "html");
    }
    if (outputs->options.embed_source && !any_page)
        log_warning("--embed-source affects only HTML; add -o FILE.html");
    return 0;
}

bool outputs_need_lines(const struct outputs *outputs)
{
    bool needed = outputs->options.lines || outputs->options.embed_source;
    for (size_t i = 0; i < outputs->count; i++)
        needed |= outputs->items[i].format->carries_lines;
    /* Findings gain from lines. Beside a page, they would put "[jit]" in another format's stacks.
     */
    return needed || (outputs->count == 1 && !strcmp(outputs->items[0].format->name, "html"));
}

bool outputs_need_slices(const struct outputs *outputs)
{
    bool needed = false;
    for (size_t i = 0; i < outputs->count; i++)
        needed |= outputs->items[i].format->carries_slices;
    return needed;
}

unsigned outputs_labels(const struct outputs *outputs)
{
    unsigned labels = 0;
    for (size_t i = 0; i < outputs->options.by_count; i++)
        labels |= LABEL_BIT(label_by_key(outputs->options.by[i]));
    for (size_t i = 0; i < outputs->count; i++)
        labels |= outputs->items[i].format->labels;
    return labels & LABELS_ALL;
}

int outputs_write(struct outputs *outputs, const struct profile *profile, struct error *error)
{
    struct output_options chosen = outputs->options;
    struct profile *labelled = NULL, *labelled_before = NULL;
    if (outputs->count && output_is_by(&chosen, PACKAGE_KEY)) {
        profile = labelled = packages_label(profile);
        if (chosen.before)
            chosen.before = labelled_before = packages_label(chosen.before);
    }
    int first_failure = 0;
    for (size_t i = 0; i < outputs->count; i++) {
        struct error later;
        struct output *output = &outputs->items[i];
        output->format->write(output->file.stream, profile, &chosen);
        int result = outfile_commit(&output->file, first_failure ? &later : error);
        if (!first_failure)
            first_failure = result;
        else if (result < 0)
            log_error("%s", later.text);
    }
    profile_free(labelled);
    profile_free(labelled_before);
    return first_failure;
}

void outputs_discard(struct outputs *outputs)
{
    for (size_t i = 0; i < outputs->count; i++)
        outfile_discard(&outputs->items[i].file);
}
