#include "push/courier.h"

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"

#define FIRST_BACKOFF_NS (250 * NS_PER_MS)
#define MAX_BACKOFF_NS (10 * NS_PER_S)
#define TEND_EVERY_NS (60 * NS_PER_S)
#define REPEAT_WARNINGS_NS (60 * NS_PER_S)
/* libcurl asks about once a second whether to give up. */
#define JOIN_GRACE_NS (2 * NS_PER_S)
#define NEVER INT64_MAX

struct courier {
    const struct sink *sink;
    pthread_t thread;
    bool started;
    _Atomic int64_t give_up_ns;
    int64_t next_full_warning_ns;

    pthread_mutex_t lock; /* guards the rest, and is never held while the sink works */
    pthread_cond_t changed;
    struct sink_config config;
    bool reconfigured;
    struct queue queue;
    uint64_t retries;
    bool failing;
    unsigned failures; /* in a row */
    int64_t next_attempt_ns;
};

/* What only the thread touches. */
struct worker {
    struct courier *courier;
    struct sink_config config;
    void *state;
    unsigned short random[3];
    int64_t next_warning_ns[VERDICT_RETRY + 1];
    bool warned_of_outage;
};

int64_t courier_backoff_ns(unsigned failures, double chance)
{
    int64_t most = MIN(FIRST_BACKOFF_NS << MIN(failures - 1, 16), MAX_BACKOFF_NS);
    return (int64_t)((double)most * (1 + chance) / 2);
}

static struct timespec timespec_of(int64_t ns)
{
    return (struct timespec){ns / NS_PER_S, ns % NS_PER_S};
}

static bool may_warn(int64_t *next_ns)
{
    int64_t now_ns = clock_now_ns();
    if (now_ns < *next_ns)
        return false;
    *next_ns = now_ns + REPEAT_WARNINGS_NS;
    return true;
}

static void report(struct worker *worker, enum verdict verdict, const char *problem)
{
    static const char *const consequences[] = {"took a profile, with a warning",
                                               "refused a profile, which is dropped",
                                               "takes nothing for now, so profiles are queued"};
    const char *name = worker->courier->sink->name;
    verdict = MIN(verdict, VERDICT_RETRY);
    if (*problem && may_warn(&worker->next_warning_ns[verdict])) {
        log_warning("%s %s: %s", name, consequences[verdict], problem);
        worker->warned_of_outage |= verdict == VERDICT_RETRY;
    }
    if (verdict == VERDICT_DELIVERED && worker->warned_of_outage) {
        log_note("%s takes profiles again", name);
        worker->warned_of_outage = false;
    }
}

/* These functions are called with the lock, and let go of it meanwhile. */
static void adopt_config(struct worker *worker)
{
    struct courier *courier = worker->courier;
    worker->config = courier->config;
    courier->reconfigured = false;
    courier->failures = 0;
    courier->next_attempt_ns = 0;
    pthread_mutex_unlock(&courier->lock);
    if (worker->state)
        courier->sink->close(worker->state);
    worker->state =
        worker->config.enabled ? courier->sink->open(courier->sink, &worker->config) : NULL;
    memset(worker->next_warning_ns, 0, sizeof(worker->next_warning_ns));
    pthread_mutex_lock(&courier->lock);
}

static void tend(struct worker *worker)
{
    struct courier *courier = worker->courier;
    pthread_mutex_unlock(&courier->lock);
    if (worker->state && courier->sink->tend)
        courier->sink->tend(worker->state, &worker->config);
    pthread_mutex_lock(&courier->lock);
}

static void deliver_next(struct worker *worker)
{
    struct courier *courier = worker->courier;
    struct delivery delivery = {&worker->config, queue_take(&courier->queue), &courier->give_up_ns};
    int64_t expiry_ns = courier->sink->expiry_ns;
    if (expiry_ns && clock_epoch_ns() - delivery.parcel->start_epoch_ns > expiry_ns) {
        queue_settle_taken(&courier->queue, FATE_EXPIRED);
        return;
    }
    pthread_mutex_unlock(&courier->lock);
    enum verdict verdict = courier->sink->deliver(worker->state, &delivery);
    report(worker, verdict, delivery.problem.text);
    pthread_mutex_lock(&courier->lock);

    courier->failing = verdict != VERDICT_DELIVERED;
    if (verdict == VERDICT_DELIVERED || verdict == VERDICT_REJECTED) {
        queue_settle_taken(&courier->queue, courier->failing ? FATE_REJECTED : FATE_DELIVERED);
        courier->failures = 0;
        return;
    }
    queue_return_taken(&courier->queue, verdict == VERDICT_RETRY_LATER);
    courier->retries++;
    int64_t backoff_ns = courier_backoff_ns(++courier->failures, erand48(worker->random));
    courier->next_attempt_ns = clock_now_ns() + MAX(backoff_ns, delivery.retry_after_ns);
}

