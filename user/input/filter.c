#include "input/filter.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "symbol/frames.h"
#include "symbol/labels.h"

typedef uint32_t rule_set;
_Static_assert(FILTER_MAX_RULES <= 32, "a rule_set has a bit for each rule");

struct matches {
    const struct filter *filter;
    rule_set *of_stack, *of_labels, of_state[THREAD_STATES];
    rule_set alternatives[FILTER_MAX_RULES]; /* each rule, and those that can stand for it */
    rule_set about_requests;
};

bool filter_matches(const char *pattern, const char *text)
{
    size_t size = strcspn(pattern, "*");
    if (!pattern[size])
        return !strcmp(pattern, text);
    if (strncmp(pattern, text, size) != 0)
        return false;
    for (;;) {
        text += size;
        pattern += size + 1;
        size = strcspn(pattern, "*");
        if (!pattern[size])
            return text_ends_with(text, pattern);
        text = memmem(text, strlen(text), pattern, size);
        if (!text)
            return false;
    }
}

static bool value_matches(const struct filter_rule *rule, const char *value)
{
    /* An endpoint is "GET /orders/{id}", and a pattern may leave out the method. */
    const char *path = label_by_key(rule->label) == LABEL_ENDPOINT ? strchr(value, ' ') : NULL;
    return filter_matches(rule->pattern, value) ||
           (path && filter_matches(rule->pattern, path + 1));
}

/* A folded file has its labels as frames: "[pid 42]". */
static bool name_matches(const struct filter_rule *rule, const char *name)
{
    if (!rule->label)
        return filter_matches(rule->pattern, name);
    size_t key_size = strlen(rule->label);
    if (name[0] != '[' || !text_starts_with(name + 1, rule->label) || name[1 + key_size] != ' ' ||
        !text_ends_with(name, "]"))
        return false;
    const char *start = name + key_size + 2;
    char *value = xmemdup(start, strlen(start) - 1);
    bool matches = value_matches(rule, value);
    free(value);
    return matches;
}

static rule_set match_function(const struct filter *filter, const char *name, const char *file)
{
    rule_set matched = 0;
    for (size_t i = 0; name && i < filter->count; i++)
        matched |= (rule_set)(filter->rules[i].is_for_file
                                  ? *file && filter_matches(filter->rules[i].pattern, file)
                                  : name_matches(&filter->rules[i], name))
                   << i;
    return matched;
}

static rule_set *match_stacks(const struct filter *filter, const struct profile *profile)
{
    struct symbol_sizes sizes = symbol_sizes(profile->symbols);
    rule_set *of_function = xcalloc(sizes.functions, sizeof(rule_set));
    for (uint32_t id = 1; id < sizes.functions; id++) {
        const struct symbol_function *function = symbol_function(profile->symbols, id);
        of_function[id] = match_function(filter, symbol_string(profile->symbols, function->name),
                                         symbol_string(profile->symbols, function->file));
    }
    rule_set *of_stack = xcalloc(sizes.stacks, sizeof(rule_set));
    for (uint32_t id = 1; id < sizes.stacks; id++) {
        const struct symbol_stack *stack = symbol_stack(profile->symbols, id);
        of_stack[id] = of_stack[stack->caller] |
                       of_function[symbol_frame(profile->symbols, stack->frame)->function];
    }
    free(of_function);
    return of_stack;
}

static rule_set *match_labels(const struct filter *filter, const struct profile *profile)
{
    uint32_t count = symbol_sizes(profile->symbols).label_sets;
    rule_set *of_labels = xcalloc(count, sizeof(rule_set));
    for (uint32_t id = 1; id < count; id++) {
        for (size_t i = 0; i < filter->count; i++) {
            const struct filter_rule *rule = &filter->rules[i];
            const char *value =
                rule->label ? symbol_label_value(profile->symbols, id, rule->label) : NULL;
            of_labels[id] |= (rule_set)(value && value_matches(rule, value)) << i;
        }
    }
    return of_labels;
}

static bool are_alternatives(const struct filter_rule *a, const struct filter_rule *b)
{
    return !a->excludes && !b->excludes && a->is_for_file == b->is_for_file &&
           (a->label && b->label ? !strcmp(a->label, b->label) : a->label == b->label);
}

static bool keeps(const struct profile *profile, const struct profile_entry *entry, void *context)
{
    (void)profile;
    const struct matches *matches = context;
    rule_set matched = matches->of_stack[entry->stack] | matches->of_labels[entry->labels] |
                       matches->of_state[entry->state];
    for (size_t i = 0; i < matches->filter->count; i++)
        if (((matched & matches->alternatives[i]) != 0) == matches->filter->rules[i].excludes)
            return false;
    return true;
}

/* A request has labels, and no one stack: a filter on functions leaves it counted. */
static bool keeps_requests(uint32_t labels, void *context)
{
    const struct matches *matches = context;
    for (size_t i = 0; i < matches->filter->count; i++)
        if ((matches->about_requests >> i & 1) &&
            !(matches->of_labels[labels] & matches->alternatives[i]))
            return false;
    return true;
}

/* Others, such as "package", tell the parts of one request apart. */
static bool is_label_of_requests(const char *key)
{
    return key && (label_by_key(key) != LABEL_COUNT || !strcmp(key, STATUS_KEY));
}

struct profile *filter_apply(const struct filter *filter, const struct profile *profile)
{
    struct matches matches = {.filter = filter,
                              .of_stack = match_stacks(filter, profile),
                              .of_labels = match_labels(filter, profile)};
    for (enum thread_state state = 0; state < THREAD_STATES; state++)
        matches.of_state[state] = match_function(filter, wait_frame_name(state), "");
    for (size_t i = 0; i < filter->count; i++)
        for (size_t other = 0; other < filter->count; other++)
            if (other == i || are_alternatives(&filter->rules[i], &filter->rules[other]))
                matches.alternatives[i] |= (rule_set)1 << other;
    for (size_t i = 0; i < filter->count; i++)
        matches.about_requests |= (rule_set)is_label_of_requests(filter->rules[i].label) << i;
    struct profile *kept = profile_new_like(profile);
    if (matches.about_requests && kept->info.requests != REQUESTS_WHOLE)
        kept->info.requests = REQUESTS_NOT_COUNTED;
    profile_merge(kept, profile, &(struct profile_filter){keeps, &matches, keeps_requests});
    free(matches.of_stack);
    free(matches.of_labels);
    return kept;
}
