#include "profile/times.h"

#include <string.h>

#include "base/alloc.h"
#include "base/intern.h"
#include "symbol/frames.h"

struct group {
    uint32_t name, file, line; /* the key */
    uint32_t depth;            /* how often the stack being visited holds the group */
    struct time_row row;
};

struct stack_node {
    uint32_t first_child, next_sibling;
    int64_t total_ns;
};

struct tally {
    const struct profile *profile;
    struct intern_table groups;
    uint32_t *group_of_frame;
    struct stack_node *nodes; /* by stack */
};

static void group_frames(struct tally *tally, enum time_grouping grouping)
{
    uint32_t frames = symbol_sizes(tally->profile->symbols).frames;
    tally->groups = intern_table_of_records(sizeof(struct group), offsetof(struct group, depth));
    tally->group_of_frame = xcalloc(frames, sizeof(uint32_t));
    for (uint32_t frame = 0; frame < frames; frame++) {
        const struct symbol_function *function =
            symbol_frame_function(tally->profile->symbols, frame);
        struct group key = {0};
        if (grouping != TIME_BY_FILE_LINE || !function->file)
            key.name = function->name;
        if (grouping != TIME_BY_FUNCTION && function->file) {
            key.file = function->file;
            key.line = symbol_frame(tally->profile->symbols, frame)->line;
        }
        tally->group_of_frame[frame] = intern_record(&tally->groups, &key);
    }
}

static struct group *leaf_group(const struct tally *tally, uint32_t stack)
{
    uint32_t frame = symbol_stack(tally->profile->symbols, stack)->frame;
    return INTERNED(struct group, tally->groups, tally->group_of_frame[frame]);
}

static void add_self_times(struct tally *tally, const struct profile_filter *filter)
{
    size_t count;
    const struct profile_entry *entries = profile_entries(tally->profile, &count);
    for (const struct profile_entry *entry = entries; entry < entries + count; entry++) {
        if (!profile_filter_keeps(filter, tally->profile, entry))
            continue;
        bool waits = entry->state != THREAD_RUNNING;
        uint32_t stack = entry->stack;
        struct time_row *row = &leaf_group(tally, stack)->row;
        row->self_ns += entry->value;
        row->self_waiting_ns += waits ? entry->value : 0;
        if (!stack)
            row->total_ns += entry->value;
        tally->nodes[stack].total_ns += entry->value;
    }
}

/* Sums each subtree, and links the stacks that have time. */
static void link_stacks(struct tally *tally)
{
    for (uint32_t stack = symbol_sizes(tally->profile->symbols).stacks - 1; stack; stack--) {
        struct stack_node *node = &tally->nodes[stack];
        struct stack_node *caller =
            &tally->nodes[symbol_stack(tally->profile->symbols, stack)->caller];
        if (!node->total_ns)
            continue;
        caller->total_ns += node->total_ns;
        node->next_sibling = caller->first_child;
        caller->first_child = stack;
    }
}

/* A group's total is the sum of the subtrees of its outermost frames. */
static void add_total_times(struct tally *tally)
{
    uint32_t stack = tally->nodes[0].first_child;
    while (stack) {
        struct group *group = leaf_group(tally, stack);
        if (!group->depth++) {
            group->row.total_ns += tally->nodes[stack].total_ns;
            group->row.frame = symbol_stack(tally->profile->symbols, stack)->frame;
        }
        uint32_t next = tally->nodes[stack].first_child;
        for (; !next && stack; stack = symbol_stack(tally->profile->symbols, stack)->caller) {
            leaf_group(tally, stack)->depth--;
            next = tally->nodes[stack].next_sibling;
        }
        stack = next;
    }
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct time_row *a = left, *b = right;
    const struct profile *profile = context;
    if (a->self_ns != b->self_ns)
        return ORDER(b->self_ns, a->self_ns);
    if (a->total_ns != b->total_ns)
        return ORDER(b->total_ns, a->total_ns);
    int by_name = strcmp(
        symbol_string(profile->symbols, symbol_frame_function(profile->symbols, a->frame)->name),
        symbol_string(profile->symbols, symbol_frame_function(profile->symbols, b->frame)->name));
    return by_name ? by_name : ORDER(a->frame, b->frame);
}

time_rows profile_times(const struct profile *profile, enum time_grouping grouping,
                        const struct profile_filter *filter)
{
    struct tally tally = {.profile = profile};
    tally.nodes = xcalloc(symbol_sizes(profile->symbols).stacks, sizeof(*tally.nodes));
    group_frames(&tally, grouping);
    add_self_times(&tally, filter);
    link_stacks(&tally);
    add_total_times(&tally);

    time_rows rows = {0};
    for (uint32_t id = 0; id < tally.groups.count; id++)
        if (INTERNED(struct group, tally.groups, id)->row.total_ns)
            ARRAY_PUSH(rows, INTERNED(struct group, tally.groups, id)->row);
    if (rows.count)
        qsort_r(rows.items, rows.count, sizeof(*rows.items), compare_rows, (void *)profile);
    intern_table_free(&tally.groups);
    free(tally.group_of_frame);
    free(tally.nodes);
    return rows;
}
