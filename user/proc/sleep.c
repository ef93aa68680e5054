#include "proc/sleep.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/text.h"
#include "proc/status.h"

int proc_sleep_read(pid_t tid, struct proc_sleep *sleep)
{
    struct proc_status status;
    int result = proc_status_read(tid, &status);
    if (result < 0 || strchr("ZX", status.state))
        return result ?: -ESRCH;
    /* The kernel answers only once the thread is really off the CPU. */
    struct buffer text = {0};
    result = proc_read_file(tid, "syscall", &text, 256);
    if (result == 0 && text_starts_with(buffer_text(&text), "running"))
        result = -EAGAIN;
    sleep->system_call = strtol(buffer_text(&text), NULL, 10);
    sleep->stopped = strchr("Tt", status.state);
    buffer_free(&text);
    return result;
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
