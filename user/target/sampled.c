#include "target/sampled.h"

#include <stdio.h>
#include <string.h>

#include "proc/status.h"
#include "symbol/labels.h"

#define WORKLOAD_LABELS (LABEL_BIT(LABEL_CONTAINER) | LABEL_BIT(LABEL_POD) | LABEL_BIT(LABEL_UNIT))

static void free_process(struct sampled_process *process)
{
    free(process->workload);
    free(process->script);
    free(process);
}

void sampled_free(struct sampled *sampled)
{
    HASH_RELEASE_ALL(sampled->by_pid, free_process);
}

struct sampled_process *sampled_find(const struct sampled *sampled, pid_t pid)
{
    struct sampled_process *process;
    HASH_FIND_INT(sampled->by_pid, &pid, process);
    return process;
}

void sampled_remove(struct sampled *sampled, struct sampled_process *process)
{
    HASH_DEL(sampled->by_pid, process);
    free_process(process);
}

static struct workload *find_workload(const struct process_record *record)
{
    struct workload *workload = xcalloc(1, sizeof(*workload));
    struct proc_status status;
    /* A fork that has already ended was where its parent is. */
    if (workload_read((pid_t)record->pid, workload) < 0 &&
        proc_status_read((pid_t)record->parent, &status) == 0 &&
        status.start_stack == record->lineage)
        workload_read((pid_t)record->parent, workload);
    return workload;
}

struct sampled_process *sampled_add(struct sampled *sampled, const struct process_record *record,
                                    const struct php_runtime *runtime)
{
    struct sampled_process *process = sampled_find(sampled, (pid_t)record->pid);
    if (!process) {
        process = xcalloc(1, sizeof(*process));
        process->pid = (pid_t)record->pid;
        process->serial = record->serial;
        process->lineage = record->lineage;
        if (sampled->labels & WORKLOAD_LABELS)
            process->workload = find_workload(record);
        HASH_ADD_INT(sampled->by_pid, pid, process);
    }
    process->engine = record->engine;
    process->runtime = runtime;
    process->bias = record->bias;
    process->last.generation = 0;
    process->watch = 0;
    if (!strcmp(runtime->sapi, "fpm-fcgi"))
        fpm_find_pool(process->pid, record->title, sizeof(record->title), process->pool);
    return process;
}

void sampled_group_labels(const struct sampled_process *process, const char *values[LABEL_COUNT])
{
    const struct workload *workload = process->workload;
    values[LABEL_POOL] = process->pool;
    values[LABEL_CONTAINER] = workload ? workload->container : NULL;
    values[LABEL_POD] = workload ? workload->pod : NULL;
    values[LABEL_UNIT] = workload ? workload->unit : NULL;
    values[LABEL_PHP_VERSION] = process->runtime->version;
}

struct group_name sampled_group(const struct sampled_process *process)
{
    const char *values[LABEL_COUNT] = {0};
    sampled_group_labels(process, values);
    return group_name_of(values);
}

static uint32_t make_labels(const struct sampled *sampled, const struct sampled_process *process,
                            struct symbols *symbols, const struct sample_header *sample,
                            const char *script)
{
    char pid[16], tid[16];
    snprintf(pid, sizeof(pid), "%u", sample->pid);
    snprintf(tid, sizeof(tid), "%u", sample->tid);
    const char *values[LABEL_COUNT] = {
        [LABEL_PID] = pid, [LABEL_THREAD] = tid, [LABEL_SCRIPT] = script};
    sampled_group_labels(process, values);
    struct symbol_label set[LABEL_COUNT];
    size_t count = 0;
    for (int label = 0; label < LABEL_COUNT; label++)
        if ((sampled->labels & LABEL_BIT(label)) && values[label] && *values[label])
            set[count++] = (struct symbol_label){symbol_intern_text(symbols, label_key(label)),
                                                 symbol_intern_text(symbols, values[label])};
    return symbol_intern_labels(symbols, set, count);
}

/* Under `php -S` the walker names no script, and the root of the stack tells it. */
static uint32_t script_of(const struct sampled_process *process, const struct names *names,
                          const struct sample_record *sample)
{
    const struct sample_header *header = &sample->header;
    if (header->script || !header->frame_count || header->root != ROOT_REACHED ||
        process->runtime->engine.server != SERVER_BUILT_IN)
        return header->script;
    uint32_t file =
        names_file_of_top_level(names, sample->frames[header->frame_count - 1].function);
    const char *path = names_string(names, file, NULL);
    return path && *path == '/' ? file : ID_NONE; /* not "Command line code" */
}

uint32_t sampled_labels(const struct sampled *sampled, struct sampled_process *process,
                        const struct names *names, struct symbols *symbols,
                        const struct sample_record *sample)
{
    if (!sampled->labels)
        return 0;
    struct labelling now = {.tid = sample->header.tid,
                            .script = script_of(process, names, sample),
                            .generation = symbols_generation(symbols)};
    /* A store with no room gives 0, which must not be remembered. */
    if (!process->last_labels || memcmp(&now, &process->last, sizeof(now)) != 0) {
        const char *script = names_string(names, now.script, NULL);
        if (script && (!process->script || strcmp(script, process->script) != 0)) {
            free(process->script);
            process->script = xstrdup(script);
        }
        process->last = now;
        process->last_labels = make_labels(sampled, process, symbols, &sample->header, script);
    }
    return process->last_labels;
}
