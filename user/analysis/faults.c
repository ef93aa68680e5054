#include "analysis/faults.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"

#define COMPILING (COST_BIT(COST_COMPILING) | COST_BIT(COST_LOADING))
/* A check of a timestamp takes a few microseconds, so fewer than this hardly matter. */
#define MOST_CPU_NS_PER_CHECK (NS_PER_MS / 4)
#define LEAST_CHECKS 1000
#define LEAST_PERIODS 10
#define LEAST_THROTTLED_PART 20
#define LEAST_POOL_LOOKS 10
#define LEAST_FULL_PART 4

#define SAY(proof, ...) buffer_printf(&(proof)->evidence, __VA_ARGS__)

static double percent(int64_t part, int64_t whole)
{
    return whole ? 100 * (double)part / (double)whole : 0;
}

static double percent_in(const struct proof *proof, enum cost cost)
{
    return percent(proof->ns[cost], proof->costs->ns[COST_ALL]);
}

/* ---- Opcache. Time in the compiler goes to just one of the first four. ---- */

static bool has_opcache_off(const struct cost_group *group, const struct conditions *conditions)
{
    (void)group;
    return conditions->role == ROLE_SERVER &&
           (conditions->opcache == OPCACHE_NOT_LOADED || conditions->opcache == OPCACHE_DISABLED);
}

static bool uses_opcache(const struct conditions *conditions)
{
    return conditions->role == ROLE_SERVER && conditions->opcache == OPCACHE_ON;
}

static bool has_restarted(const struct cost_group *group, const struct conditions *conditions)
{
    (void)group;
    return uses_opcache(conditions) &&
           (conditions->memory_restarts || conditions->key_restarts || conditions->manual_restarts);
}

static bool has_opcache_full(const struct cost_group *group, const struct conditions *conditions)
{
    return uses_opcache(conditions) && (conditions->lacked_memory || conditions->lacked_keys) &&
           !has_restarted(group, conditions);
}

static bool compiles_for_no_known_reason(const struct cost_group *group,
                                         const struct conditions *conditions)
{
    /* A group with a name has labels, and those of a server would have shown its requests. */
    bool may_serve = conditions->role == ROLE_UNKNOWN ? group->has_requests || !*group->name.text
                                                      : conditions->role == ROLE_SERVER;
    return may_serve && !has_opcache_off(group, conditions) && !has_restarted(group, conditions) &&
           !has_opcache_full(group, conditions);
}

static void explain_compiling_time(struct proof *proof)
{
    SAY(proof, "Compiling takes %.1f%%", percent_in(proof, COST_COMPILING));
    if (proof->ns[COST_LOADING])
        SAY(proof, ", and opening, reading and freeing the files %.1f%%",
            percent_in(proof, COST_LOADING));
    SAY(proof, ".");
}

static void explain_opcache_off(struct proof *proof)
{
    SAY(proof, "%s, so each request compiles every file. ",
        proof->conditions->opcache == OPCACHE_DISABLED ? "The setting opcache.enable is off"
                                                       : "The opcache extension is not loaded");
    explain_compiling_time(proof);
    SAY(proof, " What opcache's optimizer would save is not counted.");
}

static void explain_opcache_full(struct proof *proof)
{
    const struct conditions *conditions = proof->conditions;
    if (conditions->lacked_keys)
        SAY(proof, "All %" PRId64 " keys of opcache.max_accelerated_files are taken",
            conditions->opcache_keys);
    else
        SAY(proof, "The %" PRId64 " MiB of opcache.memory_consumption are used up",
            conditions->opcache_bytes >> 20);
    SAY(proof, ", so each request compiles the files that did not fit. ");
    explain_compiling_time(proof);
}

static void explain_restarts(struct proof *proof)
{
    const struct conditions *conditions = proof->conditions;
    SAY(proof,
        "Restarts during the run: %" PRId64 " for lack of memory, %" PRId64
        " for lack of keys, %" PRId64 " by opcache_reset(). ",
        conditions->memory_restarts, conditions->key_restarts, conditions->manual_restarts);
    explain_compiling_time(proof);
}

