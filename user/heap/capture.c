#include "heap/capture.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "heap/holdings.h"
#include "heap/pause.h"
#include "proc/sleep.h"
#include "proc/status.h"

#define MAX_TRIES 3
#define MAX_PAUSES 16
#define MOVE_US 200
#define SPARE_BYTES (4 * CHUNK_BYTES) /* for what it grows by before it stops */

/* How often the thread has left the CPU, if it is off it now; else 0. */
static uint64_t count_sleeps(pid_t tid)
{
    if (proc_sleep_read(tid, &(struct proc_sleep){0}) < 0)
        return 0;
    struct buffer text = {0};
    proc_read_file(tid, "status", &text, 1 << 16);
    uint64_t count = 0;
    for (const char *at = buffer_text(&text); (at = strstr(at, "voluntary_ctxt_switches:"));) {
        at = strchr(at, ':') + 1;
        count += strtoull(at, NULL, 10);
    }
    buffer_free(&text);
    return count;
}

static int copy_now(struct capture *capture, const struct heap_place *place,
                    struct capture_options options, struct error *error)
{
    if (!php_heap_usage(place->pid, &place->heap, &capture->usage))
        return FAIL(error, ESRCH, "process %d has ended", place->pid);
    if (!heap_is_in_use(place))
        return FAIL(error, EAGAIN,
                    "process %d is running no script, and PHP empties its heap between requests; "
                    "wait for one with --at, such as --at 10M",
                    place->pid);
    capture->epoch_ns = clock_epoch_ns();
    int status = heap_copy_take(&capture->copy, place, !options.pauses, error);
    if (status == 0 && options.is_urgent)
        holdings_touch_names(&capture->copy);
    return status;
}

/* A large value that has just moved is not yet where its variable says. */
static bool is_moving_a_block(pid_t tid)
{
    struct proc_sleep sleep;
    return proc_sleep_read(tid, &sleep) == 0 &&
           (sleep.system_call == SYS_munmap || sleep.system_call == SYS_mremap);
}

static int copy_paused(struct capture *capture, const struct heap_place *place,
                       struct capture_options options, struct error *error)
{
    /* A thread that sleeps through the copy needs no stop. */
    for (int tries = 0; tries < (options.is_urgent ? 1 : MAX_TRIES); tries++) {
        uint64_t sleeps = count_sleeps(place->tid);
        if (!sleeps || !pause_would_disturb(place->tid))
            break;
        int status = copy_now(capture, place, options, error);
        capture->torn_bytes = capture->copy.unreadable_bytes;
        if (status < 0 || count_sleeps(place->tid) == sleeps)
            return status;
    }
    struct pause pause;
    int status = pause_begin(&pause, place->tid, error);
    for (int tries = 1; status == 0 && tries < MAX_PAUSES && is_moving_a_block(place->tid);
         tries++) {
        pause_end(&pause);
        usleep(MOVE_US);
        status = pause_begin(&pause, place->tid, error);
    }
    if (status < 0)
        return status;
    status = copy_now(capture, place, options, error);
    capture->paused_ns = pause_end(&pause);
    capture->torn_bytes = capture->copy.unreadable_bytes;
    return status;
}

/* The peak only falls when a request ends. */
static bool is_same_request(const struct capture *capture, const struct heap_place *place)
{
    struct php_usage now;
    return php_heap_usage(place->pid, &place->heap, &now) && now.peak >= capture->usage.peak &&
           heap_is_in_use(place);
}

static int copy_running(struct capture *capture, const struct heap_place *place,
                        struct capture_options options, struct error *error)
{
    for (int tries = 1;; tries++) {
        uint64_t sleeps = count_sleeps(place->tid);
        int status = copy_now(capture, place, options, error);
        capture->torn_bytes = capture->copy.unreadable_bytes;
        if (status < 0 || (sleeps && count_sleeps(place->tid) == sleeps))
            return status;
        if (!is_same_request(capture, place))
            return FAIL(error, EAGAIN,
                        "the script of process %d ended while its heap was copied; add --pause",
                        place->pid);
        capture->torn_bytes = heap_copy_compare(&capture->copy);
        /* One that mostly sleeps may well sleep through the next try. */
        if (!capture->torn_bytes || options.is_urgent || tries == MAX_TRIES ||
            !count_sleeps(place->tid))
            return 0;
    }
}

int capture_take(struct capture *capture, const struct heap_place *place,
                 struct capture_options options, struct error *error)
{
    struct heap_copy *copy = &capture->copy;
    capture->paused_ns = 0;
    int status = options.is_urgent
                     ? 0
                     : heap_copy_reserve(copy, heap_copy_survey(copy, place) + SPARE_BYTES, error);
    status =
        status ?: (options.pauses ? copy_paused : copy_running)(capture, place, options, error);
    copy->is_torn = capture->torn_bytes;
    return status;
}
