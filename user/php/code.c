#include "php/code.h"

#include <elf.h>
#include <string.h>

/* How far from the thread pointer we believe a program's own thread-local variables to lie. */
#define MAX_THREAD_OFFSET (1 << 20)

static void add_address(struct code_facts *facts, uint64_t address)
{
    if (facts->address_count < MAX_CODE_ADDRESSES)
        facts->addresses[facts->address_count++] = address;
}

static int32_t word_at(const uint8_t *code)
{
    int32_t word;
    memcpy(&word, code, sizeof(word));
    return word;
}

/* ---- x86-64: patterns that end in a 32-bit operand, tried at every byte ---- */

enum {
    X86_ADD = 0x03,
    X86_MOVSXD = 0x63,
    X86_CMP_IMMEDIATE = 0x83,
    X86_MOV_BYTE = 0x8a,
    X86_MOV = 0x8b,
    X86_LEA = 0x8d,
    X86_MOVZX = 0xb6,
    X86_MOV_IMMEDIATE = 0xc7,
    X86_CALL = 0xe8,
    X86_JUMP = 0xe9,
    X86_SHORT_JUMP = 0xeb,
};

static bool is_rex_w(uint8_t byte)
{
    return (byte & 0xf8) == 0x48;
}

/* `operand` points at the 32 bits; at least 6 bytes before it can be read. */
static void match_x86(const uint8_t *operand, uint64_t next_address, struct code_facts *facts)
{
    int64_t value = word_at(operand);
    uint8_t opcode = operand[-2], modrm = operand[-1];
    bool is_relative = (modrm & 0xc7) == 0x05;
    bool is_displaced = (modrm & 0xc0) == 0x80 && (modrm & 7) != 4;
    bool reads = opcode == X86_MOV || opcode == X86_LEA;

    if (is_relative && (reads || opcode == X86_ADD || opcode == X86_MOVSXD || opcode == X86_MOVZX ||
                        opcode == X86_MOV_BYTE))
        add_address(facts, next_address + value);

    if (opcode == X86_CMP_IMMEDIATE && is_rex_w(operand[-3]) && (modrm & 0x38) == 0x38) {
        if (is_relative)
            facts->tested_address = next_address + 1 + value; /* the immediate follows */
        else if (is_displaced)
            facts->tested_offset = value;
    }
    if (is_rex_w(operand[-4]) && operand[-3] == X86_CMP_IMMEDIATE && operand[-2] == 0xbc)
        facts->tested_offset = value; /* with an index register */

    /* mov %fs:N, and what linkers make of the other models: mov $N, or N(%rax) after mov %fs:0. */
    bool is_fs = operand[-5] == 0x64 && operand[-3] == X86_MOV && modrm == 0x25;
    bool is_linked =
        is_rex_w(operand[-3]) && (opcode == X86_MOV_IMMEDIATE || (reads && is_displaced));
    if ((is_fs || is_linked) && value < 0 && value > -MAX_THREAD_OFFSET && !facts->thread_offset)
        facts->thread_offset = value;
}

/* The local-dynamic model: lea N(%rip),%rdi with no prefix; call; then N(%rax). */
static int64_t x86_module_offset(const uint8_t *code, size_t size)
{
    const size_t lea_size = 7, operand_size = 4;
    const uint8_t *lea = memmem(code, size, "\x48\x8d\x3d", 3);
    if (!lea || lea + lea_size >= code + size ||
        (lea[lea_size] != X86_CALL && lea[lea_size] != 0xff))
        return 0;
    for (const uint8_t *at = lea + lea_size; at + 3 + operand_size <= code + size; at++)
        if (is_rex_w(at[0]) && (at[1] == X86_MOV || at[1] == X86_ADD) && (at[2] & 0xc7) == 0x80)
            return word_at(at + 3);
    return 0;
}

static void scan_x86(const uint8_t *code, size_t size, uint64_t address, struct code_facts *facts)
{
    uint8_t window[10] = {0}; /* six bytes, then the operand */
    for (size_t i = 0; i < size; i++) {
        memmove(window, window + 1, sizeof(window) - 1);
        window[sizeof(window) - 1] = code[i];
        match_x86(window + 6, address + i + 1, facts);
    }
    facts->module_offset = x86_module_offset(code, size);
}

/* ---- arm64: follows the few instructions that build an address, straight through ---- */

struct value {
    enum {
        UNKNOWN,
        CONSTANT,
        THREAD_RELATIVE
    } kind;
    uint64_t number;
};

static uint32_t bits(uint32_t instruction, unsigned lowest, unsigned count)
{
    return (instruction >> lowest) & ((1U << count) - 1);
}

static struct value constant(uint64_t number)
{
    return (struct value){.kind = CONSTANT, .number = number};
}

