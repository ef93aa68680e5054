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
    if (!pid || liovcnt != 1 || flags)
        abort();
    size_t mapped = target->heap_top - target->heap, done = 0;
    for (size_t i = 0; i < riovcnt; i++) {
        size_t offset = (uintptr_t)rvec[i].iov_base - (uintptr_t)target->heap;
        if (offset >= mapped) {
            errno = EFAULT;
            return done ? (ssize_t)done : -1;
        }
        size_t size = MIN(MIN(rvec[i].iov_len, lvec->iov_len - done), mapped - offset);
        memcpy((char *)lvec->iov_base + done, rvec[i].iov_base, size);
        done += size;
        if (size < rvec[i].iov_len)
            break;
    }
    return (ssize_t)done;
}

static inline void damage(uint64_t *words, size_t count, const uint8_t *data, size_t size)
{
    for (size_t at = 0; at + sizeof(struct edit) <= size; at += sizeof(struct edit)) {
        const struct edit *edit = (const struct edit *)(data + at);
        words[edit->word % count] = edit->shift < 64 ? (uint64_t)edit->value << edit->shift
                                                     : (uintptr_t)&words[edit->value % count];
    }
}