static void explain_compiling(struct proof *proof)
{
    explain_compiling_time(proof);
    SAY(proof, " %s.",
        proof->conditions->opcache == OPCACHE_ON
            ? "Opcache is on, and was not seen to be full or to restart"
            : "This profile does not tell the state of opcache");
}

static bool checks_timestamps(const struct cost_group *group, const struct conditions *conditions)
{
    int64_t checks = conditions->timestamp_checks, cpu_ns = group->ns[COST_RUNNING];
    return uses_opcache(conditions) && checks >= LEAST_CHECKS &&
           checks >= conditions->opcache_hits / 2 && cpu_ns &&
           checks >= cpu_ns / MOST_CPU_NS_PER_CHECK;
}

static void explain_timestamps(struct proof *proof)
{
    const struct conditions *conditions = proof->conditions;
    SAY(proof,
        "With opcache.validate_timestamps on and opcache.revalidate_freq=%" PRId64
        ", opcache asked the file system about %s%" PRId64 " of the %" PRId64
        " files that it served. %s.",
        conditions->revalidate_s, conditions->revalidate_s ? "up to " : "",
        conditions->timestamp_checks, conditions->opcache_hits,
        proof->bound == SHARE_UNKNOWN
            ? "That time is on the including lines, and only --native tells it apart"
            : "The share is the time in stat()");
}

/* ---- What stacks alone prove ---- */

static void explain_site(struct proof *proof, enum cost cost)
{
    const struct cost_site *site = &proof->costs->sites[cost];
    SAY(proof, "The largest part is in %s%s%s.", site->function, *site->place ? ", from " : "",
        site->place);
    proof->search = site->function;
}

static void explain_autoloading(struct proof *proof)
{
    explain_site(proof, COST_AUTOLOADING);
    SAY(proof, " Asking whether files exist takes %.1f%%. Compiling is not counted.",
        percent_in(proof, COST_SEARCHING));
}

static void explain_collector(struct proof *proof)
{
    explain_site(proof, COST_COLLECTING);
}

static void explain_session(struct proof *proof)
{
    SAY(proof, "Requests are blocked while they open their session. ");
    explain_site(proof, COST_SESSION);
}

static void explain_dns(struct proof *proof)
{
    explain_site(proof, COST_DNS);
}

static void explain_connecting(struct proof *proof)
{
    explain_site(proof, COST_CONNECTING);
    SAY(proof, " Without --native, that includes looking up the host's name.");
}

static int64_t measure_repetition(const struct proof *proof)
{
    return MIN(proof->repetition->ns, proof->costs->ns[COST_ALL]);
}

static void explain_repetition(struct proof *proof)
{
    const struct repetition *repetition = proof->repetition;
    SAY(proof, "Where it is repeated, a request makes %s%.0f calls of %s, on average",
        repetition->is_at_least ? "at least " : "", repetition->calls_per_request,
        repetition->call);
    if (repetition->sites > 1)
        SAY(proof, ", which take %.1f%%. The rest is in %zu other repeated call%s",
            percent(repetition->costliest_ns, proof->costs->ns[COST_ALL]), repetition->sites - 1,
            text_plural(repetition->sites - 1));
    SAY(proof, ".");
    proof->search = repetition->marker;
}

/* ---- The host and the server ---- */

static bool has_xdebug(const struct cost_group *group, const struct conditions *conditions)
{
    return conditions->has_xdebug || (!conditions->role && group->ns[COST_XDEBUG]);
}

static void explain_xdebug(struct proof *proof)
{
    SAY(proof, "PHP's calls go through Xdebug. %s.",
        proof->bound == SHARE_UNKNOWN
            ? "Its cost is spread over all functions, and only --native tells a part of it"
            : "The share is the time in its own code; it slows the interpreter too");
}

