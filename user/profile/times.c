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

struct sum {
    const struct profile *profile;
    struct intern_table groups;
    uint32_t *group_of_frame;
    struct stack_node *nodes; /* by stack */
};

static void group_frames(struct sum *sum, enum time_grouping grouping)
{
    uint32_t frames = symbol_sizes(sum->profile->symbols).frames;
    sum->groups = intern_table_of_records(sizeof(struct group), offsetof(struct group, depth));
    sum->group_of_frame = xcalloc(frames, sizeof(uint32_t));
    for (uint32_t frame = 0; frame < frames; frame++) {
        const struct symbol_function *function =
            symbol_frame_function(sum->profile->symbols, frame);
        struct group key = {0};
        if (grouping != TIME_BY_FILE_LINE || !function->file)
            key.name = function->name;
        if (grouping != TIME_BY_FUNCTION && function->file) {
            key.file = function->file;
            key.line = symbol_frame(sum->profile->symbols, frame)->line;
        }
        sum->group_of_frame[frame] = intern_record(&sum->groups, &key);
    }
}

static struct group *leaf_group(const struct sum *sum, uint32_t stack)
{
    uint32_t frame = symbol_stack(sum->profile->symbols, stack)->frame;
    return INTERNED(struct group, sum->groups, sum->group_of_frame[frame]);
}

static void add_self_times(struct sum *sum, const struct profile_filter *filter)
{
    PROFILE_FOR_EACH (entry, sum->profile) {
        if (!profile_filter_keeps(filter, sum->profile, entry))
            continue;
        uint32_t stack = entry->stack;
        struct time_row *row = &leaf_group(sum, stack)->row;
        row->self_ns += entry->value;
        row->self_by_state[entry->state] += entry->value;
        if (!stack)
            row->total_ns += entry->value;
        sum->nodes[stack].total_ns += entry->value;
    }
}

/* Sums each subtree, and links the stacks that have time. */
static void link_stacks(struct sum *sum)
{
    for (uint32_t stack = symbol_sizes(sum->profile->symbols).stacks - 1; stack; stack--) {
        struct stack_node *node = &sum->nodes[stack];
        struct stack_node *caller = &sum->nodes[symbol_stack(sum->profile->symbols, stack)->caller];
        if (!node->total_ns)
            continue;
        caller->total_ns += node->total_ns;
        node->next_sibling = caller->first_child;
        caller->first_child = stack;
    }
}

/* A group's total is the sum of the subtrees of its outermost frames. */
static void add_total_times(struct sum *sum)
{
    uint32_t stack = sum->nodes[0].first_child;
    while (stack) {
        struct group *group = leaf_group(sum, stack);
        if (!group->depth++) {
            group->row.total_ns += sum->nodes[stack].total_ns;
            group->row.frame = symbol_stack(sum->profile->symbols, stack)->frame;
        }
        uint32_t next = sum->nodes[stack].first_child;
        for (; !next && stack; stack = symbol_stack(sum->profile->symbols, stack)->caller) {
            leaf_group(sum, stack)->depth--;
            next = sum->nodes[stack].next_sibling;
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
    struct sum sum = {.profile = profile};
    sum.nodes = xcalloc(symbol_sizes(profile->symbols).stacks, sizeof(*sum.nodes));
    group_frames(&sum, grouping);
    add_self_times(&sum, filter);
    link_stacks(&sum);
    add_total_times(&sum);

    time_rows rows = {0};
    for (uint32_t id = 0; id < sum.groups.count; id++)
        if (INTERNED(struct group, sum.groups, id)->row.total_ns)
            ARRAY_PUSH(rows, INTERNED(struct group, sum.groups, id)->row);
    if (rows.count)
        qsort_r(rows.items, rows.count, sizeof(*rows.items), compare_rows, (void *)profile);
    intern_table_free(&sum.groups);
    free(sum.group_of_frame);
    free(sum.nodes);
    return rows;
}
