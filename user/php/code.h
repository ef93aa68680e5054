/*
 * What a short function's machine code refers to, which is all that a stripped binary tells of its
 * private variables. This is no disassembler: callers check each answer against something else.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/array.h"

#define MAX_CODE_ADDRESSES 32

struct code_facts {
    uint64_t addresses[MAX_CODE_ADDRESSES]; /* link-time ones that it reads, in order */
    size_t address_count;
    /* A constant offset from the thread pointer that it reads at, or 0. */
    int64_t thread_offset;
    /* What it adds to __tls_get_addr()'s result, or 0. */
    int64_t module_offset;
    /* The word that it tests for zero: at an address, or at an offset from a pointer. Or both 0. */
    uint64_t tested_address, tested_offset;
};

struct code_facts code_scan(uint16_t machine, const uint8_t *code, size_t size, uint64_t address);

typedef ARRAY(uint64_t) branch_list;

/* Where it may call or jump to outside itself. On x86-64 some of these are other bytes. */
branch_list code_branches(uint16_t machine, const uint8_t *code, size_t size, uint64_t address);
