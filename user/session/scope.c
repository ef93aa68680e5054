#include "session/scope.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"

#define MAX_SCANS 3

static int add_root(struct scope *scope, pid_t pid, struct error *error)
{
    ARRAY_FOR_EACH (root, scope->roots)
        if (*root == pid)
            return 0;
    int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    struct proc_status status;
    if (pidfd < 0 && errno != EMFILE && proc_status_read(pid, &status) == 0)
        return FAIL(error, EINVAL,
                    "%d is a thread; give the PID of its process, the Tgid in "
                    "/proc/%d/status",
                    pid, pid);
    if (pidfd < 0 && errno == EMFILE)
        return FAIL(error, EMFILE, "too many PIDs; give their parent, or use --all");
    if (pidfd < 0)
        return FAIL(error, ESRCH, "no process has PID %d; find PHP's with 'pgrep -a php'", pid);
    ARRAY_PUSH(scope->roots, pid);
    ARRAY_PUSH(scope->living, pidfd);
    return 0;
}

int scope_open(struct scope *scope, const struct target *target, struct config *config,
               struct error *error)
{
    scope->target = target;
    if (!proc_is_our_own())
        return FAIL(error, ENOENT,
                    "/proc does not show this PID namespace; mount it with 'mount -t proc proc "
                    "/proc', or use 'unshare --mount-proc'");
    config->pid_namespace = proc_own_pid_namespace();
    if (target->all || target->cgroup)
        config->flags |= CONFIG_ALL;
    int result = target->cgroup ? cgroup_open(target->cgroup, &scope->cgroup, error) : 0;
    config->cgroup_id = scope->cgroup.id;
    config->cgroup_hierarchy = scope->cgroup.hierarchy;
    for (size_t i = 0; i < target->pids.count && result == 0; i++)
        result = add_root(scope, target->pids.items[i], error);
    return result;
}

void scope_close(struct scope *scope)
{
    launch_finish(&scope->launch, SIGTERM);
    ARRAY_FOR_EACH (pidfd, scope->living)
        close(*pidfd);
    ARRAY_FREE(scope->living);
    ARRAY_FREE(scope->roots);
    cgroup_close(&scope->cgroup);
}

static size_t scan(struct scope *scope, struct tracker *tracker, bool at_once)
{
    pid_list pids = {0};
    if (scope->target->cgroup) {
        cgroup_list_processes(&scope->cgroup, &pids);
    } else if (scope->target->all) {
        proc_list_processes(&pids);
    } else {
        ARRAY_FOR_EACH (root, scope->roots)
            ARRAY_PUSH(pids, *root);
        proc_add_descendants(&pids);
    }
    size_t added = tracker_enter(tracker, &pids, at_once);
    ARRAY_FREE(pids);
    return added;
}

void scope_rescan(struct scope *scope, struct tracker *tracker)
{
    scan(scope, tracker, false);
}

static int enter_command(struct scope *scope, struct tracker *tracker, const sigset_t *mask,
                         struct error *error)
{
    path_list programs = {0};
    launch_list_programs(scope->target->command, &programs);
    int result = 0;
    ARRAY_FOR_EACH (path, programs) {
        if (result == 0)
            result = tracker_expect(tracker, *path, error);
        free(*path);
    }
    ARRAY_FREE(programs);
    if (result == 0)
        result = launch_fork(&scope->launch, scope->target->command, mask, error);
    if (result == 0)
        result = add_root(scope, scope->launch.pid, error);
    if (result == 0)
        tracker_enter(tracker, &scope->roots, true);
    return result;
}

int scope_enter(struct scope *scope, struct tracker *tracker, const sigset_t *mask,
                struct error *error)
{
    if (scope->target->command)
        return enter_command(scope, tracker, mask, error);
    if (!scope->roots.count) {
        scan(scope, tracker, true);
        return 0;
    }
    /* A process may fork after the list is made and before it is entered. */
    tracker_enter(tracker, &scope->roots, true);
    for (int scans = 0; scans < MAX_SCANS && scan(scope, tracker, true); scans++)
        continue;
    if (tracker->found.count || tracker->pending)
        return 0;
    if (tracker->runtimes->refusals.count)
        return FAIL(error, ENOTSUP, "%s", tracker->runtimes->refusals.items[0]);
    char *name = scope_describe(scope);
    error_set(error,
              "there is no PHP in %s or below it; find PHP's PID with 'pgrep -a php', or "
              "use --all",
              name);
    free(name);
    return -ENOEXEC;
}

void scope_root_ended(struct scope *scope, int pidfd)
{
    /* The two lists are in step. A PID that has ended may be given to anything. */
    for (size_t i = 0; i < scope->living.count; i++) {
        if (scope->living.items[i] == pidfd) {
            scope->living.items[i] = scope->living.items[--scope->living.count];
            scope->roots.items[i] = scope->roots.items[--scope->roots.count];
            close(pidfd);
            return;
        }
    }
}

bool scope_has_ended(const struct scope *scope, const struct sampler *sampler)
{
    const struct target *target = scope->target;
    if (target->all || target->cgroup || scope->living.count)
        return false;
    return target->command || !sampler_has_processes(sampler);
}

char *scope_describe(const struct scope *scope)
{
    const struct target *target = scope->target;
    struct buffer text = {0};
    if (target->all)
        buffer_append_text(&text, "all PHP on this host");
    if (target->cgroup)
        buffer_printf(&text, "cgroup %s", target->cgroup);
    ARRAY_FOR_EACH (pid, target->pids) {
        buffer_printf(&text, "%sPID %d", text.size ? ", " : "", *pid);
        struct buffer name = {0};
        if (proc_read_file(*pid, "comm", &name, 64) == 0 && name.size)
            buffer_printf(&text, " (%.*s)", (int)name.size - 1, name.data);
        buffer_free(&name);
    }
    /* Later arguments may hold secrets, and profiles get passed around. */
    for (char **word = target->command; word && *word; word++) {
        bool is_script = word > target->command && access(*word, F_OK) == 0;
        if (word == target->command || is_script)
            buffer_printf(&text, "%s%s", is_script ? " " : "", basename(*word));
        if (is_script)
            break;
    }
    return text.data;
}
