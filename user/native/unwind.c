#include "native/unwind.h"

#include <dwarf.h>
#include <string.h>

#include "base/array.h"

#if defined(__x86_64__)
#define DWARF_SP 7
#define RECORD_PC 16
#define CODE_ADDRESS_MASK UINT64_MAX
/* The return address, rbp, and rbx, on which the dynamic linker bases its frame. */
static const uint8_t followed[UNWIND_FOLLOWED] = {16, 6, 3};

static size_t place_in_record(size_t dwarf_number)
{
    /* rax rdx rcx rbx rsi rdi rbp rsp r8-r15 rip */
    static const uint8_t places[] = {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16};
    return dwarf_number < COUNT_OF(places) ? places[dwarf_number] : NATIVE_REGISTERS;
}
#elif defined(__aarch64__)
#define DWARF_SP 31
#define RECORD_PC 32
/* Pointer authentication signs a return address in its top bits. */
#define CODE_ADDRESS_MASK ((UINT64_C(1) << 48) - 1)
static const uint8_t followed[UNWIND_FOLLOWED] = {30, 29, 19};

static size_t place_in_record(size_t dwarf_number)
{
    return dwarf_number;
}
#else
#error "phpperf unwinds x86-64 and arm64 only"
#endif

#define DWARF_RETURN (followed[0])
#define BIT(number) (UINT64_C(1) << (number))

static bool compile(struct unwind_rule *rule, size_t expression, const Dwarf_Op *ops, size_t count)
{
    size_t used = expression ? rule->ends[expression - 1] : 0;
    if (count > UNWIND_MAX_OPERATIONS - used)
        return false;
    for (size_t i = 0; i < count; i++) {
        const Dwarf_Op *op = &ops[i];
        uint8_t atom = op->atom;
        uint64_t reg = 0;
        int64_t number = (int64_t)op->number;
        if (atom == DW_OP_bregx || atom == DW_OP_regx) {
            reg = op->number;
            number = atom == DW_OP_bregx ? (int64_t)op->number2 : 0;
        } else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31) {
            reg = atom - DW_OP_breg0;
            atom = DW_OP_bregx;
        } else if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) {
            number = atom - DW_OP_lit0;
            atom = DW_OP_consts;
        } else if (atom >= DW_OP_const1u && atom <= DW_OP_consts) {
            atom = DW_OP_consts;
        }
        if (reg >= UNWIND_REGISTERS || number != (int32_t)number)
            return false;
        rule->operations[used++] = (struct unwind_operation){atom, (uint8_t)reg, (int32_t)number};
    }
    rule->ends[expression] = (uint8_t)used;
    return true;
}

static bool compile_frame(struct unwind_rule *rule, Dwarf_Frame *frame)
{
    Dwarf_Op *ops, storage[3];
    size_t count;
    if (dwarf_frame_info(frame, NULL, NULL, &rule->signal) != DWARF_RETURN ||
        dwarf_frame_cfa(frame, &ops, &count) || !compile(rule, 0, ops, count))
        return false;
    for (size_t i = 0; i < UNWIND_FOLLOWED; i++) {
        if (dwarf_frame_register(frame, followed[i], storage, &ops, &count) ||
            !compile(rule, i + 1, ops, count))
            return false;
        /* "Undefined" is taken at its word only here: libdw says it of an untouched rbx too. */
        if (followed[i] == DWARF_RETURN)
            rule->outermost = !count && ops;
    }
    return true;
}

void unwind_rule_find(Dwarf_CFI *cfi, uint64_t address, struct unwind_rule *rule)
{
    Dwarf_Frame *frame = NULL;
    if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame) || !compile_frame(rule, frame))
        *rule = (struct unwind_rule){0};
    free(frame);
}

bool unwind_start(struct unwind_cursor *cursor, const struct native_record *record)
{
    *cursor = (struct unwind_cursor){
        .record = record, .pc = record->registers[RECORD_PC], .interrupted = true};
    for (size_t i = 0; i < UNWIND_REGISTERS && place_in_record(i) < NATIVE_REGISTERS; i++) {
        cursor->registers[i] = record->registers[place_in_record(i)];
        cursor->known |= BIT(i);
    }
    return cursor->pc != 0;
}

uint64_t unwind_address(const struct unwind_cursor *cursor)
{
    return cursor->pc - !cursor->interrupted;
}

