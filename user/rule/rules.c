#include "rule/rules.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "base/embed.h"
#include "base/ini_file.h"
#include "base/text.h"
#include "rule/paths.h"
#include "symbol/markers.h"

EMBEDDED(built_in_rules);

/* Any other kind is a name, and is not counted. */
static const struct {
    const char *kind;
    enum shape shape;
} io_kinds[] = {{"sql", SHAPE_SQL},       {"http", SHAPE_URL},  {"redis", SHAPE_KEY},
                {"memcached", SHAPE_KEY}, {"file", SHAPE_PATH}, {"lock", SHAPE_PATH},
                {"exec", SHAPE_COMMAND}};

struct reader {
    struct rules *rules;
    struct rule *rule; /* NULL before the first heading */
    int heading_line, wrong_line;
    unsigned seen; /* a bit for each setting of this rule */
};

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

static uint64_t name_hash(const char *name)
{
    __u64 words[MAX_RULE_NAME_BYTES / 8 + 1] = {0}, size = strlen(name), hash = size;
    memcpy(words, name, size);
    for (size_t i = 0; i <= size / 8; i++)
        hash = NAME_HASH(hash, words[i]);
    return hash;
}

static bool is_php_name(const char *name)
{
    for (const char *at = name; *at; at++)
        if (isascii(*at) && !isalnum(*at) && *at != '_' && *at != '\\')
            return false;
    return *name && !isdigit((unsigned char)*name) && !strstr(name, "\\\\") &&
           strlen(name) <= MAX_RULE_NAME_BYTES;
}

static void free_function(struct rule_function *function)
{
    free(function->class_name);
    free(function->name);
    free(function->written);
}

static int keep_function(struct rules *rules, struct rule_function *function, struct error *error)
{
    if (!is_php_name(function->name) ||
        (strstr(function->written, "::") && !is_php_name(function->class_name)))
        return FAIL(error, EINVAL,
                    "'%s' is no function; write it like fetch, App\\fetch or App\\Db::run, in at "
                    "most %d bytes",
                    function->written, MAX_RULE_NAME_BYTES);
    function->key = FUNCTION_KEY(*function->class_name ? name_hash(function->class_name) : 0,
                                 name_hash(function->name));
    ARRAY_FOR_EACH (known, rules->functions) {
        if (known->key != function->key)
            continue;
        if (known->file == function->file)
            return FAIL(error, EINVAL, "%s has a rule on line %d too; keep one", function->written,
                        known->line);
        free_function(known);
        *known = *function;
        return 0;
    }
    if (rules->functions.count == MAX_RULE_FUNCTIONS)
        return FAIL(error, E2BIG, "rules may name at most %d functions, the built-in ones included",
                    MAX_RULE_FUNCTIONS);
    ARRAY_PUSH(rules->functions, *function);
    return 0;
}

static int add_function(struct rules *rules, const char *text, size_t size, int line,
                        struct error *error)
{
    size -= size > 2 && !memcmp(text + size - 2, "()", 2) ? 2 : 0;
    struct rule_function function = {.written = xmemdup(text, size),
                                     .rule = rules->list.count,
                                     .file = rules->files,
                                     .line = line};
    char *lower = xstrdup(function.written + (*text == '\\'));
    for (char *at = lower; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    const char *colons = strstr(lower, "::");
    function.class_name = xmemdup(lower, colons ? (size_t)(colons - lower) : 0);
    function.name = xstrdup(colons ? colons + 2 : lower);
    free(lower);
    int result = keep_function(rules, &function, error);
    if (result < 0)
        free_function(&function);
    return result;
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
} settings[] = {{"function", NULL},       {"text", set_text},   {"shape", set_shape},
                {"dialect", set_dialect}, {"count", set_count}, {"remember", set_remember},
                {"recall", set_recall},   {"curl", set_curl}};

static int read_functions(struct rules *rules, const char *text, int line, struct error *error)
{
    int result = 0;
    for (size_t size; result == 0 && (size = strcspn(text += strspn(text, ", "), ", "));) {
        result = add_function(rules, text, size, line, error);
        text += size;
    }
    return result;
}

static int read_setting(void *context, const char *key, const char *text, int line,
                        struct error *error)
{
    struct reader *reader = context;
    if (!text_is_clean(text, strlen(text)) || !text_is_clean(key, strlen(key)))
        return FAIL(error, EINVAL, "the line must be UTF-8 with no control characters");
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (strcasecmp(key, settings[i].key) != 0)
            continue;
        if (!text[strspn(text, ", ")])
            return FAIL(error, EINVAL, "%s has no value; give one, or leave it out", key);
        if (settings[i].set && (reader->seen & 1U << i))
            return FAIL(error, EINVAL, "this rule has its %s already; start another with [%s]", key,
                        reader->rule->kind);
        reader->seen |= 1U << i;
        return MIN(settings[i].set ? settings[i].set(reader->rule, text, error)
                                   : read_functions(reader->rules, text, line, error),
                   0);
    }
    return FAIL(error, EINVAL,
                "a rule has no setting '%s'; it has function, text, shape, dialect, count, "
                "remember, recall and curl",
                key);
}

