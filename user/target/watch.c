#include "target/watch.h"

#include "base/clock.h"
#include "php/settings.h"

/* A target's counters may hold anything. No true one grows by more between two looks. */
#define MOST_GROWTH UINT32_MAX
#define STEADY_LOOKS 10

static void take_settings(struct conditions *conditions, const struct php_settings *settings)
{
    conditions->role = settings->is_server   ? ROLE_SERVER
                       : settings->is_script ? ROLE_SCRIPT
                                             : ROLE_UNKNOWN;
    conditions->has_xdebug = settings->has_xdebug;
    if (!settings->is_opcache_known)
        return;
    conditions->opcache = settings->is_opcache_enabled  ? OPCACHE_ON
                          : settings->is_opcache_loaded ? OPCACHE_DISABLED
                                                        : OPCACHE_NOT_LOADED;
    conditions->validates_timestamps = settings->validates_timestamps;
    conditions->revalidate_s = settings->revalidate_s;
}

void watch_read_settings(struct watch *watch, const struct php_process *member, const char *pool,
                         int64_t now_ns)
{
    struct proc_maps maps;
    struct php_settings settings;
    if (proc_maps_read(member->pid, &maps) < 0)
        return;
    if (php_read_settings(member, &maps, &settings)) {
        watch->settings_read_ns = now_ns;
        take_settings(&watch->conditions, &settings);
        if (*pool && !watch->slots.count)
            watch->slots =
                php_scoreboard_find_slots(member->pid, &maps, pool, &member->runtime->layout);
        watch->conditions.max_workers = watch->slots.count;
        watch->quota_path = watch->quota_path ?: quota_find(member->pid);
    }
    proc_maps_free(&maps);
}

bool watch_is_steady(const struct watch *watch)
{
    return watch->equal_looks > STEADY_LOOKS;
}

/* 0 for a counter that was set back. */
static int64_t growth(uint64_t before, uint64_t after)
{
    return after - before <= MOST_GROWTH ? (int64_t)(after - before) : 0;
}

static void read_opcache(struct watch *watch, const struct php_process *member, int64_t now_ns)
{
    struct conditions *conditions = &watch->conditions;
    struct opcache_usage usage;
    if (!php_read_opcache_usage(member->pid, &member->opcache, &usage))
        return;
    bool lacks_keys = usage.counts.keys == usage.counts.max_keys;
    conditions->opcache_bytes = (int64_t)(member->opcache.end - member->opcache.start);
    conditions->opcache_keys = usage.counts.max_keys;
    conditions->lacked_keys |= usage.is_full && lacks_keys;
    conditions->lacked_memory |= usage.is_full && !lacks_keys;
    if (watch->opcache_seen_ns && watch->opcache_id == member->opcache.id) {
#define GROWTH(counter) growth(watch->opcache.counts.counter, usage.counts.counter)
        conditions->memory_restarts += GROWTH(memory_restarts);
        conditions->key_restarts += GROWTH(key_restarts);
        conditions->manual_restarts += GROWTH(manual_restarts);
        conditions->opcache_hits += GROWTH(hits);
        if (conditions->revalidate_s > 0)
            watch->due_checks += usage.counts.scripts * (double)(now_ns - watch->opcache_seen_ns) /
                                 NS_PER_S / (double)conditions->revalidate_s;
    }
    watch->opcache = usage;
    watch->opcache_id = member->opcache.id;
    watch->opcache_seen_ns = now_ns;
}

/*
 * Looks grow rarer, so each stands for the time since the one before. But when a steady pool has
 * changed, that time is long, and it is not known how much of it came before the change.
 */
static void read_pool(struct watch *watch, const struct php_process *member, int64_t now_ns)
{
    struct conditions *conditions = &watch->conditions;
    int busy = php_scoreboard_count_busy(member->pid, watch->slots, &member->runtime->layout);
    if (busy < 0)
        return;
    bool is_full = busy == conditions->max_workers, has_changed = is_full != watch->was_full;
    if (watch->pool_seen_ns && !(has_changed && watch_is_steady(watch))) {
        int64_t ns = now_ns - watch->pool_seen_ns;
        conditions->pool_looks++;
        conditions->pool_watched_ns += ns;
        conditions->pool_full_ns += is_full ? ns : 0;
    }
    watch->pool_seen_ns = now_ns;
    watch->was_full = is_full;
    watch->equal_looks = has_changed ? 0 : watch->equal_looks;
}

static void read_quota(struct watch *watch, int64_t now_ns)
{
    struct conditions *conditions = &watch->conditions;
    struct quota_usage usage;
    if (!quota_read(watch->quota_path, &usage))
        return;
    if (watch->quota_seen_ns && usage.periods >= watch->quota.periods) {
        conditions->quota_watched_ns += now_ns - watch->quota_seen_ns;
        conditions->quota_periods += usage.periods - watch->quota.periods;
        conditions->throttled_periods += usage.throttled_periods - watch->quota.throttled_periods;
        conditions->throttled_ns += usage.throttled_ns - watch->quota.throttled_ns;
    }
    watch->quota = usage;
    watch->quota_seen_ns = now_ns;
}

void watch_read_counters(struct watch *watch, const struct php_process *member, int64_t now_ns)
{
    if (!member) {
        /* What happens while it is away is not known to be about it. */
        watch->quota_seen_ns = watch->pool_seen_ns = 0;
        return;
    }
    struct conditions *conditions = &watch->conditions;
    conditions->last_epoch_s = clock_epoch_ns() / NS_PER_S;
    conditions->first_epoch_s = conditions->first_epoch_s ?: conditions->last_epoch_s;
    read_opcache(watch, member, now_ns);
    if (watch->slots.count)
        read_pool(watch, member, now_ns);
    if (watch->quota_path)
        read_quota(watch, now_ns);
    watch->equal_looks++;
}

void watch_end(struct watch *watch, condition_list *list)
{
    struct conditions *conditions = &watch->conditions;
    if (conditions->validates_timestamps)
        conditions->timestamp_checks =
            conditions->revalidate_s > 0
                ? (int64_t)MIN(watch->due_checks, (double)conditions->opcache_hits)
                : conditions->opcache_hits;
    if (watch->settings_read_ns)
        conditions_add(list, conditions);
    free(watch->quota_path);
}
