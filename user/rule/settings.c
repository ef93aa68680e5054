#include "rule/settings.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "rule/paths.h"
#include "symbol/markers.h"

static int add_path(struct rule *rule, struct value_path path, struct error *error)
{
    if (rule->paths.count == MAX_RULE_VALUES)
        return FAIL(error, E2BIG, "a rule reads at most %d values",
                    MAX_RULE_VALUES - (rule_is_request(rule) ? VALUE_OF_CALLERS + 1 : 0));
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

/* `*text` is after "json(". */
static int add_member(struct rule *rule, const char **text, struct text_part *part,
                      struct error *error)
{
    int value = add_value(rule, text, STEP_PROPERTY, error);
    if (value < 0)
        return value;
    const char *key = *text + strspn(*text, ", '\"");
    size_t size = strcspn(key, " '\")");
    const char *close = key + size + strspn(key + size, " '\"");
    if (**text != ',' || !size || *close != ')')
        return FAIL(error, EINVAL, "json( takes a value and a key, as in json($1, type)");
    *part =
        (struct text_part){.type = PART_MEMBER, .literal = xasprintf("\"%.*s\":", (int)size, key)};
    *text = close + 1;
    return value;
}

static size_t literal_size(const char *text)
{
    size_t size = 0;
    while (text[size] && text[size] != '$' && !text_starts_with(text + size, "path($") &&
           !text_starts_with(text + size, "json($"))
        size++;
    return size;
}

static int set_text(struct rule *rule, const char *text, struct error *error)
{
    if (rule->text.count)
        ARRAY_PUSH(rule->text, (struct text_part){.type = PART_OR});
    while (*text) {
        struct text_part part = {.type = PART_VALUE};
        if (path_skip_word(&text, "$function")) {
            part.type = PART_FUNCTION;
        } else if (text_starts_with(text, "path($")) {
            text += strlen("path(");
            part.value = add_value(rule, &text, STEP_STREAM, error);
            if (part.value >= 0 && *text++ != ')')
                return FAIL(error, EINVAL, "path( needs its closing bracket");
        } else if (text_starts_with(text, "json($")) {
            text += strlen("json(");
            int value = add_member(rule, &text, &part, error);
            part.value = value;
        } else if (*text == '$') {
            part.value = add_value(rule, &text, STEP_PROPERTY, error);
        } else {
            size_t size = literal_size(text);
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

static int set_id(struct rule *rule, const char *text, struct error *error)
{
    return set_handle(rule, &rule->id, text, error);
}

static int set_needs(struct rule *rule, const char *text, struct error *error)
{
    return set_handle(rule, &rule->needs, text, error);
}

static int set_caller(struct rule *rule, const char *text, struct error *error)
{
    (void)error;
    for (size_t size; (size = strcspn(text += strspn(text, ", \\"), ", ")); text += size)
        ARRAY_PUSH(rule->callers,
                   xmemdup(text, size - (size > 2 && !memcmp(text + size - 2, "()", 2) ? 2 : 0)));
    return 0;
}

static int set_marker(struct rule *rule, const char *text, struct error *error)
{
    if (!call_kind_is_valid(text, strlen(text)))
        return FAIL(error, EINVAL, "marker takes a kind in lower case, such as hook");
    rule->marker = xstrdup(text);
    return 0;
}

static int set_exception(struct rule *rule, const char *text, struct error *error)
{
    static const char *const parts[] = {"", "->file", "->line"};
    int result = 0;
    rule->exception = (int)rule->paths.count;
    for (size_t i = 0; i < COUNT_OF(parts) && result >= 0; i++) {
        char *path = xasprintf("%s%s", text, parts[i]);
        const char *rest = path;
        result = add_value(rule, &rest, STEP_PROPERTY, error);
        if (result >= 0 && *rest)
            result = FAIL(error, EINVAL, "exception takes one value, such as $1");
        free(path);
    }
    return result;
}

/* Sets of roles. */
#define CALLS (1 << ROLE_NONE)
#define REQUESTS (1 << ROLE_JOB | 1 << ROLE_REQUEST | 1 << ROLE_COMMAND)
#define FAILURES (1 << ROLE_FAILURE)

static const struct {
    const char *key;
    int (*set)(struct rule *rule, const char *text, struct error *error);
    int roles;
} settings[] = {{"text", set_text, CALLS | REQUESTS},
                {"shape", set_shape, CALLS | 1 << ROLE_JOB | 1 << ROLE_COMMAND},
                {"dialect", set_dialect, CALLS},
                {"count", set_count, CALLS},
                {"remember", set_remember, CALLS},
                {"recall", set_recall, CALLS},
                {"curl", set_curl, CALLS},
                {"id", set_id, REQUESTS},
                {"needs", set_needs, REQUESTS},
                {"marker", set_marker, 1 << ROLE_JOB},
                {"exception", set_exception, FAILURES},
                {"caller", set_caller, ~CALLS}};

bool rule_is_request(const struct rule *rule)
{
    return 1 << rule->role & REQUESTS;
}

void rule_set_role(struct rule *rule)
{
    static const char *const kinds[] = {[ROLE_JOB] = "job",
                                        [ROLE_REQUEST] = "request",
                                        [ROLE_COMMAND] = "command",
                                        [ROLE_IDLE] = "idle",
                                        [ROLE_FAILURE] = "failure"};
    for (size_t role = ROLE_JOB; role < COUNT_OF(kinds); role++)
        if (!strcmp(rule->kind, kinds[role]))
            rule->role = role;
    rule->marker = rule->role ? NULL : xstrdup(rule->kind);
    if (!rule_is_request(rule))
        return;
    add_path(rule, (struct value_path){.start = PATH_FRAME}, NULL);
    add_path(rule, (struct value_path){.start = PATH_CALLERS}, NULL);
}

static int refuse_setting(const struct rule *rule, const char *key, struct error *error)
{
    struct buffer keys = {0};
    const char *last = NULL;
    buffer_append_text(&keys, "function");
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (!(settings[i].roles & 1 << rule->role))
            continue;
        if (last)
            buffer_printf(&keys, ", %s", last);
        last = settings[i].key;
    }
    error_set(error, "%s rule has no setting '%s'; it has %s and %s", rule->role ? "this" : "a",
              key, buffer_text(&keys), last);
    buffer_free(&keys);
    return -EINVAL;
}

int rule_set(struct rule *rule, unsigned *seen, const char *key, const char *text,
             struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (strcasecmp(key, settings[i].key) != 0 || !(settings[i].roles & 1 << rule->role))
            continue;
        if ((*seen & 1U << i) && !(rule->role && settings[i].set == set_text))
            return FAIL(error, EINVAL, "this rule has its %s already; start another with [%s]", key,
                        rule->kind);
        *seen |= 1U << i;
        int result = settings[i].set(rule, text, error);
        return MIN(result, 0);
    }
    return refuse_setting(rule, key, error);
}
