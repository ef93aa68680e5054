// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Wall-clock samples: each read of the pinned iterator is a round, which samples every target.
 *
 * A thread that is off the CPU before and after it is read, with no switch between, has not run:
 * its stack is proved. For a thread that runs, the round prints its CPU's number, and the script
 * wakes a visitor: a process bound to that CPU, which displaces the thread and reads it with that
 * proof. With no visitor, a stack counts only if it is read the same many times in a row.
 */
#include "bpf/kit/kit.h"
#include "bpf/slots.h"

#include <bpf/bpf_tracing.h>

/* The walks in which a reading must become whole. Most take 15, and one more for each window. */
#define MAX_WALKS 512
/*
 * A false stack joins parts of two states of the thread, which together fill at most all of its
 * time. So unless it keeps step with us, each walk shows it with a chance of at most 1 in 4.
 */
#define CONFIRMATIONS 16
/* Visits run with interrupts on, so they may take more of a thread's time than ticks may. */
#define A_SIXTH 6
#define STACK_CHANGED (-1)
#define NO_SAMPLE (-1)
#define NEEDS_VISIT (-2)

/* A visitor renames itself to "phpperf-visitor"; these are its last eight bytes. */
#define VISITOR_NAME_END 0x00726f7469736976ULL

enum stage {
    STAGE_GATHER,  /* until a walk misses nothing */
    STAGE_WALK,    /* the walk that counts */
    STAGE_CONFIRM, /* and on: the pieces in use are fetched afresh */
};

struct fetching {
    struct task_struct *task;
    struct reading *reading;
};

/* A typed pointer cannot be passed as an integer, but a copy that a helper made can. */
static __attribute__((noinline)) __u64 address_of(struct task_struct *task)
{
    __u64 address = 0;
    bpf_probe_read_kernel(&address, sizeof(address), &task);
    return address;
}

INLINE int is_blocked(struct task_struct *task)
{
    return BPF_CORE_READ(task, __state) != 0;
}

/* One more than the task's context switches; 0 if it is on a CPU. */
INLINE __u64 switches_while_off_cpu(struct task_struct *task)
{
    struct task_struct___kit *fields = (struct task_struct___kit *)task;
    if (bpf_core_field_exists(fields->on_cpu) && BPF_CORE_READ_BITFIELD_PROBED(fields, on_cpu))
        return 0;
    return TASK_READ(task, nvcsw) + TASK_READ(task, nivcsw) + 1;
}

static long fetch_piece(__u32 index, struct fetching *fetching)
{
    struct reading *reading = fetching->reading;
    struct piece *piece = &reading->pieces[index % MAX_PIECES];
    __u8 used = piece->used;
    piece->used = 0;
    if (piece->state == PIECE_NEW) {
        piece->offset = reading->bytes_used;
        reading->bytes_used += piece->size;
    } else if (reading->stage < STAGE_CONFIRM || !used) {
        return 0;
    }
    __u64 offset = piece->offset, size = piece->size;
    OPAQUE(offset);
    OPAQUE(size);
    piece->state = PIECE_UNREADABLE;
    if (offset < READING_BYTES && size <= MAX_PIECE_BYTES &&
        bpf_copy_from_user_task(reading->bytes + offset, size, (const void *)piece->address,
                                fetching->task, 0) == 0)
        piece->state = PIECE_READ;
    return 0;
}

/* A walk may be torn, so each prefix in the name cache serves one thread at one moment. */
INLINE void take_own_prefix(struct reading *reading)
{
    reading->walk.sample.header.serial = ++reading->prefixes * READINGS + reading->walk.slot;
}

INLINE int is_same_stack(const struct stack *a, const struct stack *b)
{
    return a->leaf == b->leaf && a->root == b->root && a->compiling == b->compiling &&
           a->collecting == b->collecting;
}

/* Returns non-zero once the reading has its result. */
static long fetch_and_walk(__u32 index, struct fetching *fetching)
{
    struct reading *reading = fetching->reading;
    struct walk *walk = &reading->walk;
    bpf_loop(reading->piece_count, fetch_piece, fetching, 0);
    /* Names from a partial reading are not trusted, and all are read again to confirm. */
    if (!index || reading->stage == STAGE_WALK || reading->stage == STAGE_CONFIRM)
        take_own_prefix(reading);
    reading->missing = 0;
    walk->sample.header.flags = reading->flags;
    int result = walk_stack(walk->slot);
    if (reading->stage < STAGE_CONFIRM && reading->missing) {
        reading->stage = STAGE_GATHER;
        return 0;
    }
    reading->earlier = reading->stack;
    describe_stack(walk, &reading->stack);
    if (reading->stage >= STAGE_CONFIRM &&
        (result != WALK_DONE || !is_same_stack(&reading->stack, &reading->earlier)))
        result = STACK_CHANGED;
    if (result == WALK_DONE && ++reading->stage < reading->last_stage)
        return 0;
    reading->result = result;
    return 1;
}

