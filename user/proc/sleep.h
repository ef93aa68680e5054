/* Whether a thread is off the CPU, and in which system call. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct proc_sleep {
    long system_call; /* negative if it is in none, as in a page fault */
    bool stopped;     /* by a signal or a debugger */
};

/* Returns -EAGAIN if the thread is running or ready to, else 0 or another negative errno. */
int proc_sleep_read(pid_t tid, struct proc_sleep *sleep);
/* The name of a system call that can block, or NULL. */
const char *proc_system_call_name(long number);
