#include "session/roster.h"

#include <string.h>

#include "base/text.h"
#include "session/endpoints.h"

#define WORKLOAD_LABELS (LABEL_BIT(LABEL_CONTAINER) | LABEL_BIT(LABEL_POD) | LABEL_BIT(LABEL_UNIT))

struct roster {
    unsigned wanted;
    bool filters;
    const struct names *names;
    struct endpoints *endpoints;
    struct member *members;
    uint64_t total;
    uint32_t profile_number;
};

struct roster *roster_new(const struct session_options *options, const struct names *names)
{
    struct roster *roster = xcalloc(1, sizeof(*roster));
    roster->wanted = options->labels | (options->slower_than_ns ? LABEL_BIT(LABEL_ENDPOINT) : 0);
    roster->filters = options->endpoint_filter;
    roster->names = names;
    roster->endpoints = endpoints_new(options->routes.items, options->routes.count,
                                      options->max_endpoints, options->endpoint_filter);
    roster->profile_number = 1;
    return roster;
}

static void free_member(struct member *member)
{
    free(member->workload);
    free(member);
}

void roster_free(struct roster *roster)
{
    if (!roster)
        return;
    HASH_RELEASE_ALL(roster->members, free_member);
    endpoints_free(roster->endpoints);
    free(roster);
}

struct member *roster_find_pid(const struct roster *roster, pid_t pid)
{
    struct member *member;
    HASH_FIND_INT(roster->members, &pid, member);
    return member;
}

struct member *roster_find(const struct roster *roster, pid_t pid, uint32_t serial)
{
    struct member *member = roster_find_pid(roster, pid);
    return member && member->serial == serial ? member : NULL;
}

void roster_remove(struct roster *roster, struct member *member)
{
    HASH_DEL(roster->members, member);
    free_member(member);
}

static struct workload *find_workload(const struct process_record *record)
{
    struct workload *workload = xcalloc(1, sizeof(*workload));
    struct proc_status status;
    /* A fork that has already ended was where its parent is. */
    if (workload_read((pid_t)record->pid, workload) < 0 &&
        proc_status_read((pid_t)record->parent, &status) == 0 &&
        status.start_stack == record->lineage)
        workload_read((pid_t)record->parent, workload);
    return workload;
}

struct member *roster_add(struct roster *roster, const struct process_record *record,
                          const struct php_runtime *runtime)
{
    struct member *member = roster_find(roster, (pid_t)record->pid, record->serial);
    if (!member) {
        member = xcalloc(1, sizeof(*member));
        member->pid = (pid_t)record->pid;
        member->serial = record->serial;
        member->lineage = record->lineage;
        if (roster->wanted & WORKLOAD_LABELS)
            member->workload = find_workload(record);
        HASH_ADD_INT(roster->members, pid, member);
        roster->total++;
    }
    member->engine = record->engine;
    member->runtime = runtime;
    member->bias = record->bias;
    member->last.profile_number = 0;

    static const char prefix[] = "php-fpm: pool ";
    if (!memcmp(record->title, prefix, strlen(prefix))) {
        snprintf(member->pool, sizeof(member->pool), "%.*s", (int)sizeof(member->pool) - 1,
                 record->title + strlen(prefix));
        member->pool[strcspn(member->pool, " ")] = '\0';
    }
    return member;
}

void roster_list_gone(const struct roster *roster, const struct sampler *sampler, pid_list *pids)
{
    struct process process;
    for (const struct member *member = roster->members; member; member = member->hh.next)
        if (!sampler_get_process(sampler, member->pid, &process) ||
            process.serial != member->serial)
            ARRAY_PUSH(*pids, member->pid);
}

void roster_mark_engines(const struct roster *roster, struct engine_set *engines)
{
    for (const struct member *member = roster->members; member; member = member->hh.next)
        engines->has[member->engine] = true;
}

uint64_t roster_total(const struct roster *roster)
{
    return roster->total;
}

static bool make_labels(struct roster *roster, struct profile *profile, const struct member *member,
                        const struct sample_header *sample, uint32_t *labels)
{
    const char *path = names_string(roster->names, sample->path, NULL);
    const char *method = names_string(roster->names, sample->method, NULL);
    const char *endpoint = path ? endpoints_name(roster->endpoints, method, path) : NULL;
    if (!endpoint && roster->filters)
        return false;

    char pid[16], tid[16];
    snprintf(pid, sizeof(pid), "%u", sample->pid);
    snprintf(tid, sizeof(tid), "%u", sample->tid);
    const struct workload *workload = member->workload;
    const char *values[LABEL_COUNT] = {
        [LABEL_PID] = pid,
        [LABEL_THREAD] = tid,
        [LABEL_POOL] = member->pool,
        [LABEL_SCRIPT] = names_string(roster->names, sample->script, NULL),
        [LABEL_CONTAINER] = workload ? workload->container : NULL,
        [LABEL_POD] = workload ? workload->pod : NULL,
        [LABEL_UNIT] = workload ? workload->unit : NULL,
        [LABEL_PHP_VERSION] = member->runtime->version,
        [LABEL_ENDPOINT] = endpoint,
    };
    struct symbol_label set[LABEL_COUNT];
    size_t count = 0;
    for (int label = 0; label < LABEL_COUNT; label++)
        if ((roster->wanted & LABEL_BIT(label)) && values[label] && *values[label])
            set[count++] =
                (struct symbol_label){symbol_intern_text(profile->symbols, label_key(label)),
                                      symbol_intern_text(profile->symbols, values[label])};
    *labels = symbol_intern_labels(profile->symbols, set, count);
    return true;
}

bool roster_label(struct roster *roster, struct profile *profile, struct member *member,
                  const struct sample_header *sample, uint32_t *labels)
{
    struct labelling now = {sample->tid, sample->script, sample->method, sample->path,
                            roster->profile_number};
    if (memcmp(&now, &member->last, sizeof(now)) != 0) {
        member->last = now;
        member->last_wanted = make_labels(roster, profile, member, sample, &member->last_labels);
    }
    *labels = member->last_labels;
    return member->last_wanted;
}

void roster_forget_profile(struct roster *roster)
{
    roster->profile_number++;
    endpoints_make_room(roster->endpoints);
}
