/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the kit's script loads. It reads results by their names in BTF: see maps.h. */
#pragma once

#include "bpf/abi.h"

/* The one entry of `capture`. */
struct capture {
    struct config config; /* the seed and the PID namespace */
    /* One process that runs the kit's PHP. Its forks have the same two addresses, and its bias. */
    __u64 start_code, start_stack, bias;
    struct tls_path tls;
    /* If PHP is the program itself, any exec of that file counts too. Else the size is 0. */
    __u64 program_start_code, program_size;
    __u32 program_inode;
    __u8 has_jit;
    __u8 once;         /* one stack of each thread */
    __u8 has_visitors; /* see iterator.bpf.c */
    __u8 unused;
    /* Only this process and those below it are sampled. It is written last, and 0 means off. */
    __u32 pid;
};
