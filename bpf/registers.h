/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Places in the array of user registers that abi.h describes. */
#pragma once

#if defined(__TARGET_ARCH_x86) || defined(__x86_64__)
enum {
    REGISTER_OPLINE = 0,           /* r15 in GCC builds */
    REGISTER_TAIL_CALL_OPLINE = 2, /* r13 in the tail-call VM of Clang builds */
    REGISTER_TAIL_CALL_FRAME = 3,  /* r12 */
    REGISTER_FIRST_ARGUMENT = 14,  /* rdi */
    REGISTER_SECOND_ARGUMENT = 13,
    REGISTER_THIRD_ARGUMENT = 12,
    REGISTER_IP = 16,
    REGISTER_MODE = 17, /* cs */
    REGISTER_SP = 19,
    REGISTER_LINK = REGISTER_SP, /* there is none: this points to the return address */
    SAVED_REGISTERS = 21,
};
#define IS_USER_MODE(mode) (((mode)&3) != 0)
#define RED_ZONE 128
#else
enum {
    REGISTER_FIRST_ARGUMENT = 0,
    REGISTER_SECOND_ARGUMENT = 1,
    REGISTER_THIRD_ARGUMENT = 2,
    REGISTER_TAIL_CALL_FRAME = 20,
    REGISTER_TAIL_CALL_OPLINE = 21,
    REGISTER_OPLINE = 28,
    REGISTER_LINK = 30,
    REGISTER_SP = 31,
    REGISTER_IP = 32,
    REGISTER_MODE = 33, /* pstate */
    SAVED_REGISTERS = 34,
};
#define IS_USER_MODE(mode) (((mode)&15) == 0)
#define RED_ZONE 0
#define HAS_LINK_REGISTER
#endif
