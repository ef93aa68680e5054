#include "input/reading.h"

#include <string.h>

#include "base/text.h"
#include "profile/slices.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define QUOTED_SIZE 60

static char *trim(char *start, char *end)
{
    while (end > start && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    *end = '\0';
    /* Not only in the first line: files get joined with cat. */
    if (text_starts_with(start, BYTE_ORDER_MARK))
        start += strlen(BYTE_ORDER_MARK);
    return start + strspn(start, " \t");
}

char *reading_next_line(struct reading *reading)
{
    char *line = reading->unread;
    reading->unread = NULL;
    while ((!line || !*line) && reading->offset < reading->content->size) {
        char *start = reading->content->data + reading->offset;
        size_t size = strcspn(start, "\r\n");
        reading->line_is_cut = !start[size];
        reading->offset += size + (text_starts_with(start + size, "\r\n") ? 2 : 1);
        reading->line_number++;
        line = trim(start, start + size);
    }
    return line && *line ? line : NULL;
}

char *reading_next_content(struct reading *reading)
{
    char *line;
    do
        line = reading_next_line(reading);
    while (line && line[0] == '#' && (!line[1] || strchr(" \t#", line[1])));
    return line;
}

int reading_reject(struct reading *reading, const char *line, const char *reason)
{
    return FAIL(reading->error, EBADMSG, "%s, in '%.*s%s'; correct or remove the line", reason,
                QUOTED_SIZE, line, strlen(line) > QUOTED_SIZE ? "..." : "");
}

enum function_kind kind_of_name(const char *name, enum function_kind otherwise)
{
    if (text_ends_with(name, "_[k]"))
        return FUNCTION_KERNEL;
    if (name[0] != '[' || !text_ends_with(name, "]"))
        return otherwise;
    return wait_frame_state(name) == THREAD_RUNNING ? FUNCTION_MARKER : FUNCTION_WAIT;
}

uint32_t reading_frame(struct reading *reading, const char *name, const char *file, uint32_t line,
                       enum function_kind kind)
{
    struct profile *profile = reading->profile;
    struct symbol_function function = {
        .name = symbol_intern_text(profile->symbols, *name ? name : UNKNOWN_FRAME_NAME),
        .kind = kind};
    function.file = symbol_intern_text(profile->symbols, file);
    return symbol_intern_frame(
        profile->symbols,
        (struct symbol_frame){.function = symbol_intern_function(profile->symbols, function),
                              .line = line});
}

/* The "(" of the ")" that ends `text`. A path may hold brackets, as eval'd code's does. */
static char *opening_bracket(char *text)
{
    size_t size = strlen(text), depth = 0;
    if (!size || text[size - 1] != ')')
        return NULL;
    for (size_t i = size - 1; i >= 2; i--) {
        depth += text[i] == ')';
        if (text[i] == '(' && !--depth)
            return text[i - 1] == ' ' ? text + i : NULL;
    }
    return NULL;
}

uint32_t reading_displayed_frame(struct reading *reading, char *text, enum function_kind bare)
{
    char *bracket = opening_bracket(text);
    if (bracket) {
        char *file = bracket + 1, *end = file + strlen(file) - 1;
        *end = '\0';
        char *colon = strrchr(file, ':');
        long line;
        if (colon && colon > file && text_to_long(colon + 1, 1, UINT32_MAX, &line))
            *colon = '\0';
        else
            line = 0;
        if (line || strchr(file, '/')) {
            bracket[-1] = '\0';
            return reading_frame(reading, text, file, line, kind_of_name(text, FUNCTION_PHP));
        }
        *end = ')';
    }
    return reading_frame(reading, text, NULL, 0, kind_of_name(text, bare));
}

int reading_push_frame(struct reading *reading, uint32_t frame)
{
    size_t most = reading->options->max_size / INPUT_BYTES_PER_FRAME;
    if (reading->frames.count == INPUT_MAX_DEPTH)
        return FAIL(reading->error, E2BIG, "a stack is deeper than the limit of %d frames",
                    INPUT_MAX_DEPTH);
    if (++reading->frames_so_far > most)
        return FAIL(reading->error, EFBIG, "its stacks hold more than %zu frames", most);
    ARRAY_PUSH(reading->frames, frame);
    return 0;
}

void reading_push_label(struct reading *reading, const char *key, const char *value)
{
    struct symbol_label label = {.key = symbol_intern_text(reading->profile->symbols, key)};
    label.value = symbol_intern_text(reading->profile->symbols, value);
    ARRAY_PUSH(reading->labels, label);
}

/* Most of a stack is that of the sample before, and needs no look-up in a large table. */
static uint32_t intern_stack(struct reading *reading, enum frame_order order, size_t size)
{
    const frame_list *frames = &reading->frames;
    uint32_t stack = 0;
    for (size_t depth = 0; depth < size; depth++) {
        uint32_t frame = frames->items[order == ROOT_FIRST ? depth : frames->count - 1 - depth];
        if (depth == reading->last_stacks.count)
            ARRAY_PUSH(reading->last_stacks, 0);
        uint32_t *last = &reading->last_stacks.items[depth];
        const struct symbol_stack *known = symbol_stack(reading->profile->symbols, *last);
        if (known->caller != stack || known->frame != frame)
            *last = symbol_intern_stack(reading->profile->symbols, stack, frame);
        stack = *last;
    }
    return stack;
}

static enum thread_state state_of_leaf(const struct reading *reading, enum frame_order order)
{
    const frame_list *frames = &reading->frames;
    const struct symbols *symbols = reading->profile->symbols;
    if (frames->count < 2)
        return THREAD_RUNNING;
    const struct symbol_function *leaf =
        symbol_frame_function(symbols, frames->items[order == LEAF_FIRST ? 0 : frames->count - 1]);
    return leaf->kind == FUNCTION_WAIT ? wait_frame_state(symbol_string(symbols, leaf->name))
                                       : THREAD_RUNNING;
}

int reading_add_sample(struct reading *reading, enum frame_order order, int64_t ns)
{
    struct profile *profile = reading->profile;
    if (ns > INT64_MAX / 2 - profile_total(profile) ||
        reading->calls > INT64_MAX / 2 - profile->total_calls)
        return FAIL(reading->error, EOVERFLOW, "its values add up to more than can be counted");
    if (ns || reading->calls) {
        if (!reading->frames.count)
            ARRAY_PUSH(reading->frames, symbol_intern_named_frame(
                                            profile->symbols, UNKNOWN_FRAME_NAME, FUNCTION_MARKER));
        struct profile_entry entry = {
            .state = state_of_leaf(reading, order), .value = ns, .calls = reading->calls};
        entry.stack =
            intern_stack(reading, order, reading->frames.count - (entry.state != THREAD_RUNNING));
        entry.labels =
            symbol_intern_labels(profile->symbols, reading->labels.items, reading->labels.count);
        if (!reading->parts.count) {
            slices_drop(profile);
            profile_add(profile, entry);
        }
        ARRAY_FOR_EACH (part, reading->parts) {
            entry.value = part->value;
            entry.calls = part->calls;
            slices_add(profile, entry, part->start_epoch_ns, part->end_epoch_ns);
        }
    }
    reading_forget_sample(reading);
    return 0;
}

void reading_forget_sample(struct reading *reading)
{
    reading->frames.count = reading->labels.count = reading->parts.count = 0;
    reading->calls = 0;
}

bool reading_has_window(const struct reading *reading)
{
    return reading->options->since_epoch_ns || reading->options->until_epoch_ns;
}

bool reading_wants(const struct reading *reading, int64_t start_epoch_ns, int64_t end_epoch_ns)
{
    const struct input_options *options = reading->options;
    return end_epoch_ns > options->since_epoch_ns &&
           (!options->until_epoch_ns || start_epoch_ns < options->until_epoch_ns);
}
