#include "profile/times.h"

#include <string.h>

#include "base/alloc.h"
#include "base/intern.h"
#include "symbol/frames.h"

struct group {
    uint32_t depth; /* how often the stack being visited holds the group */
    struct time_row row;
};

struct stack_node {
    uint32_t first_child, next_sibling;
    int64_t total_ns;
};

struct sum {
    const struct profile *profile;
    const struct time_groups *given;
    struct group *groups;
    struct stack_node *nodes; /* by stack */
};

void time_row_add_self(struct time_row *row, const struct profile_entry *entry)
{
    row->self_ns += entry->value;
    row->self_by_state[entry->state] += entry->value;
    row->calls += entry->calls;
}

struct time_groups time_groups_new(const struct symbols *symbols, uint32_t count)
{
    uint32_t stacks = symbol_sizes(symbols).stacks;
    return (struct time_groups){count, xcalloc(stacks, sizeof(uint32_t)),
                                xcalloc(stacks, sizeof(uint32_t))};
}

void time_groups_free(struct time_groups *groups)
{
    free(groups->last);
    free(groups->owner);
}

static struct group *leaf_group(const struct sum *sum, uint32_t stack)
{
    return &sum->groups[sum->given->last[stack]];
}

static void add_self_times(struct sum *sum, const struct profile_filter *filter)
{
    PROFILE_FOR_EACH (entry, sum->profile) {
        if (!profile_filter_keeps(filter, sum->profile, entry))
            continue;
        struct time_row *row = &sum->groups[sum->given->owner[entry->stack]].row;
        time_row_add_self(row, entry);
        if (!entry->stack)
            row->total_ns += entry->value;
        sum->nodes[entry->stack].total_ns += entry->value;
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

time_rows profile_times_of_groups(const struct profile *profile, const struct time_groups *groups,
                                  const struct profile_filter *filter)
{
    struct sum sum = {.profile = profile,
                      .given = groups,
                      .groups = xcalloc(groups->count, sizeof(*sum.groups)),
                      .nodes = xcalloc(symbol_sizes(profile->symbols).stacks, sizeof(*sum.nodes))};
    add_self_times(&sum, filter);
    link_stacks(&sum);
    add_total_times(&sum);
    sum.groups[0].row.total_ns = 0;
    sum.groups[0].row.frame = 0;

    time_rows rows = {0};
    for (uint32_t id = 0; id < groups->count; id++) {
        struct time_row *row = &sum.groups[id].row;
        row->group = id;
        row->total_ns = row->total_ns ?: row->self_ns;
        if (row->total_ns || row->calls)
            ARRAY_PUSH(rows, *row);
    }
    free(sum.groups);
    free(sum.nodes);
    return rows;
}

static struct time_groups group_frames(const struct symbols *symbols, enum time_grouping grouping)
{
    struct key {
        uint32_t name, file, line;
    };
    struct symbol_sizes sizes = symbol_sizes(symbols);
    struct intern_table keys = intern_table_of_records(sizeof(struct key), sizeof(struct key));
    uint32_t *of_frame = xcalloc(sizes.frames, sizeof(uint32_t));
    /* A frame without a name is still a frame, which group 0 is not. */
    for (uint32_t frame = 0; frame < sizes.frames; frame++) {
        const struct symbol_function *function = symbol_frame_function(symbols, frame);
        struct key key = {0};
        if (grouping != TIME_BY_FILE_LINE || !function->file)
            key.name = function->name;
        if (grouping != TIME_BY_FUNCTION && function->file) {
            key.file = function->file;
            key.line = symbol_frame(symbols, frame)->line;
        }
        of_frame[frame] = 1 + intern_record(&keys, &key);
    }
    struct time_groups groups = time_groups_new(symbols, 1 + keys.count);
    for (uint32_t stack = 0; stack < sizes.stacks; stack++) {
        groups.last[stack] = of_frame[symbol_stack(symbols, stack)->frame];
        groups.owner[stack] = groups.last[symbol_stack_less_jit(symbols, stack)];
    }
    intern_table_free(&keys);
    free(of_frame);
    return groups;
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
    struct time_groups groups = group_frames(profile->symbols, grouping);
    time_rows rows = profile_times_of_groups(profile, &groups, filter);
    time_groups_free(&groups);
    size_t kept = 0;
    ARRAY_FOR_EACH (row, rows)
        if (row->total_ns)
            rows.items[kept++] = *row;
    rows.count = kept;
    if (rows.count)
        qsort_r(rows.items, rows.count, sizeof(*rows.items), compare_rows, (void *)profile);
    return rows;
}
