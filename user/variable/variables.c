#include "variable/variables.h"

#include <string.h>

#include "base/alloc.h"
#include "base/recent.h"
#include "base/text.h"
#include "variable/export.h"
#include "variable/optimiser.h"

#define ASKED_LEVELS 4
#define LOCAL_LEVELS 2
#define MAX_LABEL_BYTES 128

struct variables {
    const struct variable_options *options;
    struct variable_plan plan;
    struct optimiser optimiser;
    struct recent values[MAX_ASKED_VARIABLES];
    struct buffer text;
    /* Of the last record. */
    node_list nodes;
    const struct sample_record *sample;
    const struct php_layout *layout;
    bool is_suspended;
};

struct variables *variables_new(const struct variable_options *options)
{
    if (!options->count && !options->has_locals)
        return NULL;
    struct variables *variables = xcalloc(1, sizeof(*variables));
    bool is_brief = options->use == VARIABLES_AS_LABELS;
    variables->options = options;
    variables->plan = (struct variable_plan){
        .count = options->count,
        .text_bytes = is_brief ? MAX_LABEL_BYTES : MAX_ITEM_TEXT,
        .levels = is_brief ? 0 : ASKED_LEVELS,
        .local_levels = LOCAL_LEVELS,
        .has_locals = options->has_locals,
        .skips_waits = options->use == VARIABLES_IN_SNAPSHOT,
    };
    memcpy(variables->plan.asked, options->asked, sizeof(options->asked));
    return variables;
}

void variables_free(struct variables *variables)
{
    if (!variables)
        return;
    optimiser_free(&variables->optimiser);
    for (size_t i = 0; i < COUNT_OF(variables->values); i++)
        recent_forget(&variables->values[i], INT64_MAX);
    buffer_free(&variables->text);
    ARRAY_FREE(variables->nodes);
    free(variables);
}

const struct variable_plan *variables_plan(const struct variables *variables)
{
    return &variables->plan;
}

void variables_take(struct variables *variables, const struct variables_record *record,
                    const struct sample_record *sample, const struct php_layout *layout)
{
    variables->sample = sample;
    variables->layout = layout;
    variables->nodes.count = 0;
    if (record)
        tree_build(record, &variables->nodes);
}

const struct sample_record *variables_sample(const struct variables *variables)
{
    return variables->sample;
}

static bool is_this(const struct variables *variables, const struct item *item)
{
    return item->asked - 1U < variables->options->count
               ? variables->options->asked[item->asked - 1].scope == SCOPE_THIS
               : !item->name_size;
}

/*
 * A slot keeps what an earlier call left there, which may be a secret. That passes for a live value
 * if a store writes the type first, or while the JIT enters a frame that it has yet to clear.
 */
static bool may_be_left_over(const struct variables *variables, const struct node *node)
{
    const struct sample_header *header = &variables->sample->header;
    const struct node *frame = node->parent;
    if (!frame || frame->item->kind != ITEM_FRAME || !export_type(node->item) ||
        is_this(variables, node->item) || variables->is_suspended ||
        (header->flags & (SAMPLE_WAIT | SAMPLE_RUNNABLE)) == SAMPLE_WAIT)
        return false;
    const struct frame_code *code = (const struct frame_code *)frame->text;
    if (!code->opline)
        return code->flags & CODE_MAY_BE_JIT;
    return frame->item->number == 0 &&
           running_op_writes((pid_t)header->pid, variables->layout, code, node->item->slot);
}

static const char *note_of(struct variables *variables, const struct node *node)
{
    const struct item *item = node->item;
    const char *reason = export_type(item) ? NULL : export_reason(item);
    if (!node->parent || node->parent->item->kind != ITEM_FRAME)
        return reason;
    const struct frame_code *code = (const struct frame_code *)node->parent->text;
    if (item->kind == ITEM_NOT_FOUND && (code->flags & CODE_IS_OPTIMISED))
        return "optimised out, or no such variable";
    if ((reason && item->kind != ITEM_UNSET) ||
        !optimiser_may_differ(&variables->optimiser, (pid_t)variables->sample->header.pid,
                              variables->layout, code, item))
        return reason;
    return reason ? "unset, or optimised out" : "may be stale";
}

