#include "cmd/inputs.h"

#include <limits.h>
#include <string.h>
#include <time.h>

#include "analysis/packages.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "profile/trace_format.h"
#include "symbol/labels.h"

#define DEFAULT_ROWS 30
#define MAX_RATE 1000000
#define TEXT_OF(number) #number
#define VALUE_OF(macro) TEXT_OF(macro)

enum {
    OPTION_MAX_SIZE = 0x4900,
    OPTION_FUNCTION,
    OPTION_FILE,
    OPTION_ROOT,
    OPTION_EXCLUDE,
    OPTION_LABEL,
    OPTION_ENDPOINT,
    OPTION_VALUE,
    OPTION_SINCE,
    OPTION_UNTIL
};

static error_t parse_max_size(int key, char *argument, struct argp_state *state)
{
    size_t *max_size = state->input;
    if (key == ARGP_KEY_INIT)
        *max_size = (size_t)INPUT_DEFAULT_MAX_MIB << 20;
    else if (key == OPTION_MAX_SIZE)
        *max_size = parse_number(state, "--max-size", argument, 1, INPUT_LARGEST_MAX_MIB) << 20;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp_option max_size_options[] = {
    {"max-size", OPTION_MAX_SIZE, "MIB",
     .doc = "Refuse a file that is larger once decompressed (default " VALUE_OF(
         INPUT_DEFAULT_MAX_MIB) ")"},
    {0},
};

const struct argp max_size_argp = {.options = max_size_options, .parser = parse_max_size};

static const struct argp_option options[] = {
    {"function", OPTION_FUNCTION, "PATTERN",
     .doc = "Keep stacks that hold this function; in a PATTERN, * stands for anything"},
    {"file", OPTION_FILE, "PATTERN", .doc = "Keep stacks that hold any function of such a file"},
    {"exclude", OPTION_EXCLUDE, "PATTERN", .doc = "Drop stacks that hold this function"},
    {"label", OPTION_LABEL, "KEY=PATTERN", .doc = "Keep samples with this label, such as pool=www"},
    {"endpoint", OPTION_ENDPOINT, "PATTERN",
     .doc = "Keep samples of this endpoint, such as '/orders/*'"},
    {"since", OPTION_SINCE, "WHEN",
     .doc = "Keep what was recorded after WHEN: 1h (ago), 16:44, yesterday, '2026-03-01 14:05'"},
    {"until", OPTION_UNTIL, "WHEN", .doc = "Keep what was recorded before WHEN"},
    {"value", OPTION_VALUE, "NAME",
     .doc = "Read this column of a pprof file, such as alloc_space; or take a folded file's counts "
            "for bytes: grown or retained"},
    {"root", OPTION_ROOT, "DIR",
     .doc = "Take files for one if they are alike below such a folder: '/srv/app-*'; repeatable"},
    {"rate", 'F', "HZ", .doc = "The rate of folded and phpspy files, to show their counts as time"},
    {"rows", 'n', "N",
     .doc = "Print N rows of the table, or with 0 all (default " VALUE_OF(DEFAULT_ROWS) ")"},
    {0},
};

static void add_rule(struct argp_state *state, struct filter_rule rule)
{
    struct filter *filter = &((struct inputs *)state->input)->filter;
    if (filter->count == FILTER_MAX_RULES)
        argp_error(state, "a run takes at most %d filters", FILTER_MAX_RULES);
    else
        filter->rules[filter->count++] = rule;
}

/* "now", "today", "yesterday 16:44", or "16:44", which is the last such time. */
static bool parse_recent_day(const char *text, int64_t *ns)
{
    int64_t now_ns = *ns = clock_epoch_ns();
    if (!strcasecmp(text, "now"))
        return true;
    bool is_yesterday = !strncasecmp(text, "yesterday", strlen("yesterday"));
    bool is_named = is_yesterday || !strncasecmp(text, "today", strlen("today"));
    const char *rest = text + (is_named ? strlen(is_yesterday ? "yesterday" : "today") : 0);
    for (int ago = is_yesterday; *text && ago < 2; ago++) {
        struct tm day;
        localtime_r(&(time_t){now_ns / NS_PER_S}, &day);
        day.tm_mday -= ago;
        mktime(&day);
        char dated[96];
        size_t size = strftime(dated, sizeof(dated), is_named ? "%F" : "%F ", &day);
        snprintf(dated + size, sizeof(dated) - size, "%s", rest);
        if (trace_time_parse(dated, ns) && (is_named || *ns <= now_ns))
            return true;
    }
    return false;
}

int64_t parse_when(struct argp_state *state, const char *text)
{
    int64_t ns = 0;
    if (duration_parse(text, &ns))
        return clock_epoch_ns() - ns;
    if (!parse_recent_day(text, &ns) && !trace_time_parse(text, &ns))
        argp_error(state,
                   "'%s' is not a time; give how long ago (" DURATION_EXAMPLES
                   "), a time of day, yesterday, or a date such as '2026-03-01 14:05'",
                   text);
    return ns;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct inputs *inputs = state->input;
    struct input_options *chosen = &inputs->options;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &chosen->max_size;
        inputs->rows = DEFAULT_ROWS;
        return 0;
    case OPTION_FILE:
        add_rule(state, (struct filter_rule){.pattern = argument, .is_for_file = true});
        return 0;
    case OPTION_ROOT:
        if (*argument != '/')
            argp_error(state, "--root takes a whole path, as the profile has it, not '%s'",
                       argument);
        ARRAY_PUSH(chosen->roots, argument);
        return 0;
    case OPTION_FUNCTION:
    case OPTION_EXCLUDE:
        if (strchr(argument, '/') || strstr(argument, ".php"))
            log_warning("'%s' looks like a path, which only file-level code and closures have in "
                        "their names; --file keeps every function of a file",
                        argument);
        add_rule(state, (struct filter_rule){
                            .label = NULL, .pattern = argument, .excludes = key == OPTION_EXCLUDE});
        return 0;
    case OPTION_LABEL: {
        const char *label = label_next_key(&argument, '=');
        if (!argument || !*label)
            argp_error(state, "--label takes KEY=PATTERN, such as pool=www");
        add_rule(state, (struct filter_rule){.label = label, .pattern = argument});
        return 0;
    }
    case OPTION_ENDPOINT:
        add_rule(state,
                 (struct filter_rule){.label = label_key(LABEL_ENDPOINT), .pattern = argument});
        return 0;
    case OPTION_VALUE:
        chosen->value = argument;
        return 0;
    case OPTION_SINCE:
        chosen->since_epoch_ns = parse_when(state, argument);
        return 0;
    case OPTION_UNTIL:
        chosen->until_epoch_ns = parse_when(state, argument);
        return 0;
    case 'F':
        chosen->period_ns = NS_PER_S / parse_number(state, "-F", argument, 1, MAX_RATE);
        return 0;
    case 'n':
        inputs->rows = parse_number(state, "--rows", argument, 0, INT_MAX);
        inputs->rows = inputs->rows ? inputs->rows : SIZE_MAX;
        inputs->has_rows = true;
        return 0;
    case ARGP_KEY_END:
        if (chosen->until_epoch_ns && chosen->until_epoch_ns <= chosen->since_epoch_ns)
            argp_error(state, "--until must be later than --since");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_child children[] = {{.argp = &max_size_argp}, {0}};

const struct argp inputs_argp = {.options = options, .parser = parse_option, .children = children};

static bool filters_by_package(const struct inputs *inputs)
{
    for (size_t i = 0; i < inputs->filter.count; i++)
        if (inputs->filter.rules[i].label && !strcmp(inputs->filter.rules[i].label, PACKAGE_KEY))
            return true;
    return false;
}

void inputs_filter(const struct inputs *inputs, struct profile **profile)
{
    if (!inputs->filter.count)
        return;
    struct profile *labelled = filters_by_package(inputs) ? packages_label(*profile) : NULL;
    struct profile *kept = filter_apply(&inputs->filter, labelled ?: *profile);
    profile_free(labelled);
    profile_free(*profile);
    *profile = kept;
}

static bool has_files(const struct profile *profile)
{
    bool any = false;
    for (uint32_t id = 1; id < symbol_sizes(profile->symbols).functions; id++)
        any |= symbol_function(profile->symbols, id)->file != 0;
    return any;
}

static void collect_keys(struct intern_table *keys, const struct profile *profile)
{
    for (uint32_t id = 1; id < symbol_sizes(profile->symbols).label_sets; id++) {
        size_t count;
        const struct symbol_label *labels = symbol_labels(profile->symbols, id, &count);
        for (size_t i = 0; i < count; i++) {
            const char *key = symbol_string(profile->symbols, labels[i].key);
            intern_blob(keys, key, strlen(key));
        }
    }
}

struct choices inputs_label_choices(const struct profile *one, const struct profile *other)
{
    struct intern_table keys = intern_table_of_blobs();
    collect_keys(&keys, one);
    collect_keys(&keys, other);
    struct choices known = {.text = ""};
    for (uint32_t id = 1; id < keys.count; id++)
        add_choice(&known, INTERNED(struct blob, keys, id)->bytes);
    intern_table_free(&keys);
    return known;
}

bool inputs_have_label(const struct profile *profile, const char *key)
{
    for (uint32_t id = 1; id < symbol_sizes(profile->symbols).label_sets; id++)
        if (symbol_label_value(profile->symbols, id, key))
            return true;
    return false;
}

/* A folded file has its labels as frames, which --label matches. */
static bool has_package_frames(const struct symbols *symbols)
{
    for (uint32_t id = 1; id < symbol_sizes(symbols).functions; id++)
        if (text_starts_with(symbol_string(symbols, symbol_function(symbols, id)->name),
                             "[" PACKAGE_KEY " "))
            return true;
    return false;
}

static int check_packages(const struct inputs *inputs, const struct output_options *chosen,
                          const struct profile *profile, struct error *error)
{
    bool groups = output_is_by(chosen, PACKAGE_KEY);
    bool filters = filters_by_package(inputs) && !has_package_frames(profile->symbols);
    if ((groups || filters) && !packages_can_be_told(profile->symbols) &&
        !packages_are_foreign(profile))
        return FAIL(error, ENODATA, "%s " PACKAGE_KEY " " INPUTS_NEEDS_FILES,
                    groups ? "--by" : "--label");
    return 0;
}

int inputs_check(const struct inputs *inputs, const struct output_options *chosen,
                 const struct profile *one, const struct profile *other, struct error *error)
{
    for (size_t i = 0; i < inputs->filter.count; i++)
        if (inputs->filter.rules[i].is_for_file && !(has_files(one) && has_files(other)))
            return FAIL(error, ENODATA, "--file " INPUTS_NEEDS_FILES);
    if (check_packages(inputs, chosen, one, error) < 0 ||
        (other != one && check_packages(inputs, chosen, other, error) < 0))
        return -ENODATA;
    for (const char *const *key = chosen->by; key < chosen->by + chosen->by_count; key++) {
        if (!strcmp(*key, PACKAGE_KEY) || inputs_have_label(one, *key) ||
            inputs_have_label(other, *key))
            continue;
        struct choices known = inputs_label_choices(one, other);
        error_set(error, "--by: no sample has the label '%s'; the profile has %s", *key,
                  *known.text ? known.text : "none");
        if (label_by_key(*key) == LABEL_COUNT)
            return -EINVAL;
        log_warning("%s", error->text);
    }
    return 0;
}
