#include "rule/settings.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "rule/paths.h"

static int add_path(struct rule *rule, struct value_path path, struct error *error)
{
    if (rule->paths.count == MAX_RULE_VALUES)
        return FAIL(error, E2BIG, "a rule reads at most %d values", MAX_RULE_VALUES);
    rule->paths.paths[rule->paths.count] = path;
    return (int)rule->paths.count++;
}

/* Returns the value's index. A `last_step` of STEP_PROPERTY stands for none. */
static int add_value(struct rule *rule, const char **text, enum step_kind last_step,
                     struct error *error)
{
    struct value_path path;
    if (**text != '$')
        return FAIL(error, EINVAL, "expected a value such as $1 or $this->name, not '%s'", *text);
    int result = path_parse(text, &path, error);
    if (result == 0 && last_step != STEP_PROPERTY)
        result = path_add_step(&path, (struct path_step){.kind = last_step}, error);
    return result < 0 ? result : add_path(rule, path, error);
}

static int set_text(struct rule *rule, const char *text, struct error *error)
{
    while (*text) {
        struct text_part part = {.type = PART_VALUE};
        if (path_skip_word(&text, "$function")) {
            part.type = PART_FUNCTION;
        } else if (text_starts_with(text, "path($")) {
            text += strlen("path(");
            part.value = add_value(rule, &text, STEP_STREAM, error);
            if (part.value >= 0 && *text++ != ')')
                return FAIL(error, EINVAL, "path( needs its closing bracket");
        } else if (*text == '$') {
            part.value = add_value(rule, &text, STEP_PROPERTY, error);
        } else {
            size_t size = MIN(strcspn(text, "$"),
                              (size_t)((strstr(text, "path($") ?: strchr(text, '\0')) - text));
            part = (struct text_part){.type = PART_LITERAL, .literal = xmemdup(text, size)};
            text += size;
        }
        if (part.value < 0)
            return part.value;
        ARRAY_PUSH(rule->text, part);
    }
    return 0;
}

static int set_handle(struct rule *rule, struct handle_values *handle, const char *text,
                      struct error *error)
{
    handle->first = (int)rule->paths.count;
    for (; *text; text += strspn(text, " ,"), handle->count++) {
        int result = add_value(rule, &text, STEP_PROPERTY, error);
        if (result < 0)
            return result;
    }
    return 0;
}

static int set_remember(struct rule *rule, const char *text, struct error *error)
{
    if (strcmp(text, "$result") != 0)
        return set_handle(rule, &rule->remember, text, error);
    rule->remember = (struct handle_values){
        .first = add_path(rule, (struct value_path){.start = PATH_NEXT_OBJECT}, error), .count = 1};
    return rule->unused_object =
               add_path(rule, (struct value_path){.start = PATH_UNUSED_OBJECT}, error);
}

static int set_recall(struct rule *rule, const char *text, struct error *error)
{
    return set_handle(rule, &rule->recall, text, error);
}

static int set_curl(struct rule *rule, const char *text, struct error *error)
{
    rule->curl_handle = add_value(rule, &text, STEP_LIBRARY, error);
    if (rule->curl_handle >= 0 && *text)
        return FAIL(error, EINVAL, "curl takes one value, such as $1");
    return rule->curl_handle;
}

/* Returns the place of `text` among `words`, which are joined by ", ". */
static int choose(const char *key, const char *text, const char *words, struct error *error)
{
    int index = 0;
    for (const char *word = words; *word; word += strspn(word, ", "), index++) {
        size_t size = strcspn(word, ",");
        if (size == strlen(text) && !strncasecmp(word, text, size))
            return index;
        word += size;
    }
    return FAIL(error, EINVAL, "%s must be one of %s; not '%s'", key, words, text);
}

static int set_shape(struct rule *rule, const char *text, struct error *error)
{
    int shape = choose("shape", text, "name, sql, url, key, command, path", error);
    rule->shape = MAX(shape, 0);
    return shape;
}

static int set_dialect(struct rule *rule, const char *text, struct error *error)
{
    int dialect = choose("dialect", text, "any, mysql, postgresql, sqlite, pdo", error);
    if (dialect == DIALECTS)
        return rule->pdo_driver = add_value(rule, &(const char *){"$this"}, STEP_PDO_DRIVER, error);
    rule->dialect = MAX(dialect, 0);
    return dialect;
}

static int set_count(struct rule *rule, const char *text, struct error *error)
{
    int answer = choose("count", text, "no, yes, off, on, false, true", error);
    rule->is_counted = answer % 2 == 1;
    return answer;
}

static const struct {
    const char *key;
    int (*set)(struct rule *rule, const char *text, struct error *error);
} settings[] = {{"text", set_text},   {"shape", set_shape},       {"dialect", set_dialect},
                {"count", set_count}, {"remember", set_remember}, {"recall", set_recall},
                {"curl", set_curl}};

int rule_set(struct rule *rule, unsigned *seen, const char *key, const char *text,
             struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (strcasecmp(key, settings[i].key) != 0)
            continue;
        if (*seen & 1U << i)
            return FAIL(error, EINVAL, "this rule has its %s already; start another with [%s]", key,
                        rule->kind);
        *seen |= 1U << i;
        int result = settings[i].set(rule, text, error);
        return MIN(result, 0);
    }
    return FAIL(error, EINVAL,
                "a rule has no setting '%s'; it has function, text, shape, dialect, count, "
                "remember, recall and curl",
                key);
}
