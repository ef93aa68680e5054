#include "php/suspended.h"

#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "php/tables.h"
#include "php/threads.h"

#define OBJECTS_AT_ONCE 1024
#define MAX_OBJECT_BYTES 1024
#define FIBER_STACK_BYTES 16000 /* a frame this near a fiber's bottom is on its first VM stack */
/*
 * A fiber keeps no count of its switches, so one that goes back and forth can show its header in
 * one state and its frames in another. It takes many readings to rule that out.
 */
#define READINGS 12

static bool has_fields(const struct php_layout *layout)
{
    const uint32_t always[] = {layout->eg_objects_top,  layout->eg_objects_buckets,
                               layout->cg_class_table,  layout->bucket_hash,
                               layout->object_class,    layout->generator_value,
                               layout->generator_flags, layout->generator_parent,
                               layout->frame_size,      layout->generator_execute_data,
                               layout->object_handle};
    const uint32_t fibers[] = {layout->fiber_status, layout->fiber_caller, layout->fiber_suspended,
                               layout->fiber_execute_data, layout->fiber_stack_bottom};
    bool has_all = true;
    for (size_t i = 0; i < COUNT_OF(always); i++)
        has_all &= always[i] != ABSENT;
    for (size_t i = 0; i < COUNT_OF(fibers) && layout->build.version >= 80100; i++)
        has_all &= fibers[i] < MAX_OBJECT_BYTES;
    return has_all;
}

/* Both classes are final, so an object's own class tells. */
static void find_classes(struct php_store *store, uint64_t cache)
{
    const struct php_process *process = store->process;
    const struct php_runtime *php = process->runtime;
    uint64_t compiler = php_globals_address(process, cache, php->engine.compiler_globals);
    struct php_table classes = php_table_copy(
        process, proc_read_word(process->pid, compiler + php->layout.cg_class_table));
    store->generator_class = php_table_look_up(process, &classes, "generator");
    if (php->layout.build.version >= 80100)
        store->fiber_class = php_table_look_up(process, &classes, "fiber");
    free(classes.buckets);
}

/* Returns how many of these handles it could not look at. */
static size_t list_objects(struct php_store *store, uint64_t table_at, uint32_t first, size_t count)
{
    pid_t pid = store->process->pid;
    uint32_t class_at = store->process->runtime->layout.object_class;
    uint64_t objects[OBJECTS_AT_ONCE], classes[OBJECTS_AT_ONCE], table = 0, after = 1;
    /* The table moves when it grows. */
    for (int tries = 0; tries < 3 && table != after; tries++) {
        table = proc_read_word(pid, table_at);
        bool is_read = proc_read_memory(pid, table + 8ULL * first, objects, 8 * count) == 0;
        after = is_read ? proc_read_word(pid, table_at) : ~table;
    }
    if (table != after)
        return count;

    struct proc_span spans[OBJECTS_AT_ONCE];
    size_t live = 0;
    for (size_t i = 0; i < count; i++) {
        if (!objects[i] || objects[i] & 1) /* a link in the list of free handles */
            continue;
        spans[live++] = (struct proc_span){objects[i] + class_at, 8};
    }
    size_t unread = proc_read_spans(pid, spans, live, classes);
    for (size_t i = 0; i < live; i++)
        if (classes[i] &&
            (classes[i] == store->fiber_class || classes[i] == store->generator_class))
            ARRAY_PUSH(store->coroutines, (struct php_coroutine){spans[i].address - class_at,
                                                                 classes[i] == store->fiber_class});
    return unread;
}

