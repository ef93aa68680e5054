#include "rule/paths.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "base/zend_hash.h"

#define MAX_ARGUMENT 64
#define DIGITS "0123456789"

size_t path_word_size(const char *text)
{
    size_t size = 0;
    while (isalnum((unsigned char)text[size]) || text[size] == '_')
        size++;
    return size;
}

bool path_skip_word(const char **text, const char *word)
{
    bool is_there = text_starts_with(*text, word) && !path_word_size(*text + strlen(word));
    *text += is_there ? strlen(word) : 0;
    return is_there;
}

int path_add_step(struct value_path *path, struct path_step step, struct error *error)
{
    if (path->step_count == MAX_PATH_STEPS)
        return FAIL(error, E2BIG, "a path has at most %d steps; start from a nearer function",
                    MAX_PATH_STEPS);
    path->steps[path->step_count++] = step;
    return 0;
}

struct path_step path_named_step(enum step_kind kind, const char *name, size_t size)
{
    struct path_step step = {.kind = kind, .size = size, .hash = zend_hash(name, size)};
    memcpy(step.name, name, MIN(size, sizeof(step.name)));
    return step;
}

/* Appends what the brackets hold, and returns where the ']' should be; NULL if nowhere. */
static const char *read_key(const char *at, bool has_escapes, struct buffer *key)
{
    char quote = *at;
    if (quote != '\'' && quote != '"') {
        size_t sign = *at == '-', digits = strspn(at + sign, DIGITS);
        buffer_append(key, at, sign + digits);
        return digits ? at + sign + digits : NULL;
    }
    for (at++; *at && *at != quote; at++) {
        at += has_escapes && *at == '\\' && (at[1] == '\\' || at[1] == quote);
        buffer_append(key, at, 1);
    }
    return *at && key->size ? at + 1 : NULL;
}

static int step_of_key(const char *key, bool is_quoted, struct path_step *step, struct error *error)
{
    for (const char *at = key; *at; at++)
        if (!isascii(*at))
            return FAIL(error, EINVAL, "a key must be ASCII");
    /* As in PHP, the keys '7' and '-7' are indexes, and '07' is not. */
    long long index = strtoll(key, NULL, 10);
    char plain[24];
    snprintf(plain, sizeof(plain), "%lld", index);
    bool is_index = !strcmp(plain, key);
    if (!is_quoted && !is_index)
        return FAIL(error, EINVAL, "[%s] is no index; put quotes around a key", key);
    *step = is_index ? (struct path_step){.kind = STEP_INDEX, .hash = index}
                     : path_named_step(STEP_KEY, key, strlen(key));
    return 0;
}

/* `*text` is at its '['. */
static int parse_element(const char **text, bool has_escapes, struct path_step *step,
                         struct error *error)
{
    struct buffer key = {0};
    const char *close = read_key(*text + 1, has_escapes, &key);
    int result =
        close && *close == ']'
            ? step_of_key(buffer_text(&key), strchr("'\"", (*text)[1]) != NULL, step, error)
            : FAIL(error, EINVAL, "an element is written [0] or ['key'], with plain quotes");
    buffer_free(&key);
    if (close && result == 0)
        *text = close + 1;
    return result;
}

static int parse_start(const char **text, struct value_path *path, struct error *error)
{
    if (path_skip_word(text, "$this")) {
        path->start = PATH_THIS;
        return 0;
    }
    if (path_skip_word(text, "$_SERVER")) {
        path->start = PATH_GLOBALS;
        return path_add_step(path, path_named_step(STEP_KEY, "_SERVER", strlen("_SERVER")), error);
    }
    const char *digits = *text + 1 + ((*text)[1] == '-');
    size_t size = strspn(digits, DIGITS);
    unsigned long number = size && size == path_word_size(digits) ? strtoul(digits, NULL, 10) : 0;
    if (!number || number > MAX_ARGUMENT)
        return FAIL(error, EINVAL,
                    "'%.*s' is no value; write $1 for the first argument (up to $%d), $-1 for the "
                    "last, or $this",
                    (int)(digits + path_word_size(digits) - *text), *text, MAX_ARGUMENT);
    path->start = digits[-1] == '-' ? PATH_LAST_ARGUMENT : PATH_ARGUMENT;
    path->argument = number - 1;
    *text = digits + size;
    return 0;
}

int path_parse(const char **text, struct value_path *path, struct error *error)
{
    *path = (struct value_path){0};
    return parse_start(text, path, error) ?: path_parse_steps(text, false, path, error);
}

int path_parse_steps(const char **text, bool has_escapes, struct value_path *path,
                     struct error *error)
{
    int result = 0;
    while (result == 0 && (**text == '[' || text_starts_with(*text, "->"))) {
        struct path_step step = {0};
        if (**text == '[') {
            result = parse_element(text, has_escapes, &step, error);
        } else {
            const char *name = *text + 2;
            size_t size = path_word_size(name);
            if (!size || name[size] == '(' || !isascii(name[size]))
                return FAIL(error, EINVAL,
                            "the ASCII name of a property must follow '->'; no method is called");
            step = path_named_step(STEP_PROPERTY, name, size);
            *text = name + size;
        }
        if (result == 0)
            result = path_add_step(path, step, error);
    }
    return result;
}
