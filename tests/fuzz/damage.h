/* A fake PHP whose memory the fuzzer's input overwrites, with numbers and with pointers into it. */
#pragma once

#include <errno.h>
#include <sys/uio.h>

#include "tests/unit/fake_php.h"

struct edit {
    uint16_t word, value;
    uint8_t shift; /* past 63: `value` is a word to point at */
} __attribute__((packed));

static const struct fake_php *target;

/* Replaces the system call, which would take most of the time. Only the fake heap is mapped. */
// NOLINTNEXTLINE(misc-definitions-in-headers)
ssize_t process_vm_readv(pid_t pid, const struct iovec *lvec, unsigned long liovcnt,
                         const struct iovec *rvec, unsigned long riovcnt, unsigned long flags)
{
    if (!pid || liovcnt != 1 || riovcnt != 1 || flags)
        abort();
    size_t mapped = target->heap_top - target->heap;
    size_t offset = (uintptr_t)rvec->iov_base - (uintptr_t)target->heap;
    if (offset >= mapped) {
        errno = EFAULT;
        return -1;
    }
    size_t size = MIN(lvec->iov_len, mapped - offset);
    memcpy(lvec->iov_base, rvec->iov_base, size);
    return (ssize_t)size;
}

static inline void damage(uint64_t *words, size_t count, const uint8_t *data, size_t size)
{
    for (size_t at = 0; at + sizeof(struct edit) <= size; at += sizeof(struct edit)) {
        const struct edit *edit = (const struct edit *)(data + at);
        words[edit->word % count] = edit->shift < 64 ? (uint64_t)edit->value << edit->shift
                                                     : (uintptr_t)&words[edit->value % count];
    }
}
