#include "session/waits.h"

#include "base/hash.h"

struct entry {
    UT_hash_handle hh;
    pid_t tid;
    bool counted;
    struct wait wait;
};

struct waits {
    struct entry *entries;
    observation_handler *deliver;
    void *context;
    uint64_t measured;
};

struct waits *waits_new(observation_handler *deliver, void *context)
{
    struct waits *waits = xcalloc(1, sizeof(*waits));
    waits->deliver = deliver;
    waits->context = context;
    return waits;
}

void waits_free(struct waits *waits)
{
    if (!waits)
        return;
    HASH_RELEASE_ALL(waits->entries, free);
    free(waits);
}

static struct entry *find(const struct waits *waits, pid_t tid)
{
    struct entry *entry;
    HASH_FIND_INT(waits->entries, &tid, entry);
    return entry;
}

static void drop(struct waits *waits, struct entry *entry)
{
    HASH_DEL(waits->entries, entry);
    free(entry);
}

const struct wait *waits_find(const struct waits *waits, pid_t tid)
{
    const struct entry *entry = find(waits, tid);
    return entry ? &entry->wait : NULL;
}

void waits_begin(struct waits *waits, const struct wait *wait)
{
    struct entry *entry = find(waits, wait->observation.sample.tid);
    if (!entry) {
        entry = xcalloc(1, sizeof(*entry));
        entry->tid = wait->observation.sample.tid;
        HASH_ADD_INT(waits->entries, tid, entry);
    } else if (entry->wait.since == wait->since && entry->wait.thinning <= wait->thinning &&
               entry->wait.observation.sample.pid == wait->observation.sample.pid) {
        return;
    }
    entry->wait = *wait;
    entry->counted = false;
}

static void report(struct waits *waits, struct entry *entry, int64_t until)
{
    struct wait *wait = &entry->wait;
    if (until <= wait->reported_until || !wait->observation.sample.stack)
        return;
    wait->observation.time = until;
    wait->observation.sample.ns = (until - wait->reported_until) << wait->thinning;
    wait->reported_until = until;
    waits->measured += !entry->counted;
    entry->counted = true;
    waits->deliver(waits->context, &wait->observation);
}

void waits_end(struct waits *waits, pid_t tid, uint64_t since, int64_t time)
{
    struct entry *entry = find(waits, tid);
    if (!entry)
        return;
    if (entry->wait.since == since)
        report(waits, entry, time);
    drop(waits, entry);
}

void waits_flush(struct waits *waits, const struct sampler *sampler, int64_t now)
{
    for (struct entry *entry = waits->entries; entry; entry = entry->hh.next) {
        /* A thinned wait may yet be read from outside, and then counts only once. */
        if (!entry->wait.observation.sample.stack || entry->wait.thinning)
            continue;
        struct thread thread;
        bool has_run = sampler_get_thread(sampler, entry->tid, &thread);
        if (entry->wait.since ? has_run && thread.waiting_since == entry->wait.since : !has_run)
            report(waits, entry, now);
    }
}

void waits_move(struct waits *waits, struct symbol_copier *copier)
{
    for (struct entry *entry = waits->entries; entry; entry = entry->hh.next)
        observation_move(&entry->wait.observation, copier);
}

uint64_t waits_measured(const struct waits *waits)
{
    return waits->measured;
}
