#include "target/tracker.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/clock.h"
#include "php/opcache.h"

#define MAX_COMMAND_LINE 65536
#define MATCH_LASTS_NS NS_PER_S

/* The exec hook may have renewed the entry between our reading and writing it. */
static void write_back(struct tracker *tracker, pid_t pid, const struct process *process)
{
    struct proc_status status;
    if (sampler_replace_process(tracker->sampler, pid, process) &&
        proc_status_read(pid, &status) == 0 && status.start_stack &&
        status.start_stack != process->lineage) {
        struct process unknown = {.serial = arc4random(), .lineage = status.start_stack};
        sampler_replace_process(tracker->sampler, pid, &unknown);
    }
}

static void add_binary(struct tracker *tracker, const struct file_key *file,
                       const struct php_runtime *php)
{
    struct binary binary = {0};
    if (php)
        binary = (struct binary){.start_code = php->start_code,
                                 .tls = php->tls,
                                 .engine = runtimes_add(&tracker->runtimes, php)};
    sampler_add_binary(tracker->sampler, file, &binary);
}

static void describe_php(struct tracker *tracker, const struct examination *answer,
                         struct process *process)
{
    const struct php_process *php = &answer->php;
    /* A first look may catch opcache with its memory mapped, but not yet set up. */
    bool probed = answer->kind == EXAMINE_AGAIN || php->opcache.end;
    process->engine = runtimes_add(&tracker->runtimes, php->runtime);
    process->bias = php->bias;
    process->tls = php->tls;
    process->opcache = php->opcache;
    process->opcache_started = answer->opcache_started;
    process->flags &= PROCESS_SEEN_FROM_EXEC | PROCESS_HAS_STARTED;
    process->flags |= (probed ? PROCESS_PROBED : 0) | (php->has_jit ? PROCESS_HAS_JIT : 0);
    if (!runtimes_check(&tracker->runtimes, answer->pid, process))
        process->engine = ENGINE_REFUSED;
}

static void add_found(struct tracker *tracker, pid_t pid, uint64_t lineage, bool at_once)
{
    ARRAY_PUSH(tracker->found, pid);
    tracker_find_places(tracker, pid, lineage, at_once ? AT_ONCE : IN_BACKGROUND);
}

static void apply(struct tracker *tracker, struct examination *answer, bool at_once)
{
    int result = answer->result;
    bool scanning_all = sampler_config(tracker->sampler)->flags & CONFIG_ALL;
    /* Some process on any host is closed even to root, and it is hardly ever PHP. */
    if (result == -ENOTSUP || (result == -EACCES && !(scanning_all && geteuid() == 0)))
        runtimes_refuse(&tracker->runtimes, answer->reason);
    free(answer->reason);
    tracker->pending += result == -EAGAIN;
    if (result != 0 && result != -ENOTSUP && result != -ENOEXEC)
        return;
    /* A layout from debug files in one process's root does not count for other processes. */
    if (answer->from_exec && (result == -ENOEXEC || (result == 0 && !answer->php.runtime->root_id)))
        add_binary(tracker, &answer->file, answer->is_the_executable ? answer->php.runtime : NULL);

    struct process process;
    if (!sampler_get_process(tracker->sampler, answer->pid, &process) ||
        process.serial != answer->serial || (result == -ENOEXEC && !process.engine))
        return;
    bool is_new = !process.engine;
    if (is_new) {
        tracker->php_seen++;
        tracker->not_ready += process.unknown_ticks;
        process.unknown_ticks = 0;
    }
    if (result == 0)
        describe_php(tracker, answer, &process);
    else
        process.engine = result == -ENOTSUP ? ENGINE_REFUSED : 0;
    write_back(tracker, answer->pid, &process);
    if (is_new && process.engine != ENGINE_REFUSED) {
        tracker->usable_seen++;
        add_found(tracker, answer->pid, process.lineage, at_once);
    }
}

/* With --all, what a master forked before it was known is left to ticks. Calls cannot wait. */
static void enter_early_workers(struct tracker *tracker, const struct examination *answer)
{
    if (!tracker->rules || !answer->from_exec || answer->result != 0 ||
        !(sampler_config(tracker->sampler)->flags & CONFIG_ALL))
        return;
    pid_list pids = {0};
    ARRAY_PUSH(pids, answer->pid);
    proc_add_descendants(&pids);
    if (tracker_enter(tracker, &pids, false))
        tracker->runtimes.probes.last_gap_ns = clock_now_ns();
    ARRAY_FREE(pids);
}

