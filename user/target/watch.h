/* The conditions of one pool, or of a command and its forks, from repeated looks at a member. */
#pragma once

#include "php/opcache.h"
#include "php/scoreboard.h"
#include "proc/quota.h"
#include "symbol/conditions.h"

/* Set the group of `conditions` in a zeroed one. */
struct watch {
    struct conditions conditions;
    int64_t settings_read_ns; /* 0: never, so nothing is known */
    struct pool_slots slots;
    int64_t pool_seen_ns;
    struct opcache_usage opcache;
    uint64_t opcache_id;
    int64_t opcache_seen_ns;
    double due_checks; /* of timestamps, if each file is used all the time */
    char *quota_path;
    struct quota_usage quota;
    int64_t quota_seen_ns;
    bool was_full;
    uint32_t equal_looks; /* in a row, at whether its pool is full */
};

/* `pool` is "" outside FPM. */
void watch_read_settings(struct watch *watch, const struct php_process *member, const char *pool,
                         int64_t now_ns);
/* `member` is NULL if none is left. */
void watch_read_counters(struct watch *watch, const struct php_process *member, int64_t now_ns);
/* Whether its last looks agree, so that fewer will do. */
bool watch_is_steady(const struct watch *watch);
/* Adds what it has learned to the list, and frees its parts. */
void watch_end(struct watch *watch, condition_list *list);
