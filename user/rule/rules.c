#include "rule/rules.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "base/embed.h"
#include "base/ini_file.h"
#include "base/text.h"
#include "rule/functions.h"
#include "rule/settings.h"
#include "symbol/markers.h"

EMBEDDED(built_in_rules);
EMBEDDED(job_rules);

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
    unsigned seen; /* see rule_set() */
    bool has_function;
};

static int read_setting(void *context, const char *key, const char *text, int line,
                        struct error *error)
{
    struct reader *reader = context;
    if (!text_is_clean(text, strlen(text)) || !text_is_clean(key, strlen(key)))
        return FAIL(error, EINVAL, "the line must be UTF-8 with no control characters");
    if (!text[strspn(text, ", ")])
        return FAIL(error, EINVAL, "%s has no value; give one, or leave it out", key);
    if (strcasecmp(key, "function") != 0)
        return rule_set(reader->rule, &reader->seen, key, text, error);
    reader->has_function = true;
    return rules_add_functions(reader->rules, text, line, error);
}

static int finish_rule(struct reader *reader, struct error *error)
{
    const struct rule *rule = reader->rule;
    int result = 0;
    if (rule && !reader->has_function)
        result = FAIL(error, EINVAL, "this rule needs a line such as 'function = App\\Db::run'");
    else if (rule && rule_is_request(rule) && !rule->text.count)
        result = FAIL(error, EINVAL, "this rule needs a name, such as 'text = $1'");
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
                        .unused_object = NO_VALUE,
                        .exception = NO_VALUE};
    for (char *at = rule.kind; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    for (size_t i = 0; i < COUNT_OF(io_kinds); i++) {
        if (!strcmp(rule.kind, io_kinds[i].kind)) {
            rule.shape = io_kinds[i].shape;
            rule.is_counted = true;
        }
    }
    rule_set_role(&rule);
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
    rules_add_jobs(rules);
}

void rules_add_jobs(struct rules *rules)
{
    if (rules_parse(rules, "", job_rules, EMBEDDED_SIZE(job_rules), NULL) < 0)
        abort();
}

void rules_free(struct rules *rules)
{
    ARRAY_FOR_EACH (rule, rules->list) {
        ARRAY_FOR_EACH (part, rule->text)
            free(part->literal);
        ARRAY_FREE(rule->text);
        ARRAY_FREE_ALL(rule->callers);
        free(rule->kind);
        free(rule->marker);
    }
    ARRAY_FREE(rules->list);
    rules_free_functions(rules);
}

const struct rule *rules_get(const struct rules *rules, uint32_t number)
{
    return number && number <= rules->list.count ? &rules->list.items[number - 1] : NULL;
}
