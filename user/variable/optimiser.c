#include "variable/optimiser.h"

#include <string.h>

#include "base/array.h"
#include "base/hash.h"
#include "proc/memory.h"

#define MAX_OPS 65536
#define MAX_OP_BYTES 256
#define MAX_VERDICTS 16384

struct verdict {
    UT_hash_handle hh;
    struct question {
        uint64_t span, opline;
        uint32_t slot, holding;
    } question;
    bool may_differ;
};

struct op {
    uint32_t code;
    int32_t first, second, extended;
    bool first_is_it, second_is_it, result_is_it; /* the variable in question */
};

static int32_t word_at(const unsigned char *bytes)
{
    int32_t word;
    memcpy(&word, bytes, sizeof(word));
    return word;
}

static struct op decode(const struct php_layout *layout, const unsigned char *bytes, uint32_t slot)
{
    int64_t place = ((int64_t)layout->frame_first_slot + slot) * layout->zval_size;
    struct op op = {.code = bytes[layout->op_opcode],
                    .first = word_at(bytes + layout->op_op1),
                    .second = word_at(bytes + layout->op_op2),
                    .extended = word_at(bytes + layout->op_extended_value)};
    op.first_is_it = bytes[layout->op_op1_type] == layout->operand_variable && op.first == place;
    op.second_is_it = bytes[layout->op_op2_type] == layout->operand_variable && op.second == place;
    op.result_is_it = bytes[layout->op_result_type] == layout->operand_variable &&
                      word_at(bytes + layout->op_result) == place;
    return op;
}

static bool is_foreach(const struct php_layout *layout, uint32_t code)
{
    return code == layout->opcode_foreach || code == layout->opcode_foreach_reference;
}

static bool only_writes_first(const struct php_layout *layout, uint32_t code)
{
    return code == layout->opcode_assign || code == layout->opcode_assign_reference ||
           code == layout->opcode_unset || code == layout->opcode_bind_global ||
           code == layout->opcode_bind_static || code == layout->opcode_init_static;
}

static bool goes_on(const struct php_layout *layout, uint32_t code)
{
    return code != layout->opcode_jump && code != layout->opcode_jump_either &&
           code != layout->opcode_return && code != layout->opcode_return_reference &&
           code != layout->opcode_generator_return && code != layout->opcode_throw &&
           code != layout->opcode_exit && code != layout->opcode_match_error &&
           code != layout->opcode_never;
}

/* One path to a read is proof, so rarer jumps can be left out. Their offsets are in bytes. */
static size_t list_successors(const struct php_layout *layout, struct op op, int64_t offsets[3])
{
    size_t count = 0;
    if (goes_on(layout, op.code))
        offsets[count++] = layout->op_size;
    if (op.code == layout->opcode_jump)
        offsets[count++] = op.first;
    else if (op.code == layout->opcode_jump_if || op.code == layout->opcode_jump_if_not ||
             op.code == layout->opcode_jump_and || op.code == layout->opcode_jump_or ||
             op.code == layout->opcode_jump_either)
        offsets[count++] = op.second;
    if (op.code == layout->opcode_jump_either || is_foreach(layout, op.code))
        offsets[count++] = op.extended;
    return count;
}

static bool is_live(const struct php_layout *layout, const unsigned char *ops, size_t count,
                    size_t start, uint32_t slot)
{
    bool *is_seen = xcalloc(count, sizeof(bool)), is_read = false;
    ARRAY(size_t) pending = {0};
    ARRAY_PUSH(pending, start);
    while (pending.count && !is_read) {
        size_t index = pending.items[--pending.count];
        if (index >= count || is_seen[index])
            continue;
        is_seen[index] = true;
        struct op op = decode(layout, ops + index * layout->op_size, slot);
        is_read = (op.first_is_it && !only_writes_first(layout, op.code)) ||
                  (op.second_is_it && !is_foreach(layout, op.code));
        if (op.first_is_it || op.second_is_it || op.result_is_it)
            continue;
        int64_t offsets[3];
        for (size_t i = list_successors(layout, op, offsets); i-- > 0;)
            ARRAY_PUSH(pending, index + offsets[i] / (int64_t)layout->op_size);
    }
    ARRAY_FREE(pending);
    free(is_seen);
    return is_read;
}

