#include "php/fpm_title.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "proc/memory.h"
#include "proc/status.h"

#define PREFIX "php-fpm: "
#define POOL_PREFIX PREFIX "pool "
#define MAX_ARGUMENT_BYTES 4096

/* Behind a loader the title follows the loader's own arguments, which /proc may stop at. */
static const char *read_title(pid_t pid, char arguments[MAX_ARGUMENT_BYTES + 1])
{
    struct proc_status status;
    if (proc_status_read(pid, &status) < 0)
        return "";
    ssize_t size = proc_read_some(pid, status.arguments, arguments, MAX_ARGUMENT_BYTES);
    arguments[MAX(size, 0)] = '\0';
    for (const char *word = arguments; word < arguments + size; word += strlen(word) + 1)
        if (!strncmp(word, PREFIX, strlen(PREFIX)))
            return word;
    return "";
}

void fpm_find_pool(pid_t pid, const char *title, size_t size, char pool[FPM_POOL_SIZE])
{
    char arguments[MAX_ARGUMENT_BYTES + 1];
    snprintf(arguments, sizeof(arguments), "%.*s", (int)size, title);
    title =
        strncmp(arguments, PREFIX, strlen(PREFIX)) != 0 ? read_title(pid, arguments) : arguments;
    if (strncmp(title, POOL_PREFIX, strlen(POOL_PREFIX)) != 0)
        return;
    title += strlen(POOL_PREFIX);
    size_t length = strcspn(title, " ");
    snprintf(pool, FPM_POOL_SIZE, "%.*s%s", (int)MIN(length, FPM_MAX_POOL), title,
             length > FPM_MAX_POOL ? "..." : "");
}

bool fpm_is_master(pid_t pid)
{
    char arguments[MAX_ARGUMENT_BYTES + 1];
    return !strncmp(read_title(pid, arguments), PREFIX "master", strlen(PREFIX "master"));
}
