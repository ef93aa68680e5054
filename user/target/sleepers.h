/*
 * Threads whose wait the scheduler's hook did not walk are read from outside. Such a reading is
 * true only if the thread has not run meanwhile, which its entry in the kernel's table proves.
 */
#pragma once

#include "proc/sleep.h"
#include "target/tracker.h"

struct sleeper {
    pid_t pid, tid;
    struct thread state;
    struct sample_record *sample; /* lasts until the next reading */
};

/*
 * Finds the wait that a thread is in; one from before we watched counts from `from_ns`. Returns
 * -EAGAIN if it runs or is ready to, and -ESRCH if it has gone.
 */
int sleeper_find(struct tracker *tracker, struct sleeper *sleeper, int64_t from_ns,
                 struct proc_sleep *sleep);
/* As outside_walk(). */
int sleeper_read(struct tracker *tracker, struct sleeper *sleeper);
bool sleeper_has_not_run(const struct tracker *tracker, const struct sleeper *sleeper);
/* Emits its sample, after a record of its process if that has had no sample yet. */
void sleeper_emit(struct tracker *tracker, const struct sleeper *sleeper);

struct claimed_waits {
    int64_t until_ns; /* every thinned wait that had become long by then is taken */
    size_t left;      /* those that there was no time for yet */
};

/* These emit the waits that they read, and return how many could not be read. */
size_t sleepers_adopt_found(struct tracker *tracker, int64_t from_ns);
/* Takes the thinned waits that have become long, oldest first, for a limited time. */
size_t sleepers_claim_long(struct tracker *tracker, const struct thread_list *threads,
                           int64_t listed_ns, struct claimed_waits *claimed);

enum php_activity {
    PHP_GONE,
    PHP_IDLE, /* between requests */
    PHP_BUSY
};

/* A glance at some threads, which is good only for a hint. */
enum php_activity sleepers_glance(struct tracker *tracker);
