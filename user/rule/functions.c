#include "rule/functions.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"

uint64_t rule_name_hash(const char *name)
{
    __u64 words[MAX_RULE_NAME_BYTES / 8 + 1] = {0}, size = strlen(name), hash = size;
    memcpy(words, name, size);
    for (size_t i = 0; i <= size / 8; i++)
        hash = NAME_HASH(hash, words[i]);
    return hash;
}

bool rule_is_php_name(const char *name)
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

static int find_key(const struct rule *rule, struct rule_function *function, struct error *error)
{
    function->key = !strcasecmp(function->written, "{main}")        ? KEY_OF_MAIN
                    : !strcasecmp(function->written, "{coroutine}") ? KEY_OF_COROUTINE
                                                                    : 0;
    if (function->key && rule->role)
        return 0;
    if (!rule_is_php_name(function->name) ||
        (strstr(function->written, "::") && !rule_is_php_name(function->class_name)))
        return FAIL(error, EINVAL,
                    "'%s' is no function; write it like fetch, App\\fetch or App\\Db::run, in at "
                    "most %d bytes",
                    function->written, MAX_RULE_NAME_BYTES);
    function->key = FUNCTION_KEY(*function->class_name ? rule_name_hash(function->class_name) : 0,
                                 rule_name_hash(function->name));
    return 0;
}

static int keep_function(struct rules *rules, struct rule_function *function, struct error *error)
{
    if (find_key(rules_get(rules, function->rule), function, error) < 0)
        return -EINVAL;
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

int rules_add_functions(struct rules *rules, const char *text, int line, struct error *error)
{
    int result = 0;
    for (size_t size; result == 0 && (size = strcspn(text += strspn(text, ", "), ", "));) {
        result = add_function(rules, text, size, line, error);
        text += size;
    }
    return result;
}

void rules_free_functions(struct rules *rules)
{
    ARRAY_FOR_EACH (function, rules->functions)
        free_function(function);
    ARRAY_FREE(rules->functions);
}