static int by_address(const void *a, const void *b)
{
    return ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* As the store is read, an address may be freed and come again under a later handle. */
static void drop_repeats(struct php_store *store)
{
    size_t kept = 0;
    ARRAY_SORT(store->coroutines, by_address);
    ARRAY_FOR_EACH (one, store->coroutines)
        if (!kept || store->coroutines.items[kept - 1].address != one->address)
            store->coroutines.items[kept++] = *one;
    store->coroutines.count = kept;
}

/* A generator that another has given its work to is a frame of that one's stack. */
static void drop_delegates(struct php_store *store)
{
    const struct php_layout *layout = &store->process->runtime->layout;
    ARRAY(struct proc_span) spans = {0};
    ARRAY_FOR_EACH (one, store->coroutines)
        if (!one->is_fiber)
            ARRAY_PUSH(spans, (struct proc_span){one->address + layout->generator_parent, 8});
    pid_t pid = store->process->pid;
    uint64_t *words = xcalloc(spans.count + 1, sizeof(*words));
    proc_read_spans(pid, spans.items, spans.count, words);
    size_t delegates = 0, kept = 0;
    for (size_t i = 0; i < spans.count; i++) {
        uint64_t generator = spans.items[i].address - layout->generator_parent;
        if (words[i] && proc_read_word(pid, generator + layout->generator_execute_data))
            words[delegates++] = words[i];
    }
    qsort(words, delegates, sizeof(*words), by_address);
    ARRAY_FOR_EACH (one, store->coroutines)
        if (!bsearch(&one->address, words, delegates, sizeof(*words), by_address))
            store->coroutines.items[kept++] = *one;
    store->coroutines.count = kept;
    free(words);
    ARRAY_FREE(spans);
}

int php_store_open(const struct php_process *process, uint64_t cache, int64_t deadline_ns,
                   struct php_store *store)
{
    const struct php_runtime *php = process->runtime;
    *store = (struct php_store){.process = process};
    if (!has_fields(&php->layout) || !php->engine.compiler_globals)
        return -ENOTSUP;
    find_classes(store, cache);
    uint64_t executor = php_globals_address(process, cache, php->engine.executor_globals);
    uint64_t table_at = executor + php->layout.eg_objects_buckets;
    uint32_t top, next = 1;
    if (!store->generator_class ||
        proc_read_memory(process->pid, executor + php->layout.eg_objects_top, &top, 4) < 0)
        return -EFAULT;
    if (!top || !proc_read_word(process->pid, table_at))
        return 0; /* between requests */
    while (next < MIN(top, MAX_STORE_OBJECTS) && store->coroutines.count < MAX_COROUTINES &&
           clock_now_ns() < deadline_ns) {
        size_t count = MIN(MIN(top, MAX_STORE_OBJECTS) - next, OBJECTS_AT_ONCE);
        store->unread += list_objects(store, table_at, next, count);
        next += count;
    }
    store->unread += top - next;
    drop_repeats(store);
    drop_delegates(store);
    return 0;
}

void php_store_free(struct php_store *store)
{
    ARRAY_FREE(store->coroutines);
}

struct reading {
    const struct php_store *store;
    const struct php_layout *layout;
    struct php_suspended *stack;
    uint64_t bottom;                  /* of a fiber */
    size_t copy_at, copied;           /* the part of `seen` that holds its stack from there up */
    char bytes[MAX_OBJECT_BYTES + 8]; /* of the struct that was last read */
};

static uint64_t field(const struct reading *reading, uint32_t offset, size_t size)
{
    uint64_t value = 0;
    if (offset < MAX_OBJECT_BYTES)
        memcpy(&value, reading->bytes + offset, size);
    return value;
}

static bool read_span(struct reading *reading, uint64_t address, void *out, size_t size)
{
    if (proc_read_memory(reading->store->process->pid, address, out, size) < 0)
        return false;
    ARRAY_PUSH(reading->stack->spans, (struct proc_span){address, size});
    buffer_append(&reading->stack->seen, out, size);
    return true;
}

static bool read_part(struct reading *reading, uint64_t address, size_t start, size_t end)
{
    return address % 8 == 0 && start < end && end <= sizeof(reading->bytes) &&
           read_span(reading, address + start, reading->bytes + start, end - start);
}

/* Callers lie below their callees, so one read takes most of a fiber's frames. */
static bool read_from_stack(struct reading *reading, uint64_t address, size_t size)
{
    char copy[FIBER_STACK_BYTES + MAX_OBJECT_BYTES];
    uint64_t offset = address - reading->bottom;
    if (!reading->bottom || offset >= FIBER_STACK_BYTES || size > MAX_OBJECT_BYTES)
        return false;
    if (!reading->copied && read_span(reading, reading->bottom, copy, offset + size)) {
        reading->copied = offset + size;
        reading->copy_at = reading->stack->seen.size - reading->copied;
    }
    if (offset + size > reading->copied)
        return false;
    memcpy(reading->bytes, reading->stack->seen.data + reading->copy_at + offset, size);
    return true;
}

/*
 * Leaves out the count of references, which changes while the object rests. The handle is the
 * object's own, since another may have taken the place of the one that the store listed.
 */
static bool read_object(struct reading *reading, uint64_t address, uint64_t class, size_t end)
{
    const struct php_layout *layout = reading->layout;
    if (!read_part(reading, address, MIN(layout->object_handle, layout->object_class), end))
        return false;
    reading->stack->handle = reading->stack->handle ?: field(reading, layout->object_handle, 4);
    return field(reading, layout->object_class, 8) == class;
}

static bool read_frame(struct reading *reading, uint64_t address, struct php_frame *frame)
{
    const struct php_layout *layout = reading->layout;
    if (!read_from_stack(reading, address, layout->frame_size) &&
        !read_part(reading, address, 0, layout->frame_size))
        return false;
    *frame = (struct php_frame){.address = address,
                                .func = field(reading, layout->frame_func, 8),
                                .opline = field(reading, layout->frame_opline, 8),
                                .call_info = field(reading, layout->frame_call_info, 4)};
    return true;
}

/* Until 8.4 a generator rests on the opline after its `yield`, which may be on another line. */
static void step_back(const struct php_layout *layout, struct php_frame *frame)
{
    if (layout->build.version < 80400)
        frame->opline -= layout->op_size;
}

/*
 * Adds the frames of a generator and of those that it delegates to, innermost first, but not the
 * frame `known` or any within it. Returns -ENOENT if it has ended, or one of them runs.
 */
static int read_generators(struct reading *reading, uint64_t generator, uint64_t known)
{
    const struct php_layout *layout = reading->layout;
    struct php_suspended *stack = reading->stack;
    size_t first = stack->frames.count;
    while (generator) {
        if (!read_object(reading, generator, reading->store->generator_class,
                         layout->generator_flags + 1))
            return stack->frames.count ? -EFAULT : -ENOENT;
        uint64_t address = field(reading, layout->generator_execute_data, 8);
        if (!address || address == known)
            break;
        if (!known && (field(reading, layout->generator_flags, 1) & layout->generator_running))
            return -ENOENT;
        generator = field(reading, layout->generator_parent, 8);
        if (!stack->frames.count && !generator &&
            !field(reading, layout->generator_value + layout->zval_type, 1))
            stack->kind = UNSTARTED_GENERATOR;
        struct php_frame frame;
        if (stack->frames.count == MAX_FRAMES || !read_frame(reading, address, &frame))
            return -EFAULT;
        step_back(layout, &frame);
        ARRAY_PUSH(stack->frames, frame);
    }
    for (size_t last = stack->frames.count; first + 1 < last; first++) {
        struct php_frame swapped = stack->frames.items[first];
        stack->frames.items[first] = stack->frames.items[--last];
        stack->frames.items[last] = swapped;
    }
    return stack->frames.count ? 0 : -ENOENT;
}

static int read_fiber(struct reading *reading, uint64_t fiber)
{
    const struct php_layout *layout = reading->layout;
    struct php_suspended *stack = reading->stack;
    size_t last_field = MAX(MAX(layout->fiber_status, layout->fiber_caller),
                            MAX(layout->fiber_execute_data, layout->fiber_stack_bottom));
    /* One with a caller has resumed another, and is in its thread's stack. */
    if (!read_object(reading, fiber, reading->store->fiber_class, last_field + 8) ||
        field(reading, layout->fiber_status, 4) != layout->fiber_suspended ||
        field(reading, layout->fiber_caller, 8))
        return -ENOENT;
    uint64_t address = field(reading, layout->fiber_execute_data, 8), inner = 0;
    reading->bottom = field(reading, layout->fiber_stack_bottom, 8);
    for (size_t steps = 0; address != reading->bottom; steps++) {
        struct php_frame frame;
        if (steps == 2 * (size_t)MAX_FRAMES || !read_frame(reading, address, &frame))
            return -EFAULT;
        stack->is_cut = stack->frames.count == MAX_FRAMES;
        if (stack->is_cut)
            break;
        uint64_t object = field(reading, layout->frame_this, 8);
        uint64_t caller = field(reading, layout->frame_prev, 8);
        if (frame.func)
            ARRAY_PUSH(stack->frames, frame);
        else if (inner && address == object + layout->generator_execute_fake &&
                 read_generators(reading, object, inner) < 0)
            return -EFAULT;
        inner = address;
        address = caller;
    }
    return stack->frames.count ? 0 : -EFAULT;
}

int php_suspended_read(const struct php_store *store, const struct php_coroutine *coroutine,
                       struct php_suspended *stack)
{
    struct reading reading = {
        .store = store, .layout = &store->process->runtime->layout, .stack = stack};
    stack->kind = coroutine->is_fiber ? SUSPENDED_FIBER : SUSPENDED_GENERATOR;
    stack->frames.count = stack->spans.count = stack->handle = 0;
    stack->is_cut = false;
    buffer_clear(&stack->seen);
    return coroutine->is_fiber ? read_fiber(&reading, coroutine->address)
                               : read_generators(&reading, coroutine->address, 0);
}

bool php_suspended_holds_still(const struct php_store *store, const struct php_suspended *stack)
{
    size_t count = stack->spans.count, total = READINGS * count;
    struct proc_span *spans = xcalloc(total + 1, sizeof(*spans));
    const char **expected = xcalloc(total + 1, sizeof(*expected)), *seen = NULL;
    /* Shuffled, as readings in a fixed order can fall in step with a loop of switches. */
    for (size_t i = 0; i < total; i++) {
        size_t place = (size_t)random() % (i + 1);
        seen = i % count ? seen : stack->seen.data;
        spans[i] = spans[place];
        expected[i] = expected[place];
        spans[place] = stack->spans.items[i % count];
        expected[place] = seen;
        seen += spans[place].size;
    }
    char *now = xcalloc(READINGS * stack->seen.size + 1, 1);
    bool is_same = !proc_read_spans(store->process->pid, spans, total, now);
    for (size_t i = 0, at = 0; i < total && is_same; at += spans[i++].size)
        is_same = !memcmp(now + at, expected[i], spans[i].size);
    free(now);
    free(expected);
    free(spans);
    return is_same;
}

void php_suspended_free(struct php_suspended *stack)
{
    ARRAY_FREE(stack->frames);
    ARRAY_FREE(stack->spans);
    buffer_free(&stack->seen);
}