static bool read_stack(const struct native_record *record, uint64_t address, uint64_t *value)
{
    uint64_t offset = address - record->stack_address;
    size_t size = MIN(record->stack_size, sizeof(record->stack));
    if (offset >= size || size - offset < sizeof(*value))
        return false;
    memcpy(value, record->stack + offset, sizeof(*value));
    return true;
}

static bool combine(uint8_t atom, uint64_t *left, uint64_t right)
{
    switch (atom) {
    case DW_OP_plus:
        *left += right;
        return true;
    case DW_OP_minus:
        *left -= right;
        return true;
    case DW_OP_mul:
        *left *= right;
        return true;
    case DW_OP_and:
        *left &= right;
        return true;
    case DW_OP_shl:
        *left <<= right % 64;
        return right < 64;
    case DW_OP_ge:
        *left = (int64_t)*left >= (int64_t)right;
        return true;
    default:
        return false;
    }
}

/* Knows the operations that compilers, linkers (the PLT), libc and OpenSSL put in .eh_frame. */
static bool evaluate(const struct unwind_cursor *cursor, const struct unwind_operation *op,
                     const struct unwind_operation *end, uint64_t frame_address, uint64_t *result)
{
    uint64_t stack[UNWIND_MAX_OPERATIONS + 1] = {0}, *top = stack;
    for (; op < end; op++) {
        uint64_t number = (uint64_t)(int64_t)op->number;
        if (op->atom == DW_OP_bregx || op->atom == DW_OP_regx) {
            if (!(cursor->known & BIT(op->reg)))
                return false;
            *++top = cursor->registers[op->reg] + number;
        } else if (op->atom == DW_OP_call_frame_cfa) {
            *++top = frame_address;
        } else if (op->atom == DW_OP_consts) {
            *++top = number;
        } else if (op->atom == DW_OP_plus_uconst) {
            *top += number;
        } else if (op->atom == DW_OP_deref) {
            if (!read_stack(cursor->record, *top, top))
                return false;
        } else if (op->atom != DW_OP_stack_value) {
            if (top < stack + 2 || !combine(op->atom, top - 1, *top))
                return false;
            top--;
        }
    }
    *result = *top;
    return top > stack;
}

/* The caller's value of followed[index]. */
static bool recover(const struct unwind_cursor *cursor, const struct unwind_rule *rule,
                    size_t index, uint64_t frame_address, uint64_t *value)
{
    const struct unwind_operation *first = rule->operations + rule->ends[index];
    const struct unwind_operation *end = rule->operations + rule->ends[index + 1];
    if (first < end) {
        if (!evaluate(cursor, first, end, frame_address, value))
            return false;
        if (end[-1].atom == DW_OP_stack_value || end[-1].atom == DW_OP_regx ||
            read_stack(cursor->record, *value, value))
            return true;
        /* In an epilogue the rule still names a slot that has been popped into the register. */
        if (*value >= cursor->registers[DWARF_SP])
            return false;
    }
    *value = cursor->registers[followed[index]];
    /* A frame that has made a call no longer has its own return address in the register. */
    return (cursor->known & BIT(followed[index])) && (index > 0 || cursor->interrupted);
}

bool unwind_step(struct unwind_cursor *cursor, const struct unwind_rule *rule)
{
    uint64_t frame_address, values[UNWIND_FOLLOWED] = {0}, known = BIT(DWARF_SP);
    if (!evaluate(cursor, rule->operations, rule->operations + rule->ends[0], 0, &frame_address))
        return false;
    for (size_t i = 0; i < UNWIND_FOLLOWED; i++)
        if (recover(cursor, rule, i, frame_address, &values[i]))
            known |= BIT(followed[i]);

    uint64_t pc = values[0] & CODE_ADDRESS_MASK, sp = cursor->registers[DWARF_SP];
    bool advances = frame_address > sp || (frame_address == sp && pc != cursor->pc);
    if (!(known & BIT(DWARF_RETURN)) || !pc || !advances)
        return false;
    for (size_t i = 0; i < UNWIND_FOLLOWED; i++)
        cursor->registers[followed[i]] = values[i];
    cursor->registers[DWARF_SP] = frame_address;
    cursor->known = known;
    cursor->pc = pc;
    cursor->interrupted = rule->signal;
    return true;
}