static bool is_throttled(const struct cost_group *group, const struct conditions *conditions)
{
    (void)group;
    return conditions->quota_periods >= LEAST_PERIODS && conditions->throttled_periods &&
           conditions->throttled_ns >= conditions->quota_watched_ns / LEAST_THROTTLED_PART;
}

static void explain_throttling(struct proof *proof)
{
    SAY(proof, "The cgroup used up its CPU quota in %.0f%% of the periods in which it ran. %s.",
        percent(proof->conditions->throttled_periods, proof->conditions->quota_periods),
        proof->bound != SHARE_UNKNOWN   ? "The share is all waiting for a CPU"
        : proof->info->mode == MODE_CPU ? "To measure the wait, record with --mode wall"
                                        : "Little of the wait is in this profile");
}

static bool is_not_throttled(const struct cost_group *group, const struct conditions *conditions)
{
    return !is_throttled(group, conditions);
}

static void explain_cpu_wait(struct proof *proof)
{
    SAY(proof, "Threads were ready to run, and had no CPU");
    if (profile_is_time(proof->info))
        SAY(proof, ", for %s in all", duration_format(proof->ns[COST_RUNNABLE]).text);
    SAY(proof, ".");
}

static bool has_pool_full(const struct cost_group *group, const struct conditions *conditions)
{
    (void)group;
    return conditions->pool_looks >= LEAST_POOL_LOOKS && conditions->pool_full_ns &&
           conditions->pool_full_ns >= conditions->pool_watched_ns / LEAST_FULL_PART;
}

static void explain_pool(struct proof *proof)
{
    const struct conditions *conditions = proof->conditions;
    SAY(proof,
        "With pm.max_children=%" PRId64
        ", no worker was free for about %.0f%% of the run, by %" PRId64
        " looks at FPM's scoreboard. A request waits for one before PHP sees it, so no profile "
        "holds that time.",
        conditions->max_workers, percent(conditions->pool_full_ns, conditions->pool_watched_ns),
        conditions->pool_looks);
}

