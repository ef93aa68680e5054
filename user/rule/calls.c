#include "rule/calls.h"

#include <string.h>

#include "base/clock.h"
#include "base/recent.h"
#include "rule/curl.h"
#include "rule/shape_cache.h"
#include "rule/texts.h"
#include "symbol/markers.h"

struct kind {
    char *name, *bare, *others; /* "sql", "[sql]", "[sql (others)]" */
    struct recent markers;
};

struct calls {
    struct call_options options;
    const struct names *names;
    struct tally *tally;
    struct handles handles;
    struct shape_cache shapes;
    ARRAY(struct kind) kinds;
    int64_t forgotten_ns;
    struct buffer raw, shape, marker;
    const char *markers[MAX_MARKED_CALLS + 1];
};

/* One frame that has a rule. */
struct call {
    const struct sample_header *sample;
    const struct rule *rule;
    uint32_t function;
    const struct value *values[MAX_RULE_VALUES];
    const char *kind;
};

struct calls *calls_new(const struct call_options *options, const struct names *names,
                        struct tally *tally)
{
    struct calls *calls = xcalloc(1, sizeof(*calls));
    *calls = (struct calls){.options = *options, .names = names, .tally = tally};
    return calls;
}

void calls_free(struct calls *calls)
{
    if (!calls)
        return;
    ARRAY_FOR_EACH (kind, calls->kinds) {
        recent_forget(&kind->markers, INT64_MAX);
        free(kind->name);
        free(kind->bare);
        free(kind->others);
    }
    ARRAY_FREE(calls->kinds);
    handles_clear(&calls->handles);
    shape_cache_free(&calls->shapes);
    buffer_free(&calls->raw);
    buffer_free(&calls->shape);
    buffer_free(&calls->marker);
    free(calls);
}

static enum dialect dialect_of(const struct call *call)
{
    static const char *const drivers[DIALECTS] = {"", "mysql", "pgsql", "sqlite"};
    if (call->rule->pdo_driver == NO_VALUE)
        return call->rule->dialect;
    const struct value *name = call->values[call->rule->pdo_driver];
    for (enum dialect dialect = 0; dialect < DIALECTS; dialect++)
        if (name->size == strlen(drivers[dialect]) &&
            !memcmp(name + 1, drivers[dialect], name->size))
            return dialect;
    return DIALECT_UNKNOWN;
}

static void shape_text(struct calls *calls, struct call *call)
{
    struct raw_text text = {.dialect = dialect_of(call)};
    enum shape shape = call->rule->shape;
    struct text_source source = {.rule = call->rule,
                                 .values = call->values,
                                 .function = names_bare_function(calls->names, call->function)};
    if (!text_join(&calls->raw, &source, &text))
        return;
    if (shape == SHAPE_PATH && shape_is_http(&text)) {
        shape = SHAPE_URL;
        call->kind = "http";
    }
    shape_cache_append(&calls->shapes, &calls->shape, shape, &text);
}

/* 0 if it is not known. An object's handle is its thread's own. */
static uint64_t key_of(const struct call *call, struct handle_values handle)
{
    uint64_t key = (uint64_t)call->sample->serial << 32 | call->sample->tid;
    for (int i = 0; i < handle.count; i++) {
        const struct value *value = call->values[handle.first + i];
        if (value->type == VALUE_IS_UNKNOWN || value->is_cut)
            return 0;
        key = value->type == VALUE_IS_TEXT
                  ? XXH3_64bits_withSeed(value + 1, value->size, ~key)
                  : XXH3_64bits_withSeed(&value->number, sizeof(value->number), key);
    }
    return key;
}

static void remember(struct calls *calls, const struct call *call)
{
    struct handles *handles = &calls->handles;
    const struct rule *rule = call->rule;
    uint64_t key = key_of(call, rule->remember);
    if (rule->unused_object != NO_VALUE) {
        struct handle *other =
            handles_find(handles, key_of(call, (struct handle_values){rule->unused_object, 1}));
        if (other)
            handles_set_shape(handles, other, NULL);
        /* Making a string of an object runs code, after which the result has some other handle. */
        for (size_t i = 0; i < rule->paths.count; i++)
            key = call->values[i]->type == VALUE_IS_OBJECT ? 0 : key;
    }
    if (key)
        handles_set_shape(handles, handles_add(handles, key), buffer_text(&calls->shape));
    else
        handles_clear(handles);
}

