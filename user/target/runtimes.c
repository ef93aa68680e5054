#include "target/runtimes.h"

#include <string.h>

#include "base/alloc.h"
#include "base/log.h"

#define MAX_SUMMARIES 512

void runtimes_free(struct runtimes *runtimes)
{
    ARRAY_FOR_EACH (summary, runtimes->summaries) {
        free(summary->version);
        free(summary->sapi);
        free(summary->path);
        free(summary->layout_source);
    }
    probes_free(&runtimes->probes);
    ARRAY_FREE(runtimes->summaries);
    ARRAY_FREE_ALL(runtimes->refusals);
    ARRAY_FREE(runtimes->known);
}

void runtimes_refuse(struct runtimes *runtimes, const char *reason)
{
    ARRAY_FOR_EACH (known, runtimes->refusals)
        if (!strcmp(*known, reason))
            return;
    if (runtimes->refusals.count < MAX_REFUSALS)
        ARRAY_PUSH(runtimes->refusals, xstrdup(reason));
}

void runtimes_show_refusals(struct runtimes *runtimes)
{
    for (; runtimes->refusals_shown < runtimes->refusals.count; runtimes->refusals_shown++)
        log_warning("not sampled: %s", runtimes->refusals.items[runtimes->refusals_shown]);
}

static void mark_requests(struct runtimes *runtimes, struct known_runtime *known)
{
    const struct php_runtime *php = known->php;
    known->is_marked = true;
    const struct place places[] = {
        {.kind = PROBE_REQUEST_END, .offset = php->request_end_offset},
        {.kind = PROBE_REQUEST_START, .offset = php->request_start_offset}};
    struct error error = {"it does not export php_request_startup()"};
    int result = php->request_start_offset && php->request_end_offset ? 0 : -ENOENT;
    struct place guard = {.kind = PROBE_SWITCH_SET, .offset = php->set_switch_offset};
    if (result == 0 && guard.offset)
        probes_add(&runtimes->probes, php->fd, 0, &guard, NULL);
    for (size_t i = 0; i < COUNT_OF(places) && result >= 0; i++)
        result = probes_add(&runtimes->probes, php->fd, 0, &places[i], &error);
    if (result < 0)
        probes_note_lack(&runtimes->probes, error.text);
    if (result < 0 && runtimes->times_requests)
        log_warning("requests of %s are timed by their samples alone: %s", php->path, error.text);
}

void runtimes_mark_requests(struct runtimes *runtimes, const struct php_runtime *php)
{
    ARRAY_FOR_EACH (known, runtimes->known)
        if (!known->is_marked && (!php || known->php == php))
            mark_requests(runtimes, known);
}

static size_t summarize(struct runtimes *runtimes, const struct php_runtime *php)
{
    size_t index = runtimes->summaries.count;
    if (index < MAX_SUMMARIES) {
        struct runtime_summary summary = {.version = xstrdup(php->version),
                                          .sapi = xstrdup(php->sapi),
                                          .path = xstrdup(php->path),
                                          .layout_source = xstrdup(php->layout_source)};
        ARRAY_PUSH(runtimes->summaries, summary);
    }
    return index;
}

/* Every PHP has func_vars, so only a file from an earlier phpperf lacks it. */
static void warn_of_old_layout(const struct runtimes *runtimes, const struct php_runtime *php)
{
    unsigned flags = sampler_config(runtimes->sampler)->flags;
    bool has_asked =
        (flags & CONFIG_VARIABLES) || (flags & (CONFIG_CALLS | CONFIG_CLI_VALUES)) == CONFIG_CALLS;
    if (has_asked && php->layout.func_vars == ABSENT)
        log_warning("the layout from %s is too old to describe variables, jobs and some markers; "
                    "make it again with this phpperf, or leave --offsets out",
                    php->layout_source);
}

static uint32_t engine_of(struct runtimes *runtimes, const struct php_runtime *php)
{
    ARRAY_FOR_EACH (known, runtimes->known)
        if (known->php == php)
            return known->engine;
    struct known_runtime added = {.php = php,
                                  .engine = sampler_add_engine(runtimes->sampler, &php->engine)};
    if (added.engine) {
        warn_of_old_layout(runtimes, php);
        struct value_layout values = php_layout_of_values(&php->layout);
        values.core_globals = php->addresses.globals[GLOBAL_CORE];
        sampler_set_value_layout(runtimes->sampler, added.engine, &values);
        struct variable_layout variables = php_layout_of_variables(&php->layout);
        sampler_set_variable_layout(runtimes->sampler, added.engine, &variables);
        if (runtimes->probes.sampler && runtimes->has_launched)
            mark_requests(runtimes, &added);
        added.summary = summarize(runtimes, php);
        ARRAY_PUSH(runtimes->known, added);
    }
    return added.engine;
}

uint32_t runtimes_add(struct runtimes *runtimes, const struct php_runtime *php)
{
    uint32_t engine = engine_of(runtimes, php);
    if (!engine) {
        runtimes_refuse(runtimes, "at most 255 different builds of PHP are sampled at a time; "
                                  "narrow the run with --cgroup or -p");
        return ENGINE_REFUSED;
    }
    runtimes->idle_sweeps[engine] = 0;
    return engine;
}

struct known_runtime *runtimes_find(const struct runtimes *runtimes, uint32_t engine)
{
    ARRAY_FOR_EACH (known, runtimes->known)
        if (known->engine == engine)
            return known;
    return NULL;
}

struct php_process runtimes_process(const struct runtimes *runtimes, pid_t pid,
                                    const struct process *process)
{
    return (struct php_process){
        .pid = pid,
        .runtime = runtimes_find(runtimes, process->engine)->php,
        .bias = process->bias,
        .tls = process->tls,
        .opcache = process->opcache,
    };
}

bool runtimes_check(struct runtimes *runtimes, pid_t pid, const struct process *process)
{
    struct known_runtime *known = runtimes_find(runtimes, process->engine);
    if (!known || known->checked)
        return known;
    /* A failure counts against that process and its forks alone: it may be only pretending. */
    if (known->refused_lineage && known->refused_lineage == process->lineage)
        return false;
    struct php_process php = runtimes_process(runtimes, pid, process);
    struct error error;
    int result = php_check_process(&php, &error);
    known->checked = result == 0;
    if (known->summary < runtimes->summaries.count)
        runtimes->summaries.items[known->summary].checked = known->checked;
    /* Without CAP_SYS_PTRACE the walker can still read it, but nothing could vouch for that. */
    if (result != -ENOTSUP && result != -EACCES)
        return true;
    known->refused_lineage = process->lineage;
    runtimes_refuse(runtimes, error.text);
    return false;
}
