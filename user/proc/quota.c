#include "proc/quota.h"

#include <string.h>

#include "base/alloc.h"
#include "proc/status.h"

#define MAX_FILE_BYTES 65536
#define MAX_LEVELS 32

static int64_t number_after(const char *text, const char *key)
{
    const char *found = strstr(text, key);
    int64_t number = found ? strtoll(found + strlen(key), NULL, 10) : 0;
    return MAX(number, 0);
}

bool quota_read(const char *path, struct quota_usage *usage)
{
    struct buffer file = {0};
    bool is_read = buffer_read_file(&file, path, MAX_FILE_BYTES) == 0;
    const char *text = buffer_text(&file);
    int64_t v2_us = number_after(text, "throttled_usec ");
    *usage = (struct quota_usage){
        .periods = number_after(text, "nr_periods "),
        .throttled_periods = number_after(text, "nr_throttled "),
        .throttled_ns =
            MIN(v2_us, INT64_MAX / 1000) * 1000 ?: number_after(text, "throttled_time "),
    };
    buffer_free(&file);
    return is_read;
}

/* Periods are counted only where there is a limit. */
static char *find_upwards(const char *mount, char *cgroup)
{
    for (int level = 0; level < MAX_LEVELS; level++) {
        char *path = xasprintf("%s%s/cpu.stat", mount, cgroup), *slash = strrchr(cgroup, '/');
        struct quota_usage usage;
        if (quota_read(path, &usage) && usage.periods)
            return path;
        free(path);
        if (!slash)
            break;
        *slash = '\0';
    }
    return NULL;
}

static bool has_cpu_controller(char *controllers)
{
    while (controllers)
        if (!strcmp(strsep(&controllers, ","), "cpu"))
            return true;
    return false;
}

char *quota_find_in(const char *cgroups, const char *mounts)
{
    char *copy = xstrdup(cgroups), *found = NULL;
    for (char *rest = copy, *line; !found && (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        /* With "..", it lies outside our cgroup namespace. */
        if (!line || *line != '/' || strstr(line, "/.."))
            continue;
        bool is_v2 = !*controllers;
        char *mount = xasprintf("%s%s", mounts, is_v2 ? "" : "/cpu");
        if (is_v2 || has_cpu_controller(controllers))
            found = find_upwards(mount, line);
        free(mount);
    }
    free(copy);
    return found;
}

char *quota_find(pid_t pid)
{
    struct buffer text = {0};
    proc_read_file(pid, "cgroup", &text, MAX_FILE_BYTES);
    char *found = quota_find_in(buffer_text(&text), "/sys/fs/cgroup");
    buffer_free(&text);
    return found;
}
