#include "heap/pause.h"

#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "proc/sleep.h"
#include "proc/status.h"

#define PATIENCE_S 2
#define RESTART_UNLESS_HANDLED 514 /* the kernel's ERESTARTNOHAND */

/* A stop can make these fail with EINTR, as signal(7) says, or return with part of their bytes. */
static bool is_fragile(long system_call)
{
    static const long calls[] = {
        SYS_read,         SYS_readv,      SYS_recvfrom,        SYS_recvmsg,      SYS_recvmmsg,
        SYS_write,        SYS_writev,     SYS_sendto,          SYS_sendmsg,      SYS_sendmmsg,
        SYS_sendfile,     SYS_splice,     SYS_accept,          SYS_accept4,      SYS_connect,
        SYS_semop,        SYS_semtimedop, SYS_rt_sigtimedwait, SYS_io_getevents, SYS_io_uring_enter,
        SYS_epoll_pwait,
#ifdef SYS_epoll_pwait2
        SYS_epoll_pwait2,
#endif
#ifdef SYS_epoll_wait
        SYS_epoll_wait,
#endif
    };
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (calls[i] == system_call)
            return true;
    return false;
}

bool pause_would_disturb(pid_t tid)
{
    struct proc_sleep sleep;
    return proc_sleep_read(tid, &sleep) == 0 && is_fragile(sleep.system_call);
}

/*
 * Has the kernel treat the call as it does select(): make it again, unless a signal's handler is to
 * run first. On arm64 it has settled that before the stop.
 */
static void take_back_failure(pid_t tid)
{
#ifdef __x86_64__
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGS, tid, 0, &registers) == 0 && (long)registers.rax == -EINTR &&
        is_fragile((long)registers.orig_rax))
        ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rax),
               -(long)RESTART_UNLESS_HANDLED);
#else
    (void)tid;
#endif
}

/* False if it has neither stopped nor ended in time. */
static bool wait_for_change(pid_t tid, siginfo_t *change)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    *change = (siginfo_t){0};
    int64_t end_ns = clock_now_ns() + PATIENCE_S * NS_PER_S;
    /* WNOWAIT leaves its signal with the thread, should phpperf be killed. */
    while (!waitid(P_PID, tid, change, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) &&
           !change->si_pid) {
        if (clock_now_ns() > end_ns)
            return false;
        sigtimedwait(&child, NULL, &(struct timespec){.tv_nsec = 10 * NS_PER_MS});
    }
    return true;
}

static int wait_for_stop(struct pause *pause, struct error *error)
{
    siginfo_t change;
    if (!wait_for_change(pause->tid, &change))
        return FAIL(error, ETIMEDOUT,
                    "process %d did not stop within %d s, as in a wait for a disk; try again",
                    pause->tid, PATIENCE_S);
    if (change.si_code != CLD_TRAPPED && change.si_code != CLD_STOPPED)
        return FAIL(error, ESRCH, "process %d has ended", pause->tid);
    take_back_failure(pause->tid);
    pause->signal = change.si_status >> 8 ? 0 : change.si_status;
    return 0;
}

/* Its parent, such as FPM's master, hears of its end only once its tracer has. */
static void release_if_ended(pid_t tid)
{
    siginfo_t change;
    struct proc_status status;
    if (wait_for_change(tid, &change) && change.si_code != CLD_TRAPPED &&
        proc_status_read(tid, &status) == 0 && status.parent != getpid())
        waitid(P_PID, tid, &change, WEXITED | WNOHANG | __WALL);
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
    if (ptrace(PTRACE_DETACH, pause->tid, 0, (long)pause->signal) != 0)
        release_if_ended(pause->tid);
    sigprocmask(SIG_SETMASK, &pause->own_mask, NULL);
    return ns;
}
