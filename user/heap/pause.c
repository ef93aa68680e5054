#include "heap/pause.h"

#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/clock.h"

#define PATIENCE_S 2

static int wait_for_stop(struct pause *pause, struct error *error)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    siginfo_t change = {0};
    /* WNOWAIT leaves its signal with the thread, should phpperf be killed. */
    while (!waitid(P_PID, pause->tid, &change, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) &&
           !change.si_pid) {
        if (clock_now_ns() - pause->start_ns > PATIENCE_S * NS_PER_S)
            return FAIL(error, ETIMEDOUT,
                        "process %d did not stop within %d s, as in a wait for a disk; try again",
                        pause->tid, PATIENCE_S);
        sigtimedwait(&child, NULL, &(struct timespec){.tv_nsec = 10 * NS_PER_MS});
    }
    if (change.si_code != CLD_TRAPPED && change.si_code != CLD_STOPPED)
        return FAIL(error, ESRCH, "process %d has ended", pause->tid);
    pause->signal = change.si_status >> 8 ? 0 : change.si_status;
    return 0;
}

int pause_begin(struct pause *pause, pid_t tid, struct error *error)
{
    *pause = (struct pause){.tid = tid, .start_ns = clock_now_ns()};
    if (ptrace(PTRACE_SEIZE, tid, 0, 0) != 0)
        return errno == ESRCH
                   ? FAIL(error, ESRCH, "process %d has ended", tid)
                   : FAIL(error, errno,
                          "cannot pause process %d: %s; a debugger may have it, or ptrace is "
                          "forbidden here; leave out --pause",
                          tid, strerror(errno));
    /* Ctrl-Z would leave PHP stopped for as long as phpperf is. */
    sigset_t held;
    sigemptyset(&held);
    sigaddset(&held, SIGTSTP);
    sigaddset(&held, SIGCHLD);
    sigprocmask(SIG_BLOCK, &held, &pause->own_mask);
    ptrace(PTRACE_INTERRUPT, tid, 0, 0);
    int status = wait_for_stop(pause, error);
    if (status < 0)
        pause_end(pause);
    return status;
}

int64_t pause_end(const struct pause *pause)
{
    int64_t ns = clock_now_ns() - pause->start_ns;
    ptrace(PTRACE_DETACH, pause->tid, 0, (long)pause->signal);
    sigprocmask(SIG_SETMASK, &pause->own_mask, NULL);
    return ns;
}