void tracker_take_answers(struct tracker *tracker)
{
    struct examination answer;
    while (examiner_take(tracker->examiner, &answer)) {
        if (answer.kind == EXAMINE_PLACES) {
            tracker_apply_places(tracker, &answer);
        } else {
            apply(tracker, &answer, false);
            enter_early_workers(tracker, &answer);
        }
    }
}

static struct examination question(enum examination_kind kind, pid_t pid,
                                   const struct process *process)
{
    return (struct examination){
        .kind = kind, .pid = pid, .serial = process->serial, .lineage = process->lineage};
}

static bool add_process(struct tracker *tracker, pid_t pid)
{
    struct proc_status status;
    if (proc_status_read(pid, &status) < 0 || status.is_kernel_thread || status.state == 'Z')
        return false;
    struct process process = {.serial = arc4random(), .lineage = status.start_stack};
    int result = sampler_add_process(tracker->sampler, pid, &process);
    tracker->over_limit += result == -E2BIG;
    if (result < 0)
        return false;
    /* If it has ended or run another program meanwhile, the hooks have missed it. */
    if (proc_status_read(pid, &status) < 0 || status.state == 'Z') {
        sampler_remove_process(tracker->sampler, pid);
    } else if (status.start_stack != process.lineage) {
        process.lineage = status.start_stack;
        sampler_replace_process(tracker->sampler, pid, &process);
    }
    return true;
}

/* FPM sets up PHP before it forks, so thousands of workers need not be examined one by one. */
static bool take_after_master(struct tracker *tracker, pid_t pid, struct process *process)
{
    struct proc_status status, parent_status;
    struct process parent;
    if (proc_status_read(pid, &status) < 0 ||
        !sampler_get_process(tracker->sampler, status.parent, &parent) ||
        parent.lineage != process->lineage)
        return false;
    const struct known_runtime *runtime = runtimes_find(&tracker->runtimes, parent.engine);
    /* Without ASLR, another run of the same binary would look alike. */
    if (!runtime || runtime->php->engine.server != SERVER_FASTCGI || !status.has_not_run_exec ||
        proc_status_read(status.parent, &parent_status) < 0 ||
        parent_status.start_code != status.start_code)
        return false;
    parent.serial = process->serial;
    parent.announced = parent.probe_asked = 0;
    parent.unknown_ticks = 0;
    parent.flags &= ~(PROCESS_SEEN_FROM_EXEC | PROCESS_HAS_STARTED);
    write_back(tracker, pid, &parent);
    tracker->php_seen++;
    tracker->not_ready += process->unknown_ticks;
    return true;
}

size_t tracker_enter(struct tracker *tracker, const pid_list *pids, bool at_once)
{
    size_t added = 0;
    ARRAY_FOR_EACH (pid, *pids) {
        struct process process;
        if (*pid == getpid())
            continue;
        if (!sampler_get_process(tracker->sampler, *pid, &process))
            added += add_process(tracker, *pid);
        if (!sampler_get_process(tracker->sampler, *pid, &process) || process.engine)
            continue;
        if (take_after_master(tracker, *pid, &process)) {
            add_found(tracker, *pid, process.lineage, at_once);
            continue;
        }
        struct examination examination = question(EXAMINE_NEW, *pid, &process);
        if (at_once) {
            examiner_run(tracker->examiner, &examination);
            apply(tracker, &examination, true);
        } else {
            examiner_submit(tracker->examiner, &examination);
        }
    }
    return added;
}

int tracker_expect(struct tracker *tracker, const char *path, struct error *error)
{
    const struct php_runtime *php;
    struct stat status;
    int result = php_find_in_file(examiner_finder(tracker->examiner), path, &php, error);
    if (result < 0 || !php->is_executable || stat(path, &status) != 0)
        return result == -ENOTSUP ? result : 0;
    /* Where the kernel sees another device, as under overlayfs, the first exec teaches it. */
    struct file_key file = {
        .inode = status.st_ino,
        .size = status.st_size,
        .changed_s = status.st_ctim.tv_sec,
        .changed_ns = status.st_ctim.tv_nsec,
        .device = major(status.st_dev) << 20 | minor(status.st_dev),
    };
    add_binary(tracker, &file, php);
    return 0;
}

void tracker_on_record(struct tracker *tracker, const struct process_record *record)
{
    struct examination examination = {
        .kind = record->type == RECORD_PROBE ? EXAMINE_AGAIN : EXAMINE_NEW,
        .pid = (pid_t)record->pid,
        .serial = record->serial,
        .lineage = record->lineage,
        .from_exec = record->from_exec,
        .file = record->file,
    };
    examiner_submit(tracker->examiner, &examination);

    /* What its parent is known to have, each later worker has from its start. */
    struct process parent;
    if (!record->from_exec &&
        sampler_get_process(tracker->sampler, (pid_t)record->parent, &parent) &&
        parent.lineage == record->lineage) {
        examination = question(examination.kind, (pid_t)record->parent, &parent);
        examiner_submit(tracker->examiner, &examination);
    }
}

