#include "sampler/outside.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "bpf/walker/cache.h"
#include "proc/memory.h"
#include "sampler/outside_port.h"

#define CACHE_BUCKETS 4096

struct outside {
    struct walk walk; /* first, so that the port can get here from it */
    struct decoder *decoder;
    const struct walker_rules *rules;
    const struct value_layout *value_layout;
    const struct variable_plan *variable_plan;
    const struct variable_layout *variable_layout;
    struct variable_reader *variables; /* NULL if none are wanted */
    uint32_t walks;
    size_t sent_bytes;
    struct values_record values;
    struct cache_bucket cache[CACHE_BUCKETS];
};

struct cache_bucket *port_bucket(struct walk *walk, __u32 index)
{
    return &((struct outside *)walk)->cache[index];
}

long port_read(struct walk *walk, void *to, __u32 size, __u64 from)
{
    return proc_read_memory((pid_t)walk->sample.header.tid, from, to, size);
}

long port_read_text(struct walk *walk, void *to, __u32 size, __u64 from)
{
    ssize_t got = proc_read_some((pid_t)walk->sample.header.tid, from, to, size - 1);
    if (got <= 0)
        return -EFAULT;
    ((char *)to)[got] = '\0';
    return (long)strlen(to) + 1;
}

long port_send(struct walk *walk, void *record, __u32 size)
{
    ((struct outside *)walk)->sent_bytes += size;
    decoder_take(((struct outside *)walk)->decoder, record, size);
    return 0;
}

__u32 port_rule_number(struct walk *walk, __u64 key)
{
    ARRAY_FOR_EACH (function, ((struct outside *)walk)->rules->functions)
        if (function->key == key)
            return function->number;
    return 0;
}

const struct rule_paths *port_rule_paths(struct walk *walk, __u32 number)
{
    const struct walker_rules *rules = ((struct outside *)walk)->rules;
    return number - 1 < rules->paths.count ? &rules->paths.items[number - 1] : NULL;
}

const struct value_layout *port_value_layout(struct walk *walk)
{
    return ((struct outside *)walk)->value_layout;
}

struct values_record *port_values(struct walk *walk)
{
    return &((struct outside *)walk)->values;
}

const struct variable_plan *port_variable_plan(struct walk *walk)
{
    return ((struct outside *)walk)->variable_plan;
}

const struct variable_layout *port_variable_layout(struct walk *walk)
{
    return ((struct outside *)walk)->variable_layout;
}

struct variable_reader *port_variable_reader(struct walk *walk)
{
    return ((struct outside *)walk)->variables;
}

struct outside *outside_new(uint32_t slot, const struct query_keys *keys,
                            const struct walker_rules *rules, struct decoder *decoder)
{
    struct outside *outside = xcalloc(1, sizeof(*outside));
    outside->walk.slot = slot;
    outside->walk.query_keys = *keys;
    outside->rules = rules;
    outside->decoder = decoder;
    return outside;
}

void outside_want_variables(struct outside *outside, const struct variable_plan *plan)
{
    outside->variable_plan = plan;
    outside->variables = outside->variables ?: xcalloc(1, sizeof(*outside->variables));
}

void outside_free(struct outside *outside)
{
    free(outside ? outside->variables : NULL);
    free(outside);
}

int outside_walk(struct outside *outside, const struct config *config,
                 const struct outside_thread *thread, struct sample_record **sample)
{
    struct walk *walk = &outside->walk;
    walk->config = *config;
    walk->config.cache_mask = CACHE_BUCKETS / 2 - 1;
    walk->process = *thread->process;
    walk->engine = *thread->engine;
    outside->value_layout = thread->value_layout;
    outside->variable_layout = thread->variable_layout;
    walk->thread_pointer = thread->thread_pointer;
    walk->sample.header = (struct sample_header){
        .type = RECORD_SAMPLE,
        .flags = SAMPLE_WAIT,
        .pid = thread->pid,
        .tid = thread->tid,
        /* This walk may be torn, so no later one shares its prefix in the cache. */
        .serial = ++outside->walks,
        .time = clock_now_ns(),
        .cpu = walk->slot,
    };
    int result = walk_stack(walk);
    if (result == WALK_DONE && PORT_WANTS_CALLS(walk))
        walk_values(walk);
    if (result == WALK_DONE)
        walk_variables(walk);
    if (result == WALK_DONE)
        result = walk_request(walk);
    walk->sample.header.serial = thread->process->serial;
    *sample = &walk->sample;
    if (result == WALK_DONE)
        return 0;
    return result == WALK_IDLE ? -ENOENT : result == WALK_NO_PHP ? -ENOEXEC : -EFAULT;
}

void outside_emit(struct outside *outside, uint64_t losses)
{
    const struct sample_record *sample = &outside->walk.sample;
    outside->values.losses = losses;
    if (sample->header.flags & SAMPLE_VALUES)
        decoder_take(outside->decoder, &outside->values,
                     offsetof(struct values_record, values) + outside->values.size);
    const struct variables_record *variables = outside_variables(outside);
    if (variables)
        decoder_take(outside->decoder, variables,
                     offsetof(struct variables_record, items) + variables->size);
    decoder_take(outside->decoder, sample, sizeof(*sample));
}

const struct variables_record *outside_variables(const struct outside *outside)
{
    return outside->variables ? &outside->variables->record : NULL;
}

const struct variables_record *outside_read_variables(struct outside *outside)
{
    outside->walk.sample.header.fault_address = 0;
    walk_variables(&outside->walk);
    return outside_variables(outside);
}

uint64_t outside_frame_address(const struct outside *outside, size_t index)
{
    const struct walk *walk = &outside->walk;
    bool is_callers = index + 1 < walk->sample.header.frame_count &&
                      walk->addresses[index] == walk->addresses[index + 1];
    return is_callers ? 0 : walk->addresses[index];
}

uint64_t outside_thread_cache(const struct outside *outside)
{
    return outside->walk.thread_globals;
}

void outside_begin_stack(struct outside *outside, bool keeps_names)
{
    struct walk *walk = &outside->walk;
    if (!keeps_names)
        walk->request_prefix = mix(walk->request_prefix, ++outside->walks);
    walk->sample.header.flags = walk->sample.header.frame_count = 0;
    walk->result = WALK_DONE;
    walk->bytes_left = MAX_WALK_BYTES;
    /* Each of these frames has saved its opline, as a caller has. */
    walk->at_leaf = walk->in_gc = walk->call_count = 0;
}

void outside_add_frame(struct outside *outside, uint64_t address, uint64_t func, uint64_t opline,
                       uint32_t call_info)
{
    struct walk *walk = &outside->walk;
    walk->frame = walk->inner_frame = address; /* any but 0, which would make it a stack's base */
    walk->site = (struct site){.func = func, .opline = opline, .call_info = call_info};
    __u64 site = cache_get(walk, BY_ADDRESS, site_key(walk, func, opline, call_info));
    if (site)
        push_frame(walk, site, site >> 32);
    else
        walk_name_frame(walk);
}

struct ring_record outside_end_stack(struct outside *outside, enum sample_root root,
                                     uint64_t losses)
{
    struct walk *walk = &outside->walk;
    walk->sample.header.root = root;
    if (walk->call_count)
        walk_values(walk);
    outside->values.losses = losses;
    return (struct ring_record){.type = RECORD_SAMPLE,
                                .sample = &walk->sample,
                                .values = walk->call_count ? &outside->values : NULL};
}

size_t outside_sent_bytes(const struct outside *outside)
{
    return outside->sent_bytes;
}
