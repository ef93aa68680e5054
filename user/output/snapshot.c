#include "output/snapshot.h"

#include <jansson.h>
#include <string.h>

#include "base/clock.h"
#include "output/suspended.h"
#include "output/usage.h"
#include "output/variables.h"
#include "symbol/frames.h"
#include "symbol/labels.h"

#define FORMAT_VERSION 1
#define THREADS_LISTED 10

static int compare_calls(const struct snapshot_thread *a, const struct snapshot_thread *b)
{
    int order = ORDER(a->calls.count, b->calls.count);
    for (size_t i = 0; !order && i < a->calls.count; i++) {
        const struct snapshot_call *x = &a->calls.items[i], *y = &b->calls.items[i];
        order = ORDER(x->depth, y->depth) ?: ORDER(x->arguments.count, y->arguments.count);
        for (size_t j = 0; !order && j < x->arguments.count; j++)
            order = strcmp(x->arguments.items[j], y->arguments.items[j]);
    }
    return order;
}

static int compare_activity(const struct snapshot_thread *a, const struct snapshot_thread *b)
{
    int order = ORDER(a->stack, b->stack) ?: strcmp(a->state, b->state);
    order = order ?: strcmp(a->system_call, b->system_call);
    order = order ?: variable_list_compare(&a->variables, &b->variables);
    return order ?: compare_calls(a, b);
}

static int by_activity_then_age(const void *first, const void *second)
{
    const struct snapshot_thread *a = first, *b = second;
    int order = compare_activity(a, b) ?: ORDER(b->request_age_ns, a->request_age_ns);
    order = order ?: ORDER(a->tid, b->tid);
    return order ?: ORDER(a->object, b->object);
}

static int by_age_then_size(const void *first, const void *second)
{
    const struct snapshot_group *a = first, *b = second;
    int order = ORDER(b->threads->request_age_ns, a->threads->request_age_ns);
    order = order ?: ORDER(b->count, a->count);
    return order ?: ORDER(a->threads->tid, b->threads->tid);
}

snapshot_group_list snapshot_make_groups(snapshot_thread_list *threads,
                                         int (*compare)(const void *, const void *))
{
    snapshot_group_list groups = {0};
    ARRAY_SORT(*threads, by_activity_then_age);
    ARRAY_FOR_EACH (thread, *threads) {
        if (!groups.count || compare_activity(thread - 1, thread) != 0)
            ARRAY_PUSH(groups, (struct snapshot_group){.threads = thread});
        groups.items[groups.count - 1].count++;
    }
    ARRAY_SORT(groups, compare);
    return groups;
}

/* One frame of a stack, going from the leaf to the root. */
struct cursor {
    size_t depth;
    uint32_t caller;
    const char *name, *file; /* "" if it has no file */
    uint32_t line;
    enum function_kind kind;
    const struct snapshot_call *call; /* NULL if its arguments were not read */
};

static bool advance(struct cursor *cursor, const struct symbols *symbols,
                    const struct snapshot_thread *thread)
{
    uint32_t id = cursor->name ? cursor->caller : thread->stack;
    if (!id)
        return false;
    const struct symbol_stack *stack = symbol_stack(symbols, id);
    const struct symbol_function *function = symbol_frame_function(symbols, stack->frame);
    *cursor = (struct cursor){
        .depth = cursor->name ? cursor->depth + 1 : 0,
        .caller = stack->caller,
        .name = symbol_string(symbols, function->name),
        .file = symbol_string(symbols, function->file),
        .line = symbol_frame(symbols, stack->frame)->line,
        .kind = function->kind,
    };
    ARRAY_FOR_EACH (call, thread->calls)
        if (call->depth == cursor->depth)
            cursor->call = call;
    return true;
}

static const char *label_of(const struct symbols *symbols, const struct snapshot_thread *thread,
                            enum label label)
{
    return symbol_label_value(symbols, thread->labels, label_key(label));
}

static void print_thread(FILE *out, const struct symbols *symbols,
                         const struct snapshot_thread *thread)
{
    const char *endpoint = label_of(symbols, thread, LABEL_ENDPOINT);
    const char *work = endpoint ?: label_of(symbols, thread, LABEL_SCRIPT);
    fprintf(out, "  pid %d", thread->pid);
    if (thread->tid != thread->pid)
        fprintf(out, " thread %d", thread->tid);
    static const enum label places[] = {LABEL_POOL, LABEL_CONTAINER};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (label_of(symbols, thread, places[i]))
            fprintf(out, ", %s %s", label_key(places[i]), label_of(symbols, thread, places[i]));
    if (work)
        fprintf(out, ": %s", work);
    if (thread->request_age_ns)
        fprintf(out, " for %s", duration_format(thread->request_age_ns).text);
    fputc('\n', out);
}

static void print_frame(FILE *out, const struct cursor *frame)
{
    fprintf(out, "    #%-2zu %s", frame->depth, frame->name);
    for (size_t i = 0; frame->call && i < frame->call->arguments.count; i++)
        fprintf(out, "%s%s", i ? ", " : "(", frame->call->arguments.items[i]);
    if (frame->call)
        fputc(')', out);
    if (*frame->file && strcmp(frame->file, frame->name) != 0)
        fprintf(out, "  %s", frame->file);
    if (frame->line)
        fprintf(out, ":%u", frame->line);
    fputc('\n', out);
}

