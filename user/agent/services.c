#include "agent/services.h"

#include <dirent.h>
#include <fnmatch.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

/* Kubernetes makes up names from these, so that they spell no word. */
#define GENERATED_LETTERS "bcdfghjklmnpqrstvwxz2456789"
#define DIGITS "0123456789"
#define GENERATED_SIZE 5
#define LONGEST_POD_NAME 63

static bool cut_suffix(char *name, const char *letters, size_t least, size_t most)
{
    char *dash = strrchr(name, '-');
    size_t size = dash && dash != name ? strlen(dash + 1) : 0;
    if (size < least || size > most || strspn(dash + 1, letters) != size)
        return false;
    *dash = '\0';
    return true;
}

/* shop-7d9c5b6f4-x2x4z (a Deployment), shop-29031840-x2x4z (a CronJob) and shop-0 are "shop". */
static char *workload_of(const char *pod)
{
    char *name = xstrdup(pod);
    char *generated =
        strlen(name) == LONGEST_POD_NAME ? name + LONGEST_POD_NAME - GENERATED_SIZE : NULL;
    if (generated && generated[-1] != '-' && !generated[strspn(generated, GENERATED_LETTERS)]) {
        /* Kubernetes cut the name to make room for these, somewhere in or before its hash. */
        *generated = '\0';
        if (!cut_suffix(name, GENERATED_LETTERS, 1, 10))
            cut_suffix(name, DIGITS, 1, 8);
    } else if (!cut_suffix(name, GENERATED_LETTERS, GENERATED_SIZE, GENERATED_SIZE)) {
        cut_suffix(name, DIGITS, 1, 4);
    } else if (!cut_suffix(name, GENERATED_LETTERS, 6, 10)) {
        cut_suffix(name, DIGITS, 8, 8);
    }
    return name;
}

/* The most telling of the labels. Nearly every FPM has a pool "www", so that one tells little. */
static char *make_up_name(const char *const values[LABEL_COUNT])
{
    const char *pool = values[LABEL_POOL], *unit = values[LABEL_UNIT];
    if (values[LABEL_POD])
        return workload_of(values[LABEL_POD]);
    if (pool && strcmp(pool, "www") != 0)
        return xstrdup(pool);
    if (values[LABEL_CONTAINER])
        return xstrdup(values[LABEL_CONTAINER]);
    /* A scope is a login or a terminal, and worker@3 is one of many. */
    if (unit && text_ends_with(unit, ".service") && !text_starts_with(unit, "user@"))
        return xmemdup(unit, MIN(strcspn(unit, "@"), strlen(unit) - strlen(".service")));
    if (pool)
        return xstrdup(pool);
    const char *script = values[LABEL_SCRIPT] ? basename(values[LABEL_SCRIPT]) : "";
    return xstrdup(*script ? script : "php");
}

/* A rule for pods may name one as "namespace/name" too. */
static bool fits(const char *pattern, const char *value, const char *namespace)
{
    char *whole = namespace ? xasprintf("%s/%s", namespace, value) : NULL;
    bool fitting = !fnmatch(pattern, whole && strchr(pattern, '/') ? whole : value, FNM_NOESCAPE);
    free(whole);
    return fitting;
}

const char *service_name(struct recent *made_up, const struct agent_config *config,
                         const char *const values[LABEL_COUNT], const char *namespace,
                         int64_t now_ns)
{
    ARRAY_FOR_EACH (rule, config->rules)
        if (values[rule->label] &&
            fits(rule->pattern, values[rule->label], rule->label == LABEL_POD ? namespace : NULL))
            return rule->service;
    if (*config->service)
        return config->service;
    char *name = make_up_name(values);
    const char *admitted = recent_admit(made_up, name, MAX_SERVICES, now_ns);
    free(name);
    return admitted ? admitted : OTHER_SERVICES;
}

struct pod_name pod_name(const char *logs, const char *uid)
{
    struct pod_name pod = {0};
    DIR *pods = opendir(logs);
    for (const struct dirent *entry; pods && !pod.name && (entry = readdir(pods));) {
        const char *first = strchr(entry->d_name, '_'), *last = strrchr(entry->d_name, '_');
        if (first != last && !strcmp(last + 1, uid))
            pod = (struct pod_name){.name = xmemdup(first + 1, last - first - 1),
                                    .namespace = xmemdup(entry->d_name, first - entry->d_name)};
    }
    if (pods)
        closedir(pods);
    return pod.name ? pod : (struct pod_name){.name = xstrdup(uid)};
}

struct pod_name pods_look_up(pod_list *pods, const char *uid)
{
    if (!uid)
        return (struct pod_name){0};
    ARRAY_FOR_EACH (pod, *pods)
        if (pod->uid == uid || !strcmp(pod->uid, uid))
            return pod->known;
    ARRAY_PUSH(*pods, (struct pod){.uid = uid, .known = pod_name(POD_LOGS, uid)});
    return pods->items[pods->count - 1].known;
}

void pods_free(pod_list *pods)
{
    ARRAY_FOR_EACH (pod, *pods) {
        free(pod->known.name);
        free(pod->known.namespace);
    }
    ARRAY_FREE(*pods);
}
