/* One step from a C frame to its caller, by the call frame information that libdw decodes. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

#include "bpf/abi.h"

#define UNWIND_REGISTERS 33
/* Registers followed from frame to frame: the return address and two that frames are based on. */
#define UNWIND_FOLLOWED 3
#define UNWIND_MAX_OPERATIONS 20

/* How to leave one address, kept apart from libdw's far larger state. A zeroed one knows no way. */
struct unwind_rule {
    struct unwind_operation {
        uint8_t atom; /* DW_OP_* */
        uint8_t reg;
        int32_t number;
    } operations[UNWIND_MAX_OPERATIONS];
    /* Where each expression ends: the frame address's, then those of the followed registers. */
    uint8_t ends[1 + UNWIND_FOLLOWED];
    bool outermost; /* there is no caller: _start, or the start of a thread */
    bool signal;    /* the caller was interrupted, and made no call */
};

struct unwind_cursor {
    const struct native_record *record;
    uint64_t pc;
    bool interrupted; /* `pc` is the running instruction and not a return address */
    uint64_t registers[UNWIND_REGISTERS]; /* by DWARF number */
    uint64_t known;                       /* a bit for each */
};

/* `address` is a link-time one. */
void unwind_rule_find(Dwarf_CFI *cfi, uint64_t address, struct unwind_rule *rule);

/* False if the record has no registers. */
bool unwind_start(struct unwind_cursor *cursor, const struct native_record *record);
/* An address inside the instruction that this frame is running. */
uint64_t unwind_address(const struct unwind_cursor *cursor);
/* False if the caller cannot be found from what was copied. */
bool unwind_step(struct unwind_cursor *cursor, const struct unwind_rule *rule);
