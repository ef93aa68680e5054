#include "rule/jobs.h"

#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "rule/texts.h"

#define MAX_NAME_BYTES 255

struct job_finder {
    const struct rules *rules;
    const struct names *names;
    bool splits_requests;
    struct job_sighting sighting;
    struct buffer raw, name, failure_class, failure_file;
};

/* One frame whose rule has a role. */
struct candidate {
    const struct rule *rule;
    size_t index; /* among the sample's frames */
    const struct value *values[MAX_RULE_VALUES];
};

struct job_finder *job_finder_new(const struct rules *rules, const struct names *names,
                                  bool splits_requests)
{
    struct job_finder *finder = xcalloc(1, sizeof(*finder));
    *finder =
        (struct job_finder){.rules = rules, .names = names, .splits_requests = splits_requests};
    return finder;
}

void job_finder_free(struct job_finder *finder)
{
    if (!finder)
        return;
    buffer_free(&finder->raw);
    buffer_free(&finder->name);
    buffer_free(&finder->failure_class);
    buffer_free(&finder->failure_file);
    free(finder);
}

static bool is_caller(const struct names *names, uint32_t function, const char *wanted)
{
    size_t size, wanted_size = strlen(wanted);
    const char *file = names_string(names, names_file_of_top_level(names, function), &size);
    if (!file)
        return names_function_is(names, function, wanted);
    return size >= wanted_size && !strcmp(file + size - wanted_size, wanted) &&
           (size == wanted_size || file[size - wanted_size - 1] == '/');
}

static bool has_its_caller(const struct job_finder *finder, const struct sample_record *sample,
                           const struct candidate *candidate)
{
    size_t index = candidate->index + 1;
    ARRAY_FOR_EACH (caller, candidate->rule->callers)
        if (index < sample->header.frame_count &&
            is_caller(finder->names, sample->frames[index].function, *caller))
            return true;
    return !candidate->rule->callers.count;
}

static bool has_its_needs(const struct candidate *candidate)
{
    struct handle_values needs = candidate->rule->needs;
    for (int i = needs.first; i < needs.first + needs.count; i++)
        if (candidate->values[i]->type == VALUE_IS_UNKNOWN ||
            candidate->values[i]->type == VALUE_IS_EMPTY)
            return false;
    return true;
}

/* Leaves in `raw` the first of the rule's texts that can be had. */
static bool find_text(struct job_finder *finder, const struct sample_record *sample,
                      const struct candidate *candidate, struct raw_text *text)
{
    struct text_source source = {
        .rule = candidate->rule,
        .values = candidate->values,
        .function = names_bare_function(finder->names, sample->frames[candidate->index].function)};
    do {
        *text = (struct raw_text){0};
        if (text_join(&finder->raw, &source, text))
            return true;
        /* With a page missing, a later text might stand in for one that is there. */
    } while (!sample->header.fault_address && text_next(&source));
    return false;
}

static bool is_id(const struct value *value)
{
    return value->type == VALUE_IS_TEXT || value->type == VALUE_IS_NUMBER ||
           value->type == VALUE_IS_FLOAT;
}

static struct job_run run_of(struct job_finder *finder, const struct sample_record *sample,
                             const struct candidate *candidate)
{
    const struct rule *rule = candidate->rule;
    const struct value *const *values = candidate->values;
    struct job_run run = {.frame = values[VALUE_OF_FRAME]->number};
    if (values[VALUE_OF_CALLERS]->type == VALUE_IS_UNKNOWN ||
        !find_text(finder, sample, candidate, &(struct raw_text){0}))
        return run;
    uint64_t key = rule - finder->rules->list.items;
    for (size_t i = 0; i < rule->paths.count; i++) {
        const struct value *value = values[i];
        if (value->type == VALUE_IS_UNKNOWN && sample->header.fault_address &&
            i - rule->id.first < (size_t)rule->id.count)
            return run;
        key = XXH3_64bits_withSeed(value + 1, value->size, key + value->type);
        key = XXH3_64bits_withSeed(&value->number, sizeof(value->number), key);
    }
    run.key = key ?: 1;
    return run;
}

static bool is_in_script(const struct names *names, const struct sample_record *sample)
{
    size_t count = sample->header.frame_count;
    return !count || names_file_of_top_level(names, sample->frames[count - 1].function);
}

static bool can_suspend(const struct names *names, const struct sample_record *sample,
                        const struct candidate *candidate)
{
    for (size_t i = candidate->index + 1; i < sample->header.frame_count; i++)
        if (names_class_is(names, sample->frames[i].function, "Fiber"))
            return true;
    /* Swoole's coroutines have stacks of their own. */
    return (candidate->values[VALUE_OF_FRAME]->number & FRAME_OF_GENERATOR) ||
           (sample->header.root == ROOT_REACHED && !is_in_script(names, sample));
}

