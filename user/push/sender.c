#include "push/sender.h"

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"

#define CLEAN_UP_EVERY_NS (60 * NS_PER_S)
#define REPEAT_WARNINGS_NS (60 * NS_PER_S)
/* libcurl asks about once a second whether to give up. */
#define JOIN_GRACE_NS (2 * NS_PER_S)

struct sender {
    const struct destination *destination;
    pthread_t thread;
    _Atomic int64_t give_up_ns;
    int64_t next_full_warning_ns;

    /* Only the thread touches these. */
    struct destination_config config;
    void *state; /* the destination's; NULL while that is turned off */
    int64_t next_warning_ns[ATTEMPT_RETRY + 1];
    bool warned_of_outage;

    pthread_mutex_t lock; /* guards the rest, and is never held while the destination works */
    pthread_cond_t changed;
    struct destination_config next_config;
    bool reconfigured;
    struct queue queue;
};

static struct timespec timespec_of(int64_t ns)
{
    return (struct timespec){.tv_sec = ns / NS_PER_S, .tv_nsec = ns % NS_PER_S};
}

static bool may_warn(int64_t *next_ns)
{
    int64_t now_ns = clock_now_ns();
    if (now_ns < *next_ns)
        return false;
    *next_ns = now_ns + REPEAT_WARNINGS_NS;
    return true;
}

static const char *cargo_of(const struct sender *sender)
{
    return sender->destination->takes_requests ? "requests" : "profiles";
}

static void report(struct sender *sender, enum attempt_result result, const char *problem)
{
    static const char *const for_profiles[] = {"took a profile, with a warning",
                                               "refused a profile, which is dropped",
                                               "takes nothing for now, so profiles are queued"};
    static const char *const for_requests[] = {"took requests, with a warning",
                                               "refused requests, which are dropped",
                                               "takes nothing for now, so requests are queued"};
    const char *const *consequences =
        sender->destination->takes_requests ? for_requests : for_profiles;
    const char *name = sender->destination->name;
    result = MIN(result, ATTEMPT_RETRY);
    if (*problem && may_warn(&sender->next_warning_ns[result])) {
        log_warning("%s %s: %s", name, consequences[result], problem);
        sender->warned_of_outage |= result == ATTEMPT_RETRY;
    }
    if (result == ATTEMPT_DELIVERED && sender->warned_of_outage) {
        log_note("%s takes %s again", name, cargo_of(sender));
        sender->warned_of_outage = false;
    }
}

/* These functions are called with the lock, and let go of it meanwhile. */
static void adopt_config(struct sender *sender)
{
    sender->config = sender->next_config;
    sender->reconfigured = false;
    queue_hurry(&sender->queue);
    pthread_mutex_unlock(&sender->lock);
    if (sender->state)
        sender->destination->close(sender->state);
    sender->state = sender->config.enabled
                        ? sender->destination->open(sender->destination, &sender->config)
                        : NULL;
    memset(sender->next_warning_ns, 0, sizeof(sender->next_warning_ns));
    pthread_mutex_lock(&sender->lock);
}

static void clean_up(struct sender *sender)
{
    pthread_mutex_unlock(&sender->lock);
    if (sender->state && sender->destination->clean_up)
        sender->destination->clean_up(sender->state, &sender->config);
    pthread_mutex_lock(&sender->lock);
}

static void deliver_next(struct sender *sender)
{
    struct attempt attempt = {.destination = sender->destination,
                              .config = &sender->config,
                              .upload = queue_take(&sender->queue),
                              .give_up_ns = &sender->give_up_ns};
    int64_t expiry_ns = sender->destination->expiry_ns;
    if (expiry_ns && clock_epoch_ns() - attempt.upload->start_epoch_ns > expiry_ns) {
        queue_finish_taken(&sender->queue, UPLOAD_EXPIRED);
        return;
    }
    pthread_mutex_unlock(&sender->lock);
    enum attempt_result result = sender->destination->deliver(sender->state, &attempt);
    report(sender, result, attempt.problem.text);
    pthread_mutex_lock(&sender->lock);
    queue_end_attempt(&sender->queue, result, clock_now_ns(), attempt.retry_after_ns);
}