static void find_shape(struct calls *calls, struct call *call)
{
    const struct rule *rule = call->rule;
    buffer_clear(&calls->shape);
    if (rule->recall.count) {
        const struct handle *handle = handles_find(&calls->handles, key_of(call, rule->recall));
        buffer_append_text(&calls->shape, handle && handle->shape ? handle->shape : "");
    } else if (rule->curl_handle != NO_VALUE) {
        curl_append_shape(&calls->shape, &calls->handles, call->sample,
                          call->values[rule->curl_handle]->number);
    } else {
        shape_text(calls, call);
    }
}

static struct kind *kind_named(struct calls *calls, const char *name)
{
    ARRAY_FOR_EACH (kind, calls->kinds)
        if (!strcmp(kind->name, name))
            return kind;
    ARRAY_PUSH(calls->kinds, (struct kind){.name = xstrdup(name),
                                           .bare = xasprintf("[%s]", name),
                                           .others = xasprintf("[%s " OTHER_CALLS "]", name)});
    return &calls->kinds.items[calls->kinds.count - 1];
}

static const char *name_marker(struct calls *calls, const struct call *call)
{
    struct kind *kind = kind_named(calls, call->kind);
    if (!calls->shape.size)
        return kind->bare;
    buffer_clear(&calls->marker);
    buffer_append(&calls->marker, kind->others, strlen(kind->bare)); /* "[sql " */
    buffer_append(&calls->marker, calls->shape.data, calls->shape.size);
    buffer_append_text(&calls->marker, "]");
    const char *name = recent_admit(&kind->markers, calls->marker.data, calls->options.limit,
                                    (int64_t)call->sample->time);
    calls->tally->calls.past_limit += !name;
    return name ?: kind->others;
}

static void forget_unused(struct calls *calls, int64_t now_ns)
{
    int64_t memory_ns = calls->options.memory_ns;
    if (!memory_ns || now_ns - calls->forgotten_ns < memory_ns / 8)
        return;
    calls->forgotten_ns = now_ns;
    ARRAY_FOR_EACH (kind, calls->kinds)
        recent_forget(&kind->markers, now_ns - memory_ns);
}

static const struct rule *rule_of(const struct calls *calls, struct frame frame,
                                  const struct values_record *values)
{
    uint32_t number = frame.line >> CALL_SHIFT_IN_LINE;
    return number ? rules_get(calls->options.rules, values->rules[number]) : NULL;
}

const char *const *calls_take_sample(struct calls *calls, const struct sample_record *sample,
                                     const struct values_record *values)
{
    const struct sample_header *header = &sample->header;
    forget_unused(calls, (int64_t)header->time);
    handles_check(&calls->handles, values->losses);
    for (size_t i = 0; i < header->frame_count; i++) {
        uint32_t number = sample->frames[i].line >> CALL_SHIFT_IN_LINE;
        calls->markers[number] = NULL;
        const struct rule *rule = rule_of(calls, sample->frames[i], values);
        if (!rule || !rule->marker)
            continue;
        struct call call = {.sample = header,
                            .rule = rule,
                            .function = sample->frames[i].function,
                            .kind = rule->marker};
        text_find_values(call.values, number, values);
        find_shape(calls, &call);
        bool has_started = i == 0 && (header->flags & SAMPLE_CALL);
        if (has_started && rule->remember.count)
            remember(calls, &call);
        calls->tally->calls.without_text += has_started && rule->is_counted && !calls->shape.size;
        calls->markers[number] = name_marker(calls, &call);
    }
    return calls->markers;
}

bool calls_is_counted(const struct calls *calls, const struct sample_record *sample,
                      const struct values_record *values)
{
    const struct rule *rule =
        values && sample->header.frame_count ? rule_of(calls, sample->frames[0], values) : NULL;
    return rule && rule->is_counted;
}

void calls_take_curl_option(struct calls *calls, const struct curl_record *record)
{
    curl_take_option(&calls->handles, record);
}

void calls_forget_handles(struct calls *calls)
{
    handles_clear(&calls->handles);
}

void calls_set_remembering(struct calls *calls, bool is_on)
{
    if (calls->handles.is_off == is_on)
        handles_clear(&calls->handles);
    calls->handles.is_off = !is_on;
}
