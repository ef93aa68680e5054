/* What stacks cannot show: how a group of processes is set up, and what befell it in a run. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "symbol/labels.h"
#include "symbol/symbols.h"

/* Samples that agree in all of these are of one group. */
#define GROUP_LABELS                                                                               \
    (LABEL_BIT(LABEL_POOL) | LABEL_BIT(LABEL_CONTAINER) | LABEL_BIT(LABEL_POD) |                   \
     LABEL_BIT(LABEL_UNIT) | LABEL_BIT(LABEL_PHP_VERSION))
/* In one list. Further ones are dropped. */
#define MAX_CONDITIONS 1024

/* Those labels as clean text: "pool www, unit php8.2-fpm.service, php_version 8.2.32". */
struct group_name {
    char text[384];
};

/* The numbers of both are stored. */
enum php_role {
    ROLE_UNKNOWN,
    ROLE_SCRIPT, /* it compiles each file once, with or without opcache */
    ROLE_SERVER,
};

enum opcache_state {
    OPCACHE_UNKNOWN,
    OPCACHE_NOT_LOADED,
    OPCACHE_DISABLED,
    OPCACHE_ON,
};

/* A number that is not known is 0. */
struct conditions {
    struct group_name group;
    int64_t first_epoch_s, last_epoch_s;
    int64_t role, opcache, has_xdebug;
    int64_t validates_timestamps, revalidate_s;
    int64_t opcache_bytes, opcache_keys; /* what it has room for */
    int64_t lacked_memory, lacked_keys;  /* at some look */
    int64_t memory_restarts, key_restarts, manual_restarts;
    int64_t opcache_hits, timestamp_checks; /* the second follows from the first and the settings */
    int64_t quota_watched_ns, throttled_ns; /* of the cgroup that limits its CPU time */
    int64_t quota_periods, throttled_periods;
    int64_t max_workers, pool_looks;
    int64_t pool_watched_ns, pool_full_ns;
};

/* A group is in it more than once if its processes, or its runs, were set up differently. */
typedef ARRAY(struct conditions) condition_list;

/* By enum label; a value is any bytes, or NULL. */
struct group_name group_name_of(const char *const values[LABEL_COUNT]);
struct group_name group_name_of_labels(const struct symbols *symbols, uint32_t labels);

/* Sums it with one of the same group and settings, if there is one. */
void conditions_add(condition_list *list, const struct conditions *conditions);
void conditions_add_all(condition_list *list, const condition_list *from);
/* Whether they touch that span of time, where 0 is no bound. */
bool conditions_touch(const struct conditions *conditions, int64_t since_epoch_ns,
                      int64_t until_epoch_ns);

/* As files hold them: "role=2 opcache=3;pool www". */
void conditions_append_text(struct buffer *out, const struct conditions *conditions);
/* Passes over names from a later release. False if it is not of that form. */
bool conditions_parse(const char *text, struct conditions *conditions);
