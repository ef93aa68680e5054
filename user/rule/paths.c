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

/* `*text` is at its '['. */
static int parse_element(const char **text, struct path_step *step, struct error *error)
{
    const char *key = *text + 1;
    bool is_quoted = *key == '\'' || *key == '"';
    size_t size = is_quoted ? strcspn(key + 1, (char[]){*key, '\0'}) : strspn(key, DIGITS);
    key += is_quoted;
    const char *close = key + size + (is_quoted && key[size]);
    if (!size || *close != ']')
        return FAIL(error, EINVAL, "an element is written [0] or ['key'], with plain quotes");
    for (size_t i = 0; i < size; i++)
        if (!isascii(key[i]))
            return FAIL(error, EINVAL, "a key must be ASCII");
    /* As in PHP, the keys '7' and '-7' are indexes, and '07' is not. */
    long long index = strtoll(key, NULL, 10);
    char plain[24];
    bool is_index =
        (size_t)snprintf(plain, sizeof(plain), "%lld", index) == size && !memcmp(plain, key, size);
    if (!is_quoted && !is_index)
        return FAIL(error, EINVAL, "[%.*s] is no index; put quotes around a key", (int)size, key);
    *step = is_index ? (struct path_step){.kind = STEP_INDEX, .hash = index}
                     : path_named_step(STEP_KEY, key, size);
    *text = close + 1;
    return 0;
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
    return parse_start(text, path, error) ?: path_parse_steps(text, path, error);
}

int path_parse_steps(const char **text, struct value_path *path, struct error *error)
{
    int result = 0;
    while (result == 0 && (**text == '[' || text_starts_with(*text, "->"))) {
        struct path_step step;
        if (**text == '[') {
            result = parse_element(text, &step, error);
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