static void *work(void *context)
{
    struct courier *courier = context;
    struct worker worker = {courier};
    int64_t seed = clock_epoch_ns(), next_tending_ns = 0;
    memcpy(worker.random, &seed, sizeof(worker.random));

    pthread_mutex_lock(&courier->lock);
    for (;;) {
        int64_t now_ns = clock_now_ns();
        int64_t attempt_ns = courier->queue.parcels ? courier->next_attempt_ns : NEVER;
        if (courier->reconfigured) {
            adopt_config(&worker);
            next_tending_ns = 0;
        } else if (!worker.state && courier->queue.parcels) {
            queue_settle_rest(&courier->queue, FATE_ABANDONED);
        } else if (courier->give_up_ns != NEVER && MAX(now_ns, attempt_ns) >= courier->give_up_ns) {
            break;
        } else if (now_ns >= attempt_ns) {
            deliver_next(&worker);
        } else if (now_ns >= next_tending_ns) {
            tend(&worker);
            next_tending_ns = now_ns + TEND_EVERY_NS;
        } else {
            struct timespec until = timespec_of(MIN(attempt_ns, next_tending_ns));
            pthread_cond_clockwait(&courier->changed, &courier->lock, CLOCK_MONOTONIC, &until);
        }
    }
    pthread_mutex_unlock(&courier->lock);
    if (worker.state)
        courier->sink->close(worker.state);
    return NULL;
}

struct courier *courier_new(const struct sink *sink)
{
    struct courier *courier = xcalloc(1, sizeof(*courier));
    courier->sink = sink;
    courier->give_up_ns = NEVER;
    pthread_mutex_init(&courier->lock, NULL);
    pthread_cond_init(&courier->changed, NULL);
    return courier;
}

/* The thread takes no signal: SIGPIPE and SIGXFSZ become errors, and the rest are the caller's. */
static void start(struct courier *courier)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&courier->thread, NULL, work, courier) != 0)
        out_of_memory();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_setname_np(courier->thread, courier->sink->name);
    courier->started = true;
}

static void unlock_and_wake(struct courier *courier)
{
    pthread_mutex_unlock(&courier->lock);
    pthread_cond_signal(&courier->changed);
}

void courier_configure(struct courier *courier, const struct sink_config *config)
{
    pthread_mutex_lock(&courier->lock);
    courier->config = *config;
    courier->queue.limit = config->queue_size;
    courier->reconfigured = true;
    unlock_and_wake(courier);
    if (config->enabled && !courier->started)
        start(courier);
}

void courier_send(struct courier *courier, struct parcel *parcel)
{
    parcel_shrink(parcel);
    pthread_mutex_lock(&courier->lock);
    const struct amount *dropped = &courier->queue.ledger.settled[FATE_QUEUE_FULL];
    uint64_t before = dropped->profiles;
    queue_add(&courier->queue, parcel);
    uint64_t after = dropped->profiles;
    unlock_and_wake(courier);
    if (after > before && may_warn(&courier->next_full_warning_ns))
        log_warning("the queue for %s is full, so profiles are dropped (%" PRIu64
                    " so far); a larger queue_size holds more",
                    courier->sink->name, after);
}

struct courier_counts courier_counts(struct courier *courier)
{
    pthread_mutex_lock(&courier->lock);
    struct courier_counts counts = {courier->queue.ledger, courier->retries, courier->failing};
    pthread_mutex_unlock(&courier->lock);
    return counts;
}

void courier_finish(struct courier *courier, int64_t deadline_ns)
{
    pthread_mutex_lock(&courier->lock);
    courier->give_up_ns = deadline_ns;
    courier->failures = 0;
    courier->next_attempt_ns = 0;
    unlock_and_wake(courier);
}

struct courier_counts courier_free(struct courier *courier)
{
    int64_t patience_ns = MAX(courier->give_up_ns - clock_now_ns(), 0) + JOIN_GRACE_NS;
    struct timespec until = timespec_of(clock_epoch_ns() + patience_ns);
    /* A thread that is stuck in a dead file system or resolver keeps its courier. */
    bool stuck = courier->started && pthread_timedjoin_np(courier->thread, NULL, &until) != 0;
    pthread_mutex_lock(&courier->lock);
    queue_settle_rest(&courier->queue, FATE_ABANDONED);
    pthread_mutex_unlock(&courier->lock);
    struct courier_counts counts = courier_counts(courier);
    if (!stuck) {
        pthread_cond_destroy(&courier->changed);
        pthread_mutex_destroy(&courier->lock);
        free(courier);
    }
    return counts;
}
