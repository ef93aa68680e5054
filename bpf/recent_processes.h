/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * A look-up in `processes` waits for memory five times in a row. So each CPU's timer keeps copies,
 * at places that the PID alone gives.
 *
 * Whoever changes what a tick reads of an entry must then call note_change(), and user space counts
 * in `admissions`. While that is 0, no copy is trusted.
 */
#pragma once

#include "bpf/maps.h"

MAP(ARRAY, process_changes, __u32, __u64, RECENT_PROCESSES);

INLINE void note_change(__u32 pid)
{
    __u64 *changes = array_entry(&process_changes, pid % RECENT_PROCESSES);
    if (changes)
        __sync_fetch_and_add(changes, 1);
}

/* Read this before `processes`, so that a copy can only be too old to match. Both counts only rise.
 */
INLINE __u64 process_era(__u32 pid)
{
    const volatile __u64 *by_user = array_entry(&admissions, 0);
    const volatile __u64 *by_kernel = array_entry(&process_changes, pid % RECENT_PROCESSES);
    if (!by_user || !by_kernel)
        return 0;
    __u64 admitted = *by_user, changed = *by_kernel;
    return admitted ? admitted + changed : 0;
}
