#include "proc/sleep.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/text.h"
#include "proc/status.h"

static int read_switches(pid_t tid, struct proc_sleep *sleep)
{
    struct buffer text = {0};
    int result = proc_read_file(tid, "status", &text, PROC_MAX_STATUS_BYTES);
    const char *status = buffer_text(&text);
    sleep->switches = proc_last_number(status, "\nvoluntary_ctxt_switches:") +
                      proc_last_number(status, "\nnonvoluntary_ctxt_switches:");
    sleep->innermost_pid = (pid_t)proc_last_number(status, "\nNStgid:");
    sleep->stopped = strcasestr(status, "\nState:\tT");
    buffer_free(&text);
    return result;
}

/* The kernel answers only once the thread is really off the CPU. */
static int read_system_call(pid_t tid, long *number)
{
    struct buffer text = {0};
    int result = proc_read_file(tid, "syscall", &text, 256);
    if (result == 0 && text_starts_with(buffer_text(&text), "running"))
        result = -EAGAIN;
    *number = strtol(buffer_text(&text), NULL, 10);
    buffer_free(&text);
    return result;
}

int proc_sleep_read(pid_t tid, struct proc_sleep *sleep)
{
    int result = read_switches(tid, sleep);
    return result < 0 ? result : read_system_call(tid, &sleep->system_call);
}

bool proc_sleep_goes_on(pid_t tid, const struct proc_sleep *sleep)
{
    /* Had it run, it could be off the CPU now only by another switch. */
    struct proc_sleep now;
    return read_system_call(tid, &now.system_call) == 0 && read_switches(tid, &now) == 0 &&
           now.switches == sleep->switches;
}

const char *proc_system_call_name(long number)
{
#define CALL(name) [SYS_##name] = #name
    static const char *const names[] = {
        CALL(accept),
        CALL(accept4),
        CALL(clock_nanosleep),
        CALL(clone),
        CALL(close),
        CALL(connect),
        CALL(copy_file_range),
        CALL(epoll_pwait),
        CALL(execve),
        CALL(faccessat),
        CALL(fallocate),
        CALL(fcntl),
        CALL(fdatasync),
        CALL(flock),
        CALL(fstat),
        CALL(fsync),
        CALL(ftruncate),
        CALL(futex),
        CALL(getdents64),
        CALL(getrandom),
        CALL(io_uring_enter),
        CALL(ioctl),
        CALL(mkdirat),
        CALL(mmap),
        CALL(msgrcv),
        CALL(msgsnd),
        CALL(munmap),
        CALL(nanosleep),
        CALL(newfstatat),
        CALL(openat),
        CALL(ppoll),
        CALL(pread64),
        CALL(pselect6),
        CALL(pwrite64),
        CALL(read),
        CALL(readlinkat),
        CALL(readv),
        CALL(recvfrom),
        CALL(recvmmsg),
        CALL(recvmsg),
        CALL(renameat),
        CALL(restart_syscall),
        CALL(rt_sigsuspend),
        CALL(rt_sigtimedwait),
        CALL(semop),
        CALL(semtimedop),
        CALL(sendfile),
        CALL(sendmmsg),
        CALL(sendmsg),
        CALL(sendto),
        CALL(statx),
        CALL(unlinkat),
        CALL(wait4),
        CALL(waitid),
        CALL(write),
        CALL(writev),
#ifdef __x86_64__
        CALL(access),
        CALL(epoll_wait),
        CALL(lstat),
        CALL(mkdir),
        CALL(open),
        CALL(pause),
        CALL(poll),
        CALL(readlink),
        CALL(rename),
        CALL(select),
        CALL(stat),
        CALL(unlink),
        CALL(vfork),
#endif
    };
    return number >= 0 && (size_t)number < COUNT_OF(names) ? names[number] : NULL;
}
