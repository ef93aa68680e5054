#include "proc/memory.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>

#define SPANS_AT_ONCE 256

ssize_t proc_read_some(pid_t pid, uint64_t address, void *out, size_t size)
{
    struct iovec local = {.iov_base = out, .iov_len = size};
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    struct iovec remote = {.iov_base = (void *)(uintptr_t)address, .iov_len = size};
    ssize_t done = process_vm_readv(pid, &local, 1, &remote, 1, 0);
    return done >= 0 ? done : errno == EPERM ? -EACCES : -errno;
}

int proc_read_memory(pid_t pid, uint64_t address, void *out, size_t size)
{
    ssize_t done = proc_read_some(pid, address, out, size);
    return done < 0 ? (int)done : (size_t)done == size ? 0 : -EFAULT;
}

uint64_t proc_read_number(pid_t pid, uint64_t address, size_t size)
{
    uint64_t number = 0;
    return proc_read_memory(pid, address, &number, size) == 0 ? number : 0;
}

size_t proc_read_spans(pid_t pid, const struct proc_span *spans, size_t count, void *out)
{
    size_t failed = 0;
    char *to = out;
    while (count) {
        struct iovec remote[SPANS_AT_ONCE], local = {.iov_base = to};
        size_t asked = 0, done = 0;
        for (; asked < count && asked < SPANS_AT_ONCE; asked++) {
            // NOLINTNEXTLINE(performance-no-int-to-ptr)
            remote[asked].iov_base = (void *)(uintptr_t)spans[asked].address;
            local.iov_len += remote[asked].iov_len = spans[asked].size;
        }
        ssize_t got = process_vm_readv(pid, &local, 1, remote, asked, 0);
        for (; done < asked && got >= (ssize_t)spans[done].size; done++) {
            got -= (ssize_t)spans[done].size;
            to += spans[done].size;
        }
        if (done < asked) { /* the kernel stops at the first that fails */
            memset(to, 0, spans[done].size);
            to += spans[done++].size;
            failed++;
        }
        spans += done;
        count -= done;
    }
    return failed;
}