static bool get_same_process(const struct tracker *tracker, const struct sampled_process *sampled,
                             struct process *process)
{
    return sampler_get_process(tracker->sampler, sampled->pid, process) &&
           process->serial == sampled->serial;
}

bool command_line_matches(const regex_t *match, pid_t pid, const char *title)
{
    struct buffer line = {0};
    proc_read_file(pid, "cmdline", &line, MAX_COMMAND_LINE);
    while (line.size && !line.data[line.size - 1])
        line.size--;
    for (size_t i = 0; i < line.size; i++)
        line.data[i] = (char)(line.data[i] ?: ' ');
    bool matches = regexec(match, line.size ? line.data : title, 0, NULL, 0) == 0;
    buffer_free(&line);
    return matches;
}

bool tracker_matches(const struct tracker *tracker, pid_t pid, const char *title)
{
    return !tracker->match || command_line_matches(tracker->match, pid, title);
}

static void set_wanted(struct tracker *tracker, struct sampled_process *sampled, bool is_wanted)
{
    tracker->sampled.total += is_wanted && !sampled->is_counted;
    sampled->is_counted |= is_wanted;
    sampled->is_wanted = is_wanted;
    sampled->matched_ns = tracker->match ? clock_now_ns() : 0;
}

bool tracker_wants(struct tracker *tracker, struct sampled_process *sampled, int64_t now_ns)
{
    if (tracker->match && !sampled->is_wanted && now_ns - sampled->matched_ns >= MATCH_LASTS_NS)
        set_wanted(tracker, sampled, tracker_matches(tracker, sampled->pid, ""));
    return sampled->is_wanted;
}

void tracker_admit(struct tracker *tracker, const struct process_record *record)
{
    const struct known_runtime *known = runtimes_find(&tracker->runtimes, record->engine);
    if (!known)
        return;
    tracker->runtimes.idle_sweeps[record->engine] = 0;
    struct sampled_process *sampled = sampled_add(&tracker->sampled, record, known->php);
    char *title = xmemdup(record->title, sizeof(record->title));
    set_wanted(tracker, sampled,
               sampled->is_wanted || tracker_matches(tracker, sampled->pid, title));
    free(title);
    struct process process;
    if (known->checked || !get_same_process(tracker, sampled, &process)) {
        /* One that has gone was checked by the walker alone. */
        sampled->refused = !known->checked && known->refused_lineage;
    } else if (!runtimes_check(&tracker->runtimes, sampled->pid, &process)) {
        sampled->refused = true;
        process.engine = ENGINE_REFUSED;
        write_back(tracker, sampled->pid, &process);
    }
    tracker->usable_seen += !sampled->refused;
}

void tracker_end_missing(struct tracker *tracker)
{
    ARRAY(struct process_record) exits = {0};
    struct process process;
    for (const struct sampled_process *each = tracker->sampled.by_pid; each; each = each->hh.next)
        if (!get_same_process(tracker, each, &process))
            ARRAY_PUSH(exits, (struct process_record){
                                  .type = RECORD_EXIT, .pid = each->pid, .serial = each->serial});
    /* Their last samples may be in the ring still. */
    bool is_drained = sampler_drain(tracker->sampler);
    for (size_t i = 0; is_drained && i < exits.count; i++)
        sampler_emit(tracker->sampler, &exits.items[i], sizeof(exits.items[i]));
    ARRAY_FREE(exits);
}

bool tracker_may_have_jit_code(struct tracker *tracker, struct sampled_process *sampled)
{
    struct process process;
    if (sampled->runtime->version[0] == '7' || sampled->has_no_jit)
        return false;
    if (!get_same_process(tracker, sampled, &process) || !(process.flags & PROCESS_PROBED))
        return true;
    sampled->has_no_jit = !(process.flags & PROCESS_HAS_JIT);
    /* This also brings the page in, for the walker. */
    return !sampled->has_no_jit && php_jit_has_code(sampled->pid, &process.opcache) != 0;
}

void tracker_free(struct tracker *tracker)
{
    sampled_free(&tracker->sampled);
    runtimes_free(&tracker->runtimes);
    ARRAY_FREE(tracker->found);
    ARRAY_FREE(tracker->awaited);
    examiner_free(tracker->examiner);
}
