/* C and kernel frames from a copy of a thread's registers and stack. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "bpf/abi.h"
#include "symbol/symbols.h"

#define MAX_NATIVE_FRAMES 256

struct native_stack {
    pid_t pid;
    /* Equal for processes forked from one exec, which map the same files at the same places. */
    uint64_t lineage;
    const struct native_record *record; /* NULL if there is none: a marker then says so */
    /* Run-time addresses of execute_ex(): unwinding stops there, keeping that frame. */
    uint64_t interpreter_start, interpreter_end;
};

struct native_symbolizer;

struct native_symbolizer *native_symbolizer_new(const char *debuginfo, bool debuginfod);
void native_symbolizer_free(struct native_symbolizer *symbolizer);

/* Returns `stack` with the C frames and then the kernel's on top of it. */
uint32_t native_extend_stack(struct native_symbolizer *symbolizer, struct symbols *symbols,
                             uint32_t stack, const struct native_stack *native);
/* When it last met a process for the first time. */
int64_t native_newest_process_ns(const struct native_symbolizer *symbolizer);
/* The process has gone, or has run another program. */
void native_forget_process(struct native_symbolizer *symbolizer, pid_t pid);
