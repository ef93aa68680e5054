#include "analysis/activities.h"

#include <string.h>

#include "analysis/caller.h"
#include "request/facts.h"
#include "symbol/frames.h"
#include "symbol/markers.h"

/* An event's time goes to this many of the calls that it lies within, from the innermost. */
#define MAX_NESTED_CALLS 64

struct function_note {
    uint8_t rank;
    bool is_call_marker;
};

struct stack_note {
    uint32_t marker;   /* the part of the stack that ends in its innermost marker */
    uint32_t leaf;     /* the same for its last frame that is not C, the kernel's or the JIT's */
    uint32_t place;    /* its application's frame */
    uint32_t activity; /* 0 until it is asked for */
};

void activities_free(struct activities *activities)
{
    intern_table_free(&activities->known);
    ARRAY_FREE(activities->functions);
    ARRAY_FREE(activities->notes);
    ARRAY_FREE(activities->met);
    *activities = (struct activities){0};
}

static const struct symbol_function *leaf_of(const struct symbols *symbols, uint32_t stack)
{
    return symbol_frame_function(symbols, symbol_stack(symbols, stack)->frame);
}

static void note_new_functions(struct activities *activities)
{
    const struct symbols *symbols = activities->symbols;
    for (uint32_t id = activities->functions.count; id < symbol_sizes(symbols).functions; id++) {
        const struct symbol_function *function = symbol_function(symbols, id);
        struct function_note note = {.rank = application_rank(symbols, id),
                                     .is_call_marker =
                                         function->kind == FUNCTION_MARKER &&
                                         call_marker_parse(symbol_string(symbols, function->name),
                                                           &(struct call_marker){0})};
        ARRAY_PUSH(activities->functions, note);
    }
}

static struct function_note note_of_frame(const struct activities *activities, uint32_t frame)
{
    return activities->functions.items[symbol_frame(activities->symbols, frame)->function];
}

/* A caller's id is lower, so its note is there already. */
static void note_new_stacks(struct activities *activities)
{
    const struct symbols *symbols = activities->symbols;
    for (uint32_t id = activities->notes.count, end = symbol_sizes(symbols).stacks; id < end;
         id++) {
        const struct symbol_function *function = leaf_of(symbols, id);
        struct stack_note note = activities->notes.items[symbol_stack(symbols, id)->caller];
        note.activity = 0;
        if (!note.leaf || (function->kind != FUNCTION_NATIVE && function->kind != FUNCTION_KERNEL))
            note.leaf = symbol_stack_less_jit(symbols, id);
        uint32_t frame = symbol_stack(symbols, id)->frame;
        struct function_note own = note_of_frame(activities, frame);
        if (own.is_call_marker)
            note.marker = id;
        if (own.rank && own.rank >= note_of_frame(activities, note.place).rank)
            note.place = frame;
        ARRAY_PUSH(activities->notes, note);
    }
}

uint32_t activities_at(struct activities *activities, uint32_t stack)
{
    const struct symbols *symbols = activities->symbols;
    stack = activities->notes.items[stack].leaf;
    struct stack_note *note = &activities->notes.items[stack];
    if (note->activity || !stack)
        return note->activity;
    /* A call is made from above the function that its marker follows. */
    uint32_t from = note->marker == stack
                        ? symbol_stack(symbols, symbol_stack(symbols, stack)->caller)->caller
                        : stack;
    uint32_t place = activities->notes.items[from].place;
    struct activity key = {.name = leaf_of(symbols, stack)->name,
                           .file = symbol_frame_function(symbols, place)->file,
                           .line = symbol_frame(symbols, place)->line};
    /* A function's time is spread over its lines. */
    if (place == symbol_stack(symbols, stack)->frame)
        key.line = leaf_of(symbols, stack)->start_line;
    note->activity = intern_record(&activities->known, &key);
    struct activity *activity = ACTIVITY(activities, note->activity);
    struct call_marker marker;
    activity->is_call =
        note->marker == stack && call_marker_parse(symbol_string(symbols, key.name), &marker);
    activity->is_query =
        activity->is_call && marker.kind_size == 3 && !strncmp(marker.kind, "sql", 3);
    return note->activity;
}

/* NULL if this event has been added to it already, as in a recursion. */
static struct activity *add_event_at(struct activities *activities, uint32_t stack, int64_t ns)
{
    uint32_t id = activities_at(activities, stack);
    struct activity *activity = ACTIVITY(activities, id);
    if (!id || activity->serial == activities->serial)
        return NULL;
    if (!activity->serial)
        ARRAY_PUSH(activities->met, id);
    activity->serial = activities->serial;
    add_time(&activity->ns, ns);
    return activity;
}

/* Each tick weighs a whole period, which can be more CPU time than a short request has had. */
static double scale_of_ticks(const struct request_record *request)
{
    int64_t ns = 0;
    ARRAY_FOR_EACH (event, request->events)
        add_time(&ns, event->state == THREAD_RUNNING ? request_event_weight(event) : 0);
    return ns > MAX(request->cpu_ns, 0) ? (double)MAX(request->cpu_ns, 0) / (double)ns : 1;
}

static void add_event(struct activities *activities, const struct request_event *event,
                      double tick_scale)
{
    int64_t ns = request_event_weight(event);
    activities->serial++;
    struct activity *own = add_event_at(activities, event->stack, ns);
    if (own) {
        own->count += event->is_call;
        if (event->state == THREAD_RUNNING && tick_scale < 1)
            add_time(&own->own_ns, (int64_t)((double)ns * tick_scale + 0.5));
        else if (event->state != THREAD_RUNNABLE)
            add_time(&own->own_ns, ns);
    }
    uint32_t marker = activities->notes.items[event->stack].marker;
    for (int depth = 0; ns && marker && depth < MAX_NESTED_CALLS; depth++) {
        add_event_at(activities, marker, ns);
        marker = activities->notes.items[symbol_stack(activities->symbols, marker)->caller].marker;
    }
}

void activities_measure(struct activities *activities, const struct request_record *request)
{
    if (activities->generation != symbols_generation(request->symbols)) {
        activities_free(activities);
        activities->symbols = request->symbols;
        activities->generation = symbols_generation(request->symbols);
        activities->known =
            intern_table_of_records(sizeof(struct activity), offsetof(struct activity, is_call));
        ARRAY_PUSH(activities->notes, (struct stack_note){0});
    }
    note_new_functions(activities);
    note_new_stacks(activities);
    ARRAY_FOR_EACH (id, activities->met) {
        struct activity *activity = ACTIVITY(activities, *id);
        activity->serial = activity->ns = activity->own_ns = activity->count = 0;
    }
    activities->met.count = 0;
    double tick_scale = scale_of_ticks(request);
    ARRAY_FOR_EACH (event, request->events)
        add_event(activities, event, tick_scale);
}

void activity_append(struct buffer *out, const struct symbols *symbols,
                     const struct activity *activity)
{
    buffer_append_text(out, activity->name ? symbol_string(symbols, activity->name)
                                           : UNKNOWN_FRAME_NAME);
    /* The name of file-level code is its file. */
    if (activity->file && activity->file != activity->name)
        buffer_printf(out, " at %s", symbol_string(symbols, activity->file));
    if (activity->file && activity->file != activity->name && activity->line)
        buffer_printf(out, ":%u", activity->line);
}