void snapshot_print_frames(FILE *out, const struct symbols *symbols,
                           const struct snapshot_thread *thread)
{
    variables_print(out, &thread->variables, NO_FRAME);
    for (struct cursor frame = {0}; advance(&frame, symbols, thread);) {
        print_frame(out, &frame);
        variables_print(out, &thread->variables, frame.depth);
    }
}

static void print_text(FILE *out, struct snapshot *snapshot, const snapshot_group_list *groups)
{
    ARRAY_FOR_EACH (group, *groups) {
        const struct snapshot_thread *first = group->threads;
        fprintf(out, "%s%zu %s%s%s\n", group == groups->items ? "" : "\n", group->count,
                first->state, *first->system_call ? " in " : "", first->system_call);
        for (size_t i = 0; i < MIN(group->count, THREADS_LISTED); i++)
            print_thread(out, snapshot->symbols, &group->threads[i]);
        if (group->count > THREADS_LISTED)
            fprintf(out, "  and %zu more, which --json lists\n", group->count - THREADS_LISTED);
        snapshot_print_frames(out, snapshot->symbols, first);
    }
    suspended_print(out, snapshot);
    if (snapshot->idle)
        fprintf(out, "%s%zu idle\n", groups->count ? "\n" : "", snapshot->idle);
    if (snapshot->memory.count) {
        fputc('\n', out);
        usage_print_table(out, &snapshot->memory, snapshot->memory_rows);
    }
}

static json_t *frame_json(const struct cursor *frame)
{
    /* A file's name, or a closure's, may hold "::" too. */
    const char *method = NULL;
    if (frame->kind <= FUNCTION_INTERNAL && *frame->name != '{' &&
        strcmp(frame->name, frame->file) != 0)
        for (const char *mark = frame->name; (mark = strstr(mark, "::")); mark += 2)
            method = mark;
    json_t *json =
        json_pack("{ss so? ss ss? so?}", "name", frame->name, "class",
                  method ? json_stringn(frame->name, method - frame->name) : NULL, "function",
                  method ? method + 2 : frame->name, "file", *frame->file ? frame->file : NULL,
                  "line", frame->line ? json_integer(frame->line) : NULL);
    if (frame->call) {
        json_t *arguments = json_array();
        ARRAY_FOR_EACH (argument, frame->call->arguments)
            json_array_append_new(arguments, json_string(*argument));
        json_object_set_new(json, "args", arguments);
    }
    return json;
}

json_t *snapshot_frames_json(const struct symbols *symbols, const struct snapshot_thread *thread)
{
    json_t *frames = json_array();
    for (struct cursor frame = {0}; advance(&frame, symbols, thread);) {
        json_array_append_new(frames, frame_json(&frame));
        variables_add_json(json_array_get(frames, frame.depth), &thread->variables, frame.depth);
    }
    return frames;
}

static json_t *thread_json(const struct symbols *symbols, const struct snapshot_thread *thread)
{
    json_t *json =
        json_pack("{si si so?}", "pid", thread->pid, "tid", thread->tid, "request_age_ns",
                  thread->request_age_ns ? json_integer(thread->request_age_ns) : NULL);
    for (int label = LABEL_POOL; label < LABEL_COUNT; label++)
        json_object_set_new(json, label_key(label),
                            json_pack("s?", label_of(symbols, thread, label)));
    return json;
}

static void print_json(FILE *out, struct snapshot *snapshot, const snapshot_group_list *groups)
{
    json_t *list = json_array();
    ARRAY_FOR_EACH (group, *groups) {
        const struct snapshot_thread *first = group->threads;
        json_t *threads = json_array(), *frames = snapshot_frames_json(snapshot->symbols, first);
        for (size_t i = 0; i < group->count; i++)
            json_array_append_new(threads, thread_json(snapshot->symbols, &group->threads[i]));
        json_array_append_new(list, json_pack("{ss ss? so so}", "state", first->state, "syscall",
                                              *first->system_call ? first->system_call : NULL,
                                              "threads", threads, "frames", frames));
        variables_add_json(json_array_get(list, group - groups->items), &first->variables,
                           NO_FRAME);
    }
    json_t *json =
        json_pack("{si so sI sI}", "format_version", FORMAT_VERSION, "groups", list, "idle",
                  (json_int_t)snapshot->idle, "missed", (json_int_t)snapshot->missed);
    if (snapshot->suspended.is_wanted || snapshot->suspended.stacks.count)
        json_object_set_new(json, "suspended", suspended_json(snapshot));
    json_object_set_new(json, "memory", usage_json(&snapshot->memory));
    json_dumpf(json, out, JSON_INDENT(2));
    fputc('\n', out);
    json_decref(json);
}

void snapshot_write(FILE *out, struct snapshot *snapshot, bool json)
{
    snapshot_group_list groups = snapshot_make_groups(&snapshot->threads, by_age_then_size);
    (json ? print_json : print_text)(out, snapshot, &groups);
    ARRAY_FREE(groups);
}