static int finish_rule(struct reader *reader, struct error *error)
{
    const struct rule *rule = reader->rule;
    int result = 0;
    if (rule && !(reader->seen & 1))
        result = FAIL(error, EINVAL, "this rule needs a line such as 'function = App\\Db::run'");
    else if (rule && !!rule->text.count + !!rule->recall.count + (rule->curl_handle >= 0) > 1)
        result = FAIL(error, EINVAL, "this rule may have only one of text, recall and curl");
    reader->wrong_line = result < 0 ? reader->heading_line : 0;
    return result;
}

static int read_heading(void *context, const char *name, int line, struct error *error)
{
    struct reader *reader = context;
    struct rules *rules = reader->rules;
    if (finish_rule(reader, error) < 0)
        return -EINVAL;
    if (rules->list.count == MAX_CALL_RULES)
        return FAIL(error, E2BIG,
                    "there are more than %d rules, the built-in ones included; one rule may name "
                    "many functions",
                    MAX_CALL_RULES);
    struct rule rule = {.kind = xstrdup(name ?: ""),
                        .pdo_driver = NO_VALUE,
                        .curl_handle = NO_VALUE,
                        .unused_object = NO_VALUE};
    for (char *at = rule.kind; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    for (size_t i = 0; i < COUNT_OF(io_kinds); i++) {
        if (!strcmp(rule.kind, io_kinds[i].kind)) {
            rule.shape = io_kinds[i].shape;
            rule.is_counted = true;
        }
    }
    ARRAY_PUSH(rules->list, rule);
    *reader = (struct reader){
        .rules = rules, .rule = &rules->list.items[rules->list.count - 1], .heading_line = line};
    if (!call_kind_is_valid(rule.kind, strlen(rule.kind)))
        return FAIL(error, EINVAL,
                    "a heading is a rule's kind: one short word, such as [sql] or [mail], that "
                    "starts none of phpperf's own markers and labels");
    return 0;
}

int rules_parse(struct rules *rules, const char *path, const char *text, size_t size,
                struct error *error)
{
    static const struct ini_format format = {RULES_VERSION, "sql", read_heading, read_setting};
    struct reader reader = {.rules = rules};
    int line;
    rules->files++;
    int result = ini_file_parse(&format, &reader, text, size, &line, error);
    if (result == 0)
        result = finish_rule(&reader, error);
    if (result < 0)
        error_prefix(error, "%s:%d", path, reader.wrong_line ?: line);
    return result;
}

void rules_add_built_in(struct rules *rules)
{
    if (rules_parse(rules, "", built_in_rules, EMBEDDED_SIZE(built_in_rules), NULL) < 0)
        abort();
}

void rules_free(struct rules *rules)
{
    ARRAY_FOR_EACH (rule, rules->list) {
        ARRAY_FOR_EACH (part, rule->text)
            free(part->literal);
        ARRAY_FREE(rule->text);
        free(rule->kind);
    }
    ARRAY_FOR_EACH (function, rules->functions)
        free_function(function);
    ARRAY_FREE(rules->list);
    ARRAY_FREE(rules->functions);
}

const struct rule *rules_get(const struct rules *rules, uint32_t number)
{
    return number && number <= rules->list.count ? &rules->list.items[number - 1] : NULL;
}