static const struct fault faults[] = {
    {.id = "opcache_off",
     .title = "Opcache is off",
     .remedy = "Load opcache and set opcache.enable=1 in the server's php.ini, see that the pool "
               "does not turn it off, and restart PHP.",
     .search = "[compile]",
     .holds = has_opcache_off,
     .costs = COMPILING,
     .bound = SHARE_AT_LEAST,
     .least_share = 0.05,
     .explain = explain_opcache_off},
    {.id = "opcache_full",
     .title = "Opcache is full",
     .remedy = "Raise the setting that has run out, opcache.memory_consumption or "
               "opcache.max_accelerated_files, and restart PHP.",
     .search = "[compile]",
     .holds = has_opcache_full,
     .costs = COMPILING,
     .least_share = 0.05,
     .explain = explain_opcache_full},
    {.id = "opcache_restarting",
     .title = "Opcache restarts, and forgets all code",
     .remedy =
         "Raise opcache.memory_consumption if it lacks memory, or "
         "opcache.max_accelerated_files if it lacks keys. Call opcache_reset() only to deploy.",
     .search = "[compile]",
     .holds = has_restarted,
     .costs = COMPILING,
     .least_share = 0.05,
     .explain = explain_restarts},
    {.id = "compiling",
     .title = "PHP compiles much code",
     .remedy =
         "Under a server, see that opcache is on, warm and large enough, and that the code is "
         "not rewritten, in opcache's blacklist or passed to eval. A script that runs once "
         "gains only from opcache.file_cache.",
     .search = "[compile]",
     .holds = compiles_for_no_known_reason,
     .costs = COMPILING,
     .least_share = 0.1,
     .explain = explain_compiling},
    {.id = "timestamp_checks",
     .title = "Opcache checks the timestamps of files in most requests",
     .remedy = "Raise opcache.revalidate_freq, or set opcache.validate_timestamps=0 and reload PHP "
               "when you deploy.",
     .holds = checks_timestamps,
     .costs = COST_BIT(COST_CHECKING),
     .is_proved_by_conditions = true,
     .explain = explain_timestamps},
    {.id = "autoloading",
     .title = "Autoloading classes takes much time",
     .remedy = "Run 'composer dump-autoload --classmap-authoritative', or give your own autoloader "
               "a map of classes. Load the classes that each request needs with opcache.preload.",
     .costs = COST_BIT(COST_AUTOLOADING),
     .least_share = 0.05,
     .explain = explain_autoloading},
    {.id = "xdebug",
     .title = "Xdebug is loaded and at work",
     .remedy =
         "Remove zend_extension=xdebug from this PHP's ini files, or set xdebug.mode=off, and "
         "restart PHP.",
     .holds = has_xdebug,
     .costs = COST_BIT(COST_XDEBUG),
     .bound = SHARE_AT_LEAST,
     .is_proved_by_conditions = true,
     .explain = explain_xdebug},
    {.id = "cycle_collector",
     .title = "The cycle collector takes much time",
     .remedy = "Call gc_disable() around code that builds many objects and keeps them, if memory "
               "allows. Call gc_collect_cycles() less often.",
     .costs = COST_BIT(COST_COLLECTING),
     .least_share = 0.05,
     .explain = explain_collector},
    {.id = "session_lock",
     .title = "Requests wait for their session",
     .remedy =
         "One request at a time holds a session's lock. Call session_write_close() before slow "
         "work, or start with read_and_close. If the sessions are on a server, see too how "
         "fast that answers.",
     .costs = COST_BIT(COST_SESSION),
     .least_share = 0.05,
     .explain = explain_session},
    {.id = "dns",
     .title = "Looking up host names takes much time",
     .remedy =
         "Run a caching resolver on the host, or keep the answers. End a full name with a dot, "
         "so that the search domains are not tried.",
     .costs = COST_BIT(COST_DNS),
     .least_share = 0.05,
     .explain = explain_dns},
    {.id = "connecting",
     .title = "Setting up connections takes much time",
     .remedy = "Keep connections between requests, as PDO::ATTR_PERSISTENT, mysqli's 'p:' and "
               "Redis::pconnect() do, or connect through a pooler on this host.",
     .costs = COST_BIT(COST_CONNECTING),
     .least_share = 0.05,
     .explain = explain_connecting},
    {.id = "cpu_throttled",
     .title = "A cgroup's CPU limit holds PHP back",
     .remedy =
         "Raise or remove the limit: the container's CPU limit, or the unit's CPUQuota. Fewer "
         "workers use it up less suddenly.",
     .search = "[waiting for cpu]",
     .holds = is_throttled,
     .costs = COST_BIT(COST_RUNNABLE),
     .bound = SHARE_AT_MOST,
     .least_share = 0.05,
     .is_proved_by_conditions = true,
     .explain = explain_throttling},
    {.id = "cpu_wait",
     .title = "PHP waits for a CPU",
     .remedy = "Add CPUs, move other work off the host, or run fewer workers. In a container, see "
               "its CPU limit; in a VM, its steal time.",
     .search = "[waiting for cpu]",
     .holds = is_not_throttled,
     .costs = COST_BIT(COST_RUNNABLE),
     .least_share = 0.1,
     .explain = explain_cpu_wait},
    {.id = "pool_full",
     .title = "Every worker of a pool is busy",
     .remedy =
         "If the workers mostly wait and memory allows, raise pm.max_children. If they mostly "
         "run, add CPUs or make requests cheaper.",
     .holds = has_pool_full,
     .is_proved_by_conditions = true,
     .explain = explain_pool},
    {.id = "n_plus_one",
     .title = "Requests repeat a call (N+1)",
     .remedy = "Fetch all the items in one call before the loop, as with IN (...), a join, eager "
               "loading or MGET.",
     .measure = measure_repetition,
     .least_share = 0.1,
     .explain = explain_repetition},
};

const struct fault *faults_all(size_t *count)
{
    *count = COUNT_OF(faults);
    return faults;
}
