#include "target/lookout.h"

#include <string.h>
#include <xxhash.h>

#include "base/clock.h"
#include "target/watch.h"

#define MAX_WATCHES 256
#define SHORTEST_PAUSE_NS (100 * NS_PER_MS)
#define LONGEST_PAUSE_NS (5 * NS_PER_S)
/* While some pool changes, the pause is this part of the time so far. */
#define PAUSES_PER_RUN 20
#define PAUSE_GROWTH 3
/* The ring must not wait long. A round that is cut short goes on at the next. */
#define ROUND_NS (5 * NS_PER_MS)
#define LAST_ROUND_NS (200 * NS_PER_MS)
/* A worker's first sample can come before its pool's settings are in force. */
#define SETTLING_NS NS_PER_S

struct post {
    UT_hash_handle hh;
    uint64_t key;
    const struct sampled_process *member; /* only for the length of a round */
    int64_t first_ns;
    struct watch watch;
};

struct lookout {
    struct tracker *tracker;
    struct post *posts;
    size_t next_post;
    int64_t first_ns, pause_ns, due_ns;
    condition_list conditions; /* of the watches that have ended */
};

struct lookout *lookout_new(struct tracker *tracker)
{
    struct lookout *lookout = xcalloc(1, sizeof(*lookout));
    lookout->tracker = tracker;
    return lookout;
}

static void end_post(struct lookout *lookout, struct post *post)
{
    watch_end(&post->watch, &lookout->conditions);
    HASH_DEL(lookout->posts, post);
    free(post);
}

static void end_all(struct lookout *lookout)
{
    for (struct post *post = lookout->posts; post; post = post->hh.next)
        watch_end(&post->watch, &lookout->conditions);
    HASH_RELEASE_ALL(lookout->posts, free);
}

void lookout_free(struct lookout *lookout)
{
    if (!lookout)
        return;
    end_all(lookout);
    ARRAY_FREE(lookout->conditions);
    free(lookout);
}

int64_t lookout_due_ns(const struct lookout *lookout)
{
    return lookout->tracker->sampled.by_pid ? lookout->due_ns : INT64_MAX;
}

static struct post *post_of(struct lookout *lookout, struct sampled_process *process,
                            int64_t now_ns)
{
    if (!process->watch) {
        struct group_name group = sampled_group(process);
        process->watch = XXH3_64bits_withSeed(group.text, strlen(group.text), process->lineage);
    }
    struct post *post;
    HASH_FIND(hh, lookout->posts, &process->watch, sizeof(process->watch), post);
    if (post || HASH_COUNT(lookout->posts) >= MAX_WATCHES)
        return post;
    post = xcalloc(1, sizeof(*post));
    post->key = process->watch;
    post->first_ns = now_ns;
    post->watch.conditions.group = sampled_group(process);
    HASH_ADD(hh, lookout->posts, key, sizeof(post->key), post);
    return post;
}

static void choose_members(struct lookout *lookout, int64_t now_ns)
{
    struct post *post, *next;
    for (post = lookout->posts; post; post = post->hh.next)
        post->member = NULL;
    for (struct sampled_process *process = lookout->tracker->sampled.by_pid; process;
         process = process->hh.next) {
        bool is_master = !*process->pool && !strcmp(process->runtime->sapi, "fpm-fcgi");
        post = process->is_wanted && !process->refused && !is_master
                   ? post_of(lookout, process, now_ns)
                   : NULL;
        /* The youngest is the least likely to be about to end. */
        if (post)
            post->member = process;
    }
    /* While there is room, a pool keeps its counters though all its workers be replaced. */
    HASH_ITER (hh, lookout->posts, post, next)
        if (!post->member && HASH_COUNT(lookout->posts) > MAX_WATCHES / 2)
            end_post(lookout, post);
}

static void look_at(const struct lookout *lookout, struct post *post, bool is_last, int64_t now_ns)
{
    const struct tracker *tracker = lookout->tracker;
    struct watch *watch = &post->watch;
    struct process process;
    if (!post->member || !sampler_get_process(tracker->sampler, post->member->pid, &process) ||
        process.serial != post->member->serial ||
        !runtimes_find(&tracker->runtimes, process.engine)) {
        watch_read_counters(watch, NULL, now_ns);
        return;
    }
    struct php_process member = runtimes_process(&tracker->runtimes, post->member->pid, &process);
    int64_t settled_ns = post->first_ns + SETTLING_NS;
    if (!watch->settings_read_ns || is_last ||
        (watch->settings_read_ns < settled_ns && now_ns >= settled_ns))
        watch_read_settings(watch, &member, post->member->pool, now_ns);
    watch_read_counters(watch, &member, now_ns);
}

static void make_round(struct lookout *lookout, bool is_last, int64_t now_ns)
{
    choose_members(lookout, now_ns);
    size_t count = HASH_COUNT(lookout->posts);
    struct post *post = lookout->posts;
    for (size_t i = 0; post && i < lookout->next_post % count; i++)
        post = post->hh.next;
    int64_t end_ns = clock_thread_cpu_ns() + (is_last ? LAST_ROUND_NS : ROUND_NS);
    for (size_t i = 0; post && i < count && clock_thread_cpu_ns() < end_ns; i++) {
        look_at(lookout, post, is_last, now_ns);
        lookout->next_post++;
        post = post->hh.next ?: lookout->posts;
    }
}

static bool is_steady(const struct lookout *lookout)
{
    for (const struct post *post = lookout->posts; post; post = post->hh.next)
        if (post->member && !watch_is_steady(&post->watch))
            return false;
    return true;
}

void lookout_look(struct lookout *lookout, int64_t now_ns)
{
    make_round(lookout, false, now_ns);
    lookout->first_ns = lookout->first_ns ?: now_ns;
    int64_t pause_ns = (now_ns - lookout->first_ns) / PAUSES_PER_RUN;
    /* Waking up for a look costs as much as a dozen samples. */
    if (is_steady(lookout))
        pause_ns = MAX(pause_ns, PAUSE_GROWTH * lookout->pause_ns);
    lookout->pause_ns = pause_ns = MIN(MAX(pause_ns, SHORTEST_PAUSE_NS), LONGEST_PAUSE_NS);
    /* Even pauses could fall in step with requests that come by a clock. */
    lookout->due_ns = now_ns + pause_ns * (70 + arc4random_uniform(31)) / 100;
}

void lookout_finish(struct lookout *lookout, int64_t now_ns)
{
    make_round(lookout, true, now_ns);
    end_all(lookout);
}

const condition_list *lookout_conditions(const struct lookout *lookout)
{
    return &lookout->conditions;
}