/* Its value is `variables->text`, until the next call. */
static struct variable describe(struct variables *variables, const struct node *node)
{
    if (may_be_left_over(variables, node))
        return (struct variable){.frame = NO_FRAME, .note = NOTE_TORN};
    struct variable variable = {
        .frame = NO_FRAME, .type = export_type(node->item), .note = note_of(variables, node)};
    buffer_clear(&variables->text);
    if (variable.type) {
        (variables->options->use == VARIABLES_AS_LABELS ? export_briefly
                                                        : export_value)(&variables->text, node);
        variable.value = variables->text.data;
    }
    return variable;
}

static const char *asked_name(const struct variables *variables, const struct item *item)
{
    return item->asked - 1U < variables->options->count ? variables->options->names[item->asked - 1]
                                                        : NULL;
}

uint32_t variables_add_labels(struct variables *variables, struct symbols *symbols, uint32_t labels)
{
    const struct variable_options *options = variables->options;
    if (options->use == VARIABLES_IN_SNAPSHOT)
        return labels;
    struct buffer label = {0};
    ARRAY_FOR_EACH (node, variables->nodes) {
        const char *name = asked_name(variables, node->item);
        enum item_kind kind = node->item->kind;
        if (!name || (options->use == VARIABLES_AS_LABELS &&
                      (kind == ITEM_UNSET || kind == ITEM_NOT_RUNNING || kind == ITEM_NO_CLASS)))
            continue;
        struct variable variable = describe(variables, node);
        if (variable.value && options->use == VARIABLES_AS_LABELS &&
            !recent_admit(&variables->values[node->item->asked - 1], variable.value,
                          options->max_values ?: DEFAULT_MAX_VALUES, 0))
            variable = (struct variable){.value = OTHER_VALUES};
        buffer_clear(&label);
        variable_append_value(&label, &variable);
        labels = symbol_add_label(symbols, labels, name, label.data);
    }
    buffer_free(&label);
    return labels;
}

static void add(struct variables *variables, const struct node *node, char *name, size_t frame,
                variable_list *list)
{
    struct variable variable = describe(variables, node);
    variable.frame = frame;
    variable.name = name;
    variable.value = variable.value ? xstrdup(variable.value) : NULL;
    ARRAY_PUSH(*list, variable);
}

static void add_locals(struct variables *variables, const struct node *frame, variable_list *list)
{
    for (size_t i = 0; i < frame->member_count; i++) {
        const struct node *local = &frame->members[i];
        struct buffer name = {0};
        buffer_append_text(&name, local->item->name_size ? "$" : "$this");
        text_append_clean(&name, local->name, local->item->name_size);
        add(variables, local, name.data, frame->item->number, list);
    }
    if (!(frame->item->flags & ITEM_IS_WHOLE))
        ARRAY_PUSH(*list, (struct variable){.frame = frame->item->number,
                                            .name = xstrdup("..."),
                                            .note = "not read"});
}

void variables_begin_suspended(struct variables *variables)
{
    variables->is_suspended = true;
}

variable_list variables_list(struct variables *variables)
{
    variable_list list = {0};
    ARRAY_FOR_EACH (node, variables->nodes) {
        const char *name = asked_name(variables, node->item);
        /* A fiber has only what is in its own frames. */
        if (name && (node->parent || !variables->is_suspended))
            add(variables, node, xstrdup(name), NO_FRAME, &list);
        else if (node->item->kind == ITEM_FRAME && node->item->levels)
            add_locals(variables, node, &list);
    }
    return list;
}

size_t variables_flaws(const struct variables *variables)
{
    size_t flaws = 0;
    ARRAY_FOR_EACH (node, variables->nodes) {
        const struct item *item = node->item;
        flaws += item->kind == ITEM_TORN || item->kind == ITEM_UNREADABLE ||
                 may_be_left_over(variables, node) ||
                 (item->kind == ITEM_FRAME && item->levels && !(item->flags & ITEM_IS_WHOLE));
    }
    return flaws;
}