/* Stores to the properties of an object are dropped only where it is made, with no constructor. */
static bool makes_plain_object(const struct php_layout *layout, const unsigned char *ops,
                               size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct op op = decode(layout, ops + i * layout->op_size, 0);
        if (op.code == layout->opcode_new && !op.extended)
            return true;
    }
    return false;
}

bool ops_may_differ(const struct php_layout *layout, const unsigned char *ops, size_t count,
                    size_t start, const struct item *local)
{
    /* To replace an object may run its destructor, so that store stays. */
    if (local->holding == HOLDS_OBJECT && !makes_plain_object(layout, ops, count))
        return false;
    return !is_live(layout, ops, count, start, local->slot);
}

static bool can_decode(const struct php_layout *layout)
{
    const uint32_t needed[] = {
        layout->op_op1,           layout->op_op2,        layout->op_result,
        layout->op_op1_type,      layout->op_op2_type,   layout->op_result_type,
        layout->operand_variable, layout->opcode_assign,
    };
    for (size_t i = 0; i < COUNT_OF(needed); i++)
        if (needed[i] == ABSENT)
            return false;
    return layout->op_size && layout->op_size <= MAX_OP_BYTES;
}

static bool read_ops(struct optimiser *optimiser, pid_t pid, const struct php_layout *layout,
                     const struct frame_code *code)
{
    struct frame_code *last = &optimiser->code;
    if (optimiser->ops && last->span == code->span && last->opcodes == code->opcodes &&
        last->op_count == code->op_count)
        return true;
    free(optimiser->ops);
    optimiser->ops = NULL;
    *last = *code;
    if (!can_decode(layout) || !code->op_count || code->op_count > MAX_OPS)
        return false;
    unsigned char *ops = xcalloc(code->op_count, layout->op_size);
    if (proc_read_memory(pid, code->opcodes, ops, (size_t)code->op_count * layout->op_size) == 0)
        optimiser->ops = ops;
    else
        free(ops);
    return optimiser->ops;
}

bool optimiser_may_differ(struct optimiser *optimiser, pid_t pid, const struct php_layout *layout,
                          const struct frame_code *code, const struct item *local)
{
    /* The JIT keeps numbers in registers, whatever the ops say. */
    if ((code->flags & CODE_MAY_BE_JIT) && local->holding == HOLDS_SCALAR)
        return true;
    /* PHP 7.0 and 7.1 drop no stores. */
    if (!(code->flags & CODE_IS_OPTIMISED) || local->holding == HOLDS_FOR_SURE ||
        layout->build.version < 70200)
        return false;
    struct question question = {code->span, code->opline ?: ~code->opcodes, local->slot,
                                local->holding};
    struct verdict *verdict;
    HASH_FIND(hh, optimiser->verdicts, &question, sizeof(question), verdict);
    if (verdict)
        return verdict->may_differ;
    if (!read_ops(optimiser, pid, layout, code))
        return true;
    if (HASH_COUNT(optimiser->verdicts) == MAX_VERDICTS)
        HASH_RELEASE_ALL(optimiser->verdicts, free);
    verdict = xcalloc(1, sizeof(*verdict));
    verdict->question = question;
    verdict->may_differ = ops_may_differ(layout, optimiser->ops, code->op_count,
                                         (code->opline - code->opcodes) / layout->op_size, local);
    HASH_ADD(hh, optimiser->verdicts, question, sizeof(question), verdict);
    return verdict->may_differ;
}

bool running_op_writes(pid_t pid, const struct php_layout *layout, const struct frame_code *code,
                       uint32_t slot)
{
    unsigned char bytes[MAX_OP_BYTES];
    if (!can_decode(layout) || proc_read_memory(pid, code->opline, bytes, layout->op_size) < 0)
        return true;
    struct op op = decode(layout, bytes, slot);
    return op.result_is_it || (op.first_is_it && only_writes_first(layout, op.code)) ||
           (op.second_is_it && is_foreach(layout, op.code));
}

void optimiser_free(struct optimiser *optimiser)
{
    HASH_RELEASE_ALL(optimiser->verdicts, free);
    free(optimiser->ops);
}
