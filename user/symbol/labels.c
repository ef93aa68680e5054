#include "symbol/labels.h"

#include <string.h>

const char *label_key(enum label label)
{
    static const char *const keys[LABEL_COUNT] = {
        [LABEL_PID] = "pid",
        [LABEL_THREAD] = "thread",
        [LABEL_POOL] = "pool",
        [LABEL_SCRIPT] = "script",
        [LABEL_CONTAINER] = "container",
        [LABEL_POD] = "pod",
        [LABEL_UNIT] = "unit",
        [LABEL_PHP_VERSION] = "php_version",
        [LABEL_ENDPOINT] = "endpoint",
    };
    return keys[label];
}

enum label label_by_key(const char *key)
{
    enum label label = 0;
    while (label < LABEL_COUNT && strcmp(label_key(label), key) != 0)
        label++;
    return label;
}

bool label_is_variable(const char *key)
{
    return strchr(key, '$') != NULL;
}

char *label_trim(char *key)
{
    key += strspn(key, " ");
    for (size_t size = strlen(key); size && key[size - 1] == ' '; size--)
        key[size - 1] = '\0';
    return key;
}

char *label_next_key(char **rest, char separator)
{
    char *key = *rest, *end = key;
    for (char quote = 0; *end && (quote || *end != separator); end++) {
        if (quote && *end == '\\' && end[1])
            end++;
        else if (*end == quote)
            quote = 0;
        else if (!quote && *end == '[' && (end[1] == '\'' || end[1] == '"'))
            quote = *++end;
    }
    *rest = *end ? end + 1 : NULL;
    *end = '\0';
    return label_trim(key);
}
