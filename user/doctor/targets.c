#include <signal.h>
#include <string.h>

#include "base/alloc.h"
#include "doctor/doctor.h"
#include "proc/status.h"
#include "sink/oneshot.h"
#include "symbol/frames.h"

/* A session holds a descriptor for each. */
#define MAX_TRIAL_PROCESSES 64

/* The processes of one binary. */
struct group {
    struct php_process first; /* its runtime is NULL if that was refused */
    char *refusal;
    pid_list pids;
    bool has_jit, text_is_remapped;
};

struct survey {
    ARRAY(struct group) groups;
    size_t closed; /* processes that we may not inspect */
};

static struct group *group_of(struct survey *survey, const struct php_process *process,
                              const char *refusal)
{
    ARRAY_FOR_EACH (group, survey->groups)
        if (refusal ? group->refusal && !strcmp(group->refusal, refusal)
                    : !group->refusal && group->first.runtime->fd == process->runtime->fd)
            return group;
    ARRAY_PUSH(survey->groups,
               (struct group){.first = *process, .refusal = refusal ? xstrdup(refusal) : NULL});
    return &survey->groups.items[survey->groups.count - 1];
}

static void examine(struct survey *survey, struct php_finder *finder, pid_t pid,
                    struct error *error)
{
    struct php_process process;
    int result = php_find_in_process(finder, pid, &process, error);
    survey->closed += result == -EACCES;
    if (result < 0 && result != -ENOTSUP)
        return;
    struct group *group = group_of(survey, &process, result < 0 ? error->text : NULL);
    ARRAY_PUSH(group->pids, pid);
    group->has_jit |= process.has_jit;
    group->text_is_remapped |= process.text_is_remapped;
}

/* A session also samples descendants, which may run another binary. */
static const struct snapshot_thread *own_thread(const struct snapshot *snapshot,
                                                const struct group *group)
{
    ARRAY_FOR_EACH (thread, snapshot->threads)
        ARRAY_FOR_EACH (pid, group->pids)
            if (thread->pid == *pid)
                return thread;
    return NULL;
}

static void report_sample(struct checks *checks, const struct snapshot *snapshot,
                          const struct group *group)
{
    const struct snapshot_thread *thread = own_thread(snapshot, group);
    if (!thread && snapshot->missed) {
        checks_add(checks, VERDICT_FAILURE, "  sample",
                   "no thread could be read in time; grant any capability that is named above, "
                   "or try again when the host is less busy");
    } else if (!thread) {
        checks_add(checks, VERDICT_OK, "  sample", "idle: no thread is in PHP code now");
    } else {
        frame_list frames = {0};
        symbol_stack_frames(snapshot->symbols, thread->stack, &frames);
        struct buffer leaf = {0};
        symbol_append_frame_name(&leaf, snapshot->symbols, frames.items[frames.count - 1], false);
        checks_add(checks, VERDICT_OK, "  sample", "PID %d is %s in %s, at depth %zu", thread->pid,
                   thread->state, buffer_text(&leaf), frames.count);
        buffer_free(&leaf);
        ARRAY_FREE(frames);
    }
}

static void try_sample(struct checks *checks, const struct group *group,
                       const struct php_finder_options *finder)
{
    struct session_options options = {
        .target.finder = *finder, .mode = MODE_WALL, .hz = ONESHOT_HZ, .max_depth = MAX_FRAMES};
    struct oneshot_options oneshot = {0};
    session_fill_defaults(&options);
    oneshot_take_options(&oneshot, &options);
    /* Workers come and go, and a session refuses a PID that has gone. */
    struct proc_status status;
    ARRAY_FOR_EACH (pid, group->pids)
        if (options.target.pids.count < MAX_TRIAL_PROCESSES &&
            proc_status_read(*pid, &status) == 0 && status.state != 'Z')
            ARRAY_PUSH(options.target.pids, *pid);

    sigset_t unblocked;
    pthread_sigmask(SIG_SETMASK, NULL, &unblocked);
    struct session *session;
    struct error error;
    int result = options.target.pids.count ? session_open(&options, &session, &error) : -ESRCH;
    if (result == -ESRCH || result == -ENOEXEC) {
        checks_add(checks, VERDICT_WARNING, "  sample", "a process ended meanwhile; try again");
    } else if (result < 0) {
        checks_add(checks, VERDICT_FAILURE, "  sample", "%s", error.text);
    } else {
        struct snapshot snapshot;
        oneshot_run(session, &oneshot, &snapshot);
        report_sample(checks, &snapshot, group);
        snapshot_free(&snapshot);
        session_free(session);
    }
    pthread_sigmask(SIG_SETMASK, &unblocked, NULL);
    ARRAY_FREE(options.target.pids);
}

