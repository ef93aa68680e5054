#include "proc/memory.h"

#include <errno.h>
#include <sys/uio.h>

int proc_read_memory(pid_t pid, uint64_t address, void *out, size_t size)
{
    struct iovec local = {out, size};
    struct iovec remote = {(void *)(uintptr_t)address, size}; // NOLINT(performance-no-int-to-ptr)
    ssize_t done = process_vm_readv(pid, &local, 1, &remote, 1, 0);
    if (done < 0)
        return errno == EPERM ? -EACCES : -errno;
    return (size_t)done == size ? 0 : -EFAULT;
}

uint64_t proc_read_word(pid_t pid, uint64_t address)
{
    uint64_t word;
    return proc_read_memory(pid, address, &word, sizeof(word)) == 0 ? word : 0;
}
