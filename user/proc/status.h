/* What /proc says about processes and threads. Functions return a negative errno on failure. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/array.h"
#include "base/buffer.h"

typedef ARRAY(pid_t) pid_list;

struct proc_status {
    char state; /* 'R', 'S', 'D', 'Z', ... */
    bool is_kernel_thread;
    bool has_not_run_exec; /* since its fork */
    pid_t parent;
    uint64_t start_code;
    uint64_t start_stack; /* 0 if it has no memory, or we may not look at it */
    uint64_t arguments;   /* the address of the first */
};

/* `id` is a process's or a thread's. -ESRCH once it has gone. */
int proc_status_read(pid_t id, struct proc_status *status);
/* Appends /proc/ID/NAME, up to `limit` bytes of it. */
int proc_read_file(pid_t id, const char *name, struct buffer *out, size_t limit);
/* The number that a thread knows itself by, in its own PID namespace; 0 if it has gone. */
pid_t proc_innermost_tid(pid_t pid, pid_t tid);

/* These append to the list. */
int proc_list_processes(pid_list *pids);
int proc_list_threads(pid_t pid, pid_list *tids);
/* Appends the descendants of those that are in the list, each after its parent. */
int proc_add_descendants(pid_list *pids);

/* The inode of our PID namespace, or 0 if it is the initial one. */
uint32_t proc_own_pid_namespace(void);
/* Whether /proc shows the PIDs of our own namespace. */
bool proc_is_our_own(void);