/* Returns whether a trial sample is worth taking. */
static bool describe(struct checks *checks, const struct group *group)
{
    char who[64];
    if (group->pids.count == 1)
        snprintf(who, sizeof(who), "PID %d", group->first.pid);
    else
        snprintf(who, sizeof(who), "PID %d and %zu more", group->first.pid, group->pids.count - 1);
    if (group->refusal) {
        checks_add(checks, VERDICT_FAILURE, "PHP", "%s: %s", who, group->refusal);
        return false;
    }
    const struct php_runtime *php = group->first.runtime;
    checks_add(checks, VERDICT_OK, "PHP", "%s %s, %s, %s", php->version,
               *php->sapi ? php->sapi : "of an unknown SAPI", php->path, who);

    struct error error;
    int result = php_check_process(&group->first, &error);
    bool fails = result == -ENOTSUP || result == -EACCES;
    if (result == 0)
        checks_add(checks, VERDICT_OK, "  layout", "%s, checked against the live process",
                   php->layout_source);
    else
        checks_add(checks, fails ? VERDICT_FAILURE : VERDICT_WARNING, "  layout", "%s: %s",
                   php->layout_source, error.text);
    if (group->has_jit)
        checks_add(checks, VERDICT_OK, "  JIT", "on, so the leaf of a stack may have no line");
    if (group->text_is_remapped)
        checks_add(checks, VERDICT_WARNING, "  uprobes",
                   "they do not fire in huge pages, so requests are timed by their samples and "
                   "some calls are not counted; to mend that, turn opcache.huge_code_pages off");
    return !fails;
}

/* `root` and its descendants, or with 0 every process. */
static void examine_all(struct checks *checks, struct survey *survey, struct php_finder *finder,
                        pid_t root)
{
    pid_list pids = {0};
    if (root)
        ARRAY_PUSH(pids, root);
    (root ? proc_add_descendants : proc_list_processes)(&pids);
    struct error of_root, of_another;
    ARRAY_FOR_EACH (pid, pids)
        examine(survey, finder, *pid, *pid == root ? &of_root : &of_another);
    ARRAY_FREE(pids);
    if (!survey->groups.count && root)
        checks_add(checks, VERDICT_FAILURE, "PHP", "%s", of_root.text);
    else if (!survey->groups.count)
        checks_add(checks, VERDICT_WARNING, "PHP",
                   "none was found running; start some, and run 'phpperf doctor' again");
}

void doctor_check_php(struct checks *checks, const struct target *target, bool can_sample)
{
    struct php_finder *finder;
    struct error error;
    if (!proc_is_our_own()) {
        checks_add(checks, VERDICT_FAILURE, "PHP",
                   "/proc shows another PID namespace; run 'mount -t proc proc /proc'");
        return;
    }
    if (php_finder_new(&target->finder, &finder, &error) < 0) {
        checks_add(checks, VERDICT_FAILURE, "PHP", "%s", error.text);
        return;
    }
    struct survey survey = {0};
    examine_all(checks, &survey, finder, target->pids.count ? target->pids.items[0] : 0);
    if (survey.closed && (survey.groups.count || !target->pids.count))
        checks_add(checks, VERDICT_WARNING, "processes",
                   "%zu may not be inspected; if they could be PHP, run phpperf with sudo, and "
                   "look for denials by AppArmor or SELinux",
                   survey.closed);
    ARRAY_FOR_EACH (group, survey.groups) {
        if (describe(checks, group) && can_sample)
            try_sample(checks, group, &target->finder);
        free(group->refusal);
        ARRAY_FREE(group->pids);
    }
    ARRAY_FREE(survey.groups);
    php_finder_free(finder);
}
