#include "proc/memory.h"

#include <errno.h>
#include <sys/uio.h>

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
