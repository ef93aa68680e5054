#include "agent/services.h"

#include <fnmatch.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"

/* Kubernetes makes up names from these, so that they spell no word. */
#define GENERATED_LETTERS "bcdfghjklmnpqrstvwxz2456789"
#define DIGITS "0123456789"

struct known_service {
    char *name;
    int64_t used_ns;
    UT_hash_handle hh;
};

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
    if (!cut_suffix(name, GENERATED_LETTERS, 5, 5))
        cut_suffix(name, DIGITS, 1, 4);
    else if (!cut_suffix(name, GENERATED_LETTERS, 6, 10))
        cut_suffix(name, DIGITS, 8, 8);
    return name;
}

/* The most telling of the labels. Nearly every FPM has a pool "www", so that one tells little. */
static char *make_up_name(const struct profile *profile, uint32_t labels)
{
    const char *values[LABEL_COUNT];
    for (enum label label = 0; label < LABEL_COUNT; label++)
        values[label] = profile_label_value(profile, labels, label_key(label));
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
    return xstrdup(values[LABEL_SCRIPT] ? basename(values[LABEL_SCRIPT]) : "");
}

const char *services_name(struct services *services, const struct agent_config *config,
                          const struct profile *profile, uint32_t labels, int64_t now_ns)
{
    ARRAY_FOR_EACH (rule, config->rules) {
        const char *value = profile_label_value(profile, labels, label_key(rule->label));
        if (value && !fnmatch(rule->pattern, value, FNM_NOESCAPE))
            return rule->service;
    }
    if (*config->service)
        return config->service;

    char *name = make_up_name(profile, labels);
    struct known_service *known;
    HASH_FIND_STR(services->known, name, known);
    if (!known && HASH_COUNT(services->known) < MAX_SERVICES) {
        known = xcalloc(1, sizeof(*known));
        known->name = xstrdup(name);
        HASH_ADD_STR(services->known, name, known);
    }
    free(name);
    if (!known)
        return OTHER_SERVICES;
    known->used_ns = now_ns;
    return *known->name ? known->name : "php";
}

void services_forget(struct services *services, int64_t ns)
{
    struct known_service *known = services->known;
    HASH_CLEAR(hh, services->known);
    while (known) {
        struct known_service *next = known->hh.next;
        if (known->used_ns < ns) {
            free(known->name);
            free(known);
        } else {
            HASH_ADD_STR(services->known, name, known);
        }
        known = next;
    }
}