static void name_job(struct job_finder *finder, const struct sample_record *sample,
                     const struct candidate *candidate)
{
    const struct rule *rule = candidate->rule;
    struct buffer *name = &finder->name;
    struct raw_text text;
    bool has_text = finder->sighting.run.key && find_text(finder, sample, candidate, &text);
    buffer_clear(name);
    if (has_text && rule->role == ROLE_REQUEST) {
        buffer_append(name, text.bytes, text.size);
    } else {
        buffer_append_text(name, rule->kind);
        size_t kind_size = name->size;
        buffer_append_text(name, " ");
        if (has_text)
            shape_append(name, rule->shape, &text);
        bool is_long = name->size > MAX_NAME_BYTES;
        name->size = name->size == kind_size + 1 ? kind_size : MIN(name->size, MAX_NAME_BYTES);
        buffer_append_text(name, is_long ? "..." : "");
    }
    finder->sighting.name = buffer_text(name);
}

static void choose(struct job_finder *finder, const struct sample_record *sample,
                   const struct candidate *candidate, struct job_run run)
{
    struct job_sighting *sighting = &finder->sighting;
    const struct rule *rule = candidate->rule;
    sighting->role = rule->role;
    sighting->run = run;
    sighting->can_suspend = can_suspend(finder->names, sample, candidate);
    sighting->has_id = false;
    for (int i = 0; i < rule->id.count; i++)
        sighting->has_id |= run.key && is_id(candidate->values[rule->id.first + i]);
    name_job(finder, sample, candidate);
}

static const char *copy_text(struct buffer *copy, const struct value *value)
{
    buffer_clear(copy);
    buffer_append(copy, value + 1, MIN(value->size, MAX_STRING));
    return value->size ? buffer_text(copy) : NULL;
}

static void note_failure(struct job_finder *finder, const struct candidate *candidate)
{
    struct job_sighting *sighting = &finder->sighting;
    const struct value *const *exception = candidate->values + candidate->rule->exception;
    sighting->has_failed = true;
    if (candidate->rule->exception == NO_VALUE || exception[0]->type != VALUE_IS_OBJECT)
        return;
    sighting->failure_class = copy_text(&finder->failure_class, exception[0]);
    sighting->failure_file = copy_text(&finder->failure_file, exception[1]);
    sighting->failure_line = exception[2]->type == VALUE_IS_NUMBER ? exception[2]->number : 0;
}

/* The innermost frame has the sample. A command yields to any other, even an outer command. */
static void take_frame(struct job_finder *finder, const struct sample_record *sample,
                       const struct candidate *candidate)
{
    struct job_sighting *sighting = &finder->sighting;
    enum job_role role = candidate->rule->role;
    bool is_open = sighting->role == ROLE_NONE || sighting->role == ROLE_COMMAND;
    /* A server's own account of a request is better. */
    if (sample->header.path && role != ROLE_JOB && role != ROLE_FAILURE)
        return;
    if (role == ROLE_FAILURE) {
        if (is_open)
            note_failure(finder, candidate);
    } else if (role == ROLE_IDLE) {
        sighting->role = is_open ? ROLE_IDLE : sighting->role;
    } else {
        struct job_run run = run_of(finder, sample, candidate);
        /* A framework's request within its server's is the same one. */
        is_open |= role == ROLE_REQUEST && sighting->role == ROLE_REQUEST && run.key;
        if (sighting->run_count < MAX_NESTED_JOBS && sighting->role != ROLE_IDLE)
            sighting->runs[sighting->run_count++] = run;
        sighting->has_command |= role == ROLE_COMMAND;
        if (is_open)
            choose(finder, sample, candidate, run);
    }
}

const struct job_sighting *job_find(struct job_finder *finder, const struct sample_record *sample,
                                    const struct values_record *values)
{
    struct job_sighting *sighting = &finder->sighting;
    *sighting = (struct job_sighting){.is_whole = sample->header.root == ROOT_REACHED &&
                                                  is_in_script(finder->names, sample)};
    if (sample->header.path && !finder->splits_requests)
        return sighting;
    for (size_t i = 0; i < sample->header.frame_count; i++) {
        uint32_t number = sample->frames[i].line >> CALL_SHIFT_IN_LINE;
        /* A frame with no name, or one past the last that can be marked, may be a job's. */
        sighting->is_whole &= sample->frames[i].function >= FIRST_ID && number < MAX_MARKED_CALLS;
        struct candidate candidate = {
            .rule = number && values ? rules_get(finder->rules, values->rules[number]) : NULL,
            .index = i};
        if (!candidate.rule || !candidate.rule->role || !has_its_caller(finder, sample, &candidate))
            continue;
        text_find_values(candidate.values, number, values);
        if (has_its_needs(&candidate))
            take_frame(finder, sample, &candidate);
        else
            sighting->is_whole &= !sample->header.fault_address;
    }
    return sighting;
}