static void *work(void *context)
{
    struct sender *sender = context;
    int64_t next_clean_up_ns = 0;
    pthread_mutex_lock(&sender->lock);
    for (;;) {
        int64_t now_ns = clock_now_ns(), attempt_ns = queue_due_ns(&sender->queue);
        if (sender->reconfigured) {
            adopt_config(sender);
            next_clean_up_ns = 0;
        } else if (!sender->state && sender->queue.uploads) {
            queue_finish_rest(&sender->queue, UPLOAD_ABANDONED);
        } else if (sender->give_up_ns != NEVER && MAX(now_ns, attempt_ns) >= sender->give_up_ns) {
            break;
        } else if (now_ns >= attempt_ns) {
            deliver_next(sender);
        } else if (now_ns >= next_clean_up_ns) {
            clean_up(sender);
            next_clean_up_ns = now_ns + CLEAN_UP_EVERY_NS;
        } else {
            struct timespec until = timespec_of(MIN(attempt_ns, next_clean_up_ns));
            pthread_cond_clockwait(&sender->changed, &sender->lock, CLOCK_MONOTONIC, &until);
        }
    }
    pthread_mutex_unlock(&sender->lock);
    if (sender->state)
        sender->destination->close(sender->state);
    return NULL;
}

struct sender *sender_new(const struct destination *destination)
{
    struct sender *sender = xcalloc(1, sizeof(*sender));
    sender->destination = destination;
    sender->give_up_ns = NEVER;
    memcpy(sender->queue.random, &(int64_t){clock_epoch_ns()}, sizeof(sender->queue.random));
    pthread_mutex_init(&sender->lock, NULL);
    pthread_cond_init(&sender->changed, NULL);
    /* The thread takes no signal: SIGPIPE and SIGXFSZ become errors; the rest are the caller's. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&sender->thread, NULL, work, sender) != 0)
        out_of_memory();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_setname_np(sender->thread, sender->destination->name);
    return sender;
}

static void unlock_and_wake(struct sender *sender)
{
    pthread_mutex_unlock(&sender->lock);
    pthread_cond_signal(&sender->changed);
}

void sender_configure(struct sender *sender, const struct destination_config *config)
{
    pthread_mutex_lock(&sender->lock);
    sender->next_config = *config;
    sender->queue.limit = config->queue_size;
    sender->reconfigured = true;
    unlock_and_wake(sender);
}

void sender_send(struct sender *sender, struct upload *upload)
{
    pthread_mutex_lock(&sender->lock);
    const struct amount *dropped = &sender->queue.counts.finished[UPLOAD_QUEUE_FULL];
    const uint64_t *count =
        sender->destination->takes_requests ? &dropped->requests : &dropped->profiles;
    uint64_t before = *count;
    queue_add(&sender->queue, upload);
    uint64_t after = *count;
    unlock_and_wake(sender);
    if (after > before && may_warn(&sender->next_full_warning_ns))
        log_warning("the queue for %s is full, so %s are dropped (%" PRIu64
                    " so far); a larger queue_size holds more",
                    sender->destination->name, cargo_of(sender), after);
}

struct queue_counts sender_counts(struct sender *sender)
{
    pthread_mutex_lock(&sender->lock);
    struct queue_counts counts = sender->queue.counts;
    pthread_mutex_unlock(&sender->lock);
    return counts;
}

void sender_finish(struct sender *sender, int64_t deadline_ns)
{
    pthread_mutex_lock(&sender->lock);
    sender->give_up_ns = deadline_ns;
    queue_hurry(&sender->queue);
    unlock_and_wake(sender);
}

struct queue_counts sender_free(struct sender *sender)
{
    int64_t patience_ns = MAX(sender->give_up_ns - clock_now_ns(), 0) + JOIN_GRACE_NS;
    struct timespec until = timespec_of(clock_epoch_ns() + patience_ns);
    /* A thread that is stuck in a dead file system or resolver keeps its sender. */
    bool stuck = pthread_timedjoin_np(sender->thread, NULL, &until) != 0;
    pthread_mutex_lock(&sender->lock);
    queue_finish_rest(&sender->queue, UPLOAD_ABANDONED);
    struct queue_counts counts = sender->queue.counts;
    pthread_mutex_unlock(&sender->lock);
    if (!stuck) {
        pthread_cond_destroy(&sender->changed);
        pthread_mutex_destroy(&sender->lock);
        free(sender);
    }
    return counts;
}