static struct value sum(struct value one, struct value other)
{
    if (one.kind == UNKNOWN || other.kind == UNKNOWN)
        return (struct value){.kind = UNKNOWN};
    return (struct value){.kind = one.kind == CONSTANT ? other.kind : one.kind,
                          .number = one.number + other.number};
}

static struct value load(struct value from, uint64_t offset, struct code_facts *facts)
{
    facts->tested_address = from.kind == CONSTANT ? from.number : 0;
    facts->tested_offset = from.kind == UNKNOWN ? offset : 0;
    if (from.kind == CONSTANT)
        add_address(facts, from.number);
    if (from.kind == THREAD_RELATIVE && from.number < MAX_THREAD_OFFSET && !facts->thread_offset)
        facts->thread_offset = (int64_t)from.number;
    return (struct value){.kind = UNKNOWN};
}

static void step_arm64(uint32_t instruction, uint64_t address, struct value registers[32],
                       struct code_facts *facts)
{
    struct value *target = &registers[bits(instruction, 0, 5)];
    struct value first = registers[bits(instruction, 5, 5)];
    struct value second = registers[bits(instruction, 16, 5)];
    uint64_t immediate = bits(instruction, 10, 12);
    uint64_t half = (uint64_t)bits(instruction, 5, 16) << (16 * bits(instruction, 21, 2));

    if ((instruction & 0x9f000000) == 0x90000000) { /* adrp */
        uint64_t pages = bits(instruction, 5, 19) << 2 | bits(instruction, 29, 2);
        *target = constant((address & ~0xfffULL) + (((pages ^ (1 << 20)) - (1 << 20)) << 12));
    } else if ((instruction & 0xffffffe0) == 0xd53bd040) { /* mrs tpidr_el0 */
        *target = (struct value){.kind = THREAD_RELATIVE};
    } else if ((instruction & 0xff800000) == 0x91000000) { /* add, immediate */
        *target = sum(first, constant(immediate << (12 * bits(instruction, 22, 1))));
    } else if ((instruction & 0xffe0fc00) == 0x8b000000) { /* add, register */
        *target = sum(first, second);
    } else if ((instruction & 0xff800000) == 0xd2800000) { /* movz */
        *target = constant(half);
    } else if ((instruction & 0xff800000) == 0xf2800000) { /* movk, into what movz cleared */
        *target = sum(*target, constant(half));
    } else if ((instruction & 0x3fc00000) == 0x39400000 || /* ldr and ldrb, immediate */
               (instruction & 0xffc00000) == 0xb9800000) { /* ldrsw */
        uint64_t offset = immediate << bits(instruction, 30, 2);
        *target = load(sum(first, constant(offset)), offset, facts);
    } else if ((instruction & 0x3fe00c00) == 0x38600800) { /* ldr and ldrb, register */
        *target = load(sum(first, second), 0, facts);
    }
}

struct code_facts code_scan(uint16_t machine, const uint8_t *code, size_t size, uint64_t address)
{
    struct code_facts facts = {0};
    if (machine == EM_X86_64) {
        scan_x86(code, size, address, &facts);
        return facts;
    }
    struct value registers[32] = {0};
    for (size_t i = 0; i + 4 <= size; i += 4)
        step_arm64(word_at(code + i), address + i, registers, &facts);
    return facts;
}

/* These give the distance from the first byte, or 0. */
static int64_t x86_branch(const uint8_t *code, size_t size)
{
    if (size >= 5 && (code[0] == X86_CALL || code[0] == X86_JUMP))
        return 5L + word_at(code + 1);
    if (size >= 2 && code[0] == X86_SHORT_JUMP)
        return 2L + (int8_t)code[1];
    if (size >= 6 && code[0] == 0x0f && (code[1] & 0xf0) == 0x80) /* on a condition */
        return 6L + word_at(code + 2);
    return 0;
}

static int64_t arm64_branch(uint32_t instruction)
{
    const int64_t sign = 1 << 25;
    bool is_branch = (instruction & 0x7c000000) == 0x14000000; /* b and bl */
    return is_branch ? 4 * ((bits(instruction, 0, 26) ^ sign) - sign) : 0;
}

branch_list code_branches(uint16_t machine, const uint8_t *code, size_t size, uint64_t address)
{
    branch_list targets = {0};
    size_t step = machine == EM_X86_64 ? 1 : 4;
    for (size_t i = 0; i + step <= size; i += step) {
        uint64_t offset = i + (machine == EM_X86_64 ? x86_branch(code + i, size - i)
                                                    : arm64_branch(word_at(code + i)));
        if (offset >= size)
            ARRAY_PUSH(targets, address + offset);
    }
    return targets;
}