/* Returns the index of a reading that is ready for the task, or NO_SAMPLE. */
INLINE int begin_reading(struct task_struct *task, int is_visit)
{
    __u32 slot = claim_slot(0, READINGS);
    struct reading *reading = array_entry(&readings, slot);
    if (!reading) {
        ADD_TO_TOTAL(no_room, 1);
        return NO_SAMPLE;
    }
    begin_walk(slot, (__u64)task);
    /* The next number of this slot's own series. */
    reading->key.reading = (reading->key.reading | (READINGS - 1)) + 1 + slot;
    reading->piece_count = reading->bytes_used = 0;
    reading->result = WALK_UNREADABLE;
    reading->is_visit = is_visit;
    reading->switches = switches_while_off_cpu(task);
    reading->stage = STAGE_GATHER;
    reading->last_stage = STAGE_CONFIRM + (reading->switches ? 0 : CONFIRMATIONS);
    /* The registers of a running thread are unknown, so its opline is as stale as under a JIT. */
    reading->flags = !reading->switches ? SAMPLE_JIT : is_blocked(task) ? SAMPLE_WAIT : 0;
    return (int)slot;
}

INLINE int is_visitor(void)
{
    __u64 name[2] = {0};
    bpf_get_current_comm(name, sizeof(name));
    return name[1] == VISITOR_NAME_END;
}

/* Returns the index of a reading to make, NO_SAMPLE, or NEEDS_VISIT less the CPU to visit. */
GLOBAL int begin_sample(__u64 address)
{
    const struct capture *wanted = array_entry(&capture, 0);
    struct task_struct *task = (struct task_struct *)address;
    if (!task && !is_visitor())
        ADD_TO_TOTAL(rounds, 1);
    struct seen_thread *thread = task && is_target(address) ? seen_thread(task) : 0;
    if (!wanted || !thread || thread->is_done)
        return NO_SAMPLE;

    int is_visit = is_visitor();
    __u64 switches = switches_while_off_cpu(task);
    if (is_visit) {
        if (thread->visitor != bpf_get_smp_processor_id() + 1)
            return NO_SAMPLE;
    } else if (is_over_time_limit(thread->visits_mark, bpf_ktime_get_ns()) && !is_blocked(task) &&
               !wanted->once) {
        ADD_TO_TOTAL(unvisited, 1);
        return NO_SAMPLE;
    } else if (thread->visitor) {
        ADD_TO_TOTAL(unvisited, 1);
    } else if (wanted->has_visitors && !switches) {
        __u32 cpu = TASK_READ(task, thread_info.cpu);
        thread->visitor = cpu + 1;
        return NEEDS_VISIT - (int)cpu;
    }
    thread->visitor = 0;

    int has_slept_on = switches && switches == thread->switches && is_blocked(task) &&
                       (thread->is_idle || thread->stack.waiting);
    if (!has_slept_on)
        return begin_reading(task, is_visit);
    if (!thread->is_idle)
        count_again(&thread->stack);
    return NO_SAMPLE;
}

/* Counts what a reading found, and frees it. Returns whether the stack changed. */
GLOBAL int end_sample(__u32 slot, __u64 address)
{
    const struct capture *wanted = array_entry(&capture, 0);
    const struct reading *reading = array_entry(&readings, slot);
    struct task_struct *task = (struct task_struct *)address;
    struct seen_thread *thread = seen_thread(task);
    int changed = 1;
    if (reading)
        changed = reading->result == STACK_CHANGED ||
                  (reading->switches && reading->switches != switches_while_off_cpu(task));
    /* A slow visitor and the next round may both have read a thread that is wanted once. */
    if (wanted && reading && thread && !thread->is_done) {
        int result = reading->result;
        if (wanted->once && !changed)
            thread->is_done = 1;
        thread->switches = 0;
        thread->is_idle = is_outside_php(result);
        thread->stack = reading->stack;
        if (changed)
            ADD_TO_TOTAL(changed, 1);
        else if (count_walk(&reading->walk, result, &reading->stack) || thread->is_idle)
            thread->switches = reading->switches;
        if (reading->is_visit)
            add_walk_time(&thread->visits_mark, A_SIXTH, reading->walk.sample.header.time,
                          bpf_ktime_get_ns());
    }
    release_slot(slot);
    return changed;
}

/*
 * Prints a word for each thread that has not had its sample: a CPU to visit, or "-".
 * The walker needs most of BPF's stack, so all that can be is in other functions.
 */
SEC("iter.s/task")
int on_round(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    int slot = begin_sample(address_of(task));
    if (slot <= NEEDS_VISIT)
        BPF_SEQ_PRINTF(context->meta->seq, " %d", NEEDS_VISIT - slot);
    struct reading *reading = array_entry(&readings, slot);
    if (!reading || !task)
        return 0;
    if (reading->switches)
        bpf_probe_read_kernel(reading->walk.registers, sizeof(reading->walk.registers),
                              (const void *)bpf_task_pt_regs(task));
    bpf_loop(MAX_WALKS, fetch_and_walk, &(struct fetching){.task = task, .reading = reading}, 0);
    if (end_sample(reading->walk.slot, address_of(task)))
        BPF_SEQ_PRINTF(context->meta->seq, " -");
    return 0;
}
