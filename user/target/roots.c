#include "target/roots.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"

#define MAX_SCANS 3
#define STRAGGLER_NS (50 * NS_PER_MS) /* a child that ends with its parent is no news */

static int add_root(struct roots *roots, pid_t pid, struct error *error)
{
    ARRAY_FOR_EACH (root, roots->pids)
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
    ARRAY_PUSH(roots->pids, pid);
    ARRAY_PUSH(roots->living, pidfd);
    return 0;
}

int roots_compile_match(const char *pattern, regex_t *match, struct error *error)
{
    int code = regcomp(match, pattern, REG_EXTENDED | REG_NOSUB);
    if (!code)
        return 0;
    char why[128];
    regerror(code, match, why, sizeof(why));
    return FAIL(error, EINVAL, "--match '%s' is no regular expression: %s", pattern, why);
}

int roots_open(struct roots *roots, const struct target *target, struct config *config,
               struct error *error)
{
    roots->target = target;
    if (!proc_is_our_own())
        return FAIL(error, ENOENT,
                    "/proc does not show this PID namespace; mount it with 'mount -t proc proc "
                    "/proc', or use 'unshare --mount-proc'");
    if (target->match && roots_compile_match(target->match, &roots->match, error) < 0)
        return -EINVAL;
    config->pid_namespace = proc_own_pid_namespace();
    if (target->all || target->cgroup)
        config->flags |= CONFIG_ALL;
    int result = target->cgroup ? cgroup_open(target->cgroup, &roots->cgroup, error) : 0;
    config->cgroup_id = roots->cgroup.id;
    config->cgroup_hierarchy = roots->cgroup.hierarchy;
    for (size_t i = 0; i < target->pids.count && result == 0; i++)
        result = add_root(roots, target->pids.items[i], error);
    return result;
}

void roots_close(struct roots *roots)
{
    launch_finish(&roots->launch, SIGTERM);
    ARRAY_FOR_EACH (pidfd, roots->living)
        close(*pidfd);
    ARRAY_FREE(roots->living);
    ARRAY_FREE(roots->pids);
    regfree(&roots->match);
    cgroup_close(&roots->cgroup);
}

void roots_list(const struct roots *roots, pid_list *pids)
{
    if (roots->target->cgroup) {
        cgroup_list_processes(&roots->cgroup, pids);
    } else if (roots->target->all) {
        proc_list_processes(pids);
    } else {
        ARRAY_FOR_EACH (root, roots->pids)
            ARRAY_PUSH(*pids, *root);
        proc_add_descendants(pids);
    }
}

static size_t scan(struct roots *roots, struct tracker *tracker, bool at_once)
{
    pid_list pids = {0};
    roots_list(roots, &pids);
    size_t added = tracker_enter(tracker, &pids, at_once);
    ARRAY_FREE(pids);
    return added;
}

void roots_rescan(struct roots *roots, struct tracker *tracker)
{
    scan(roots, tracker, false);
}

int roots_fork_command(struct roots *roots, const sigset_t *mask, bool may_be_held,
                       struct error *error)
{
    return launch_fork(&roots->launch, roots->target->command, mask, may_be_held, error)
               ?: add_root(roots, roots->launch.pid, error);
}

static int enter_command(struct roots *roots, struct tracker *tracker, const sigset_t *mask,
                         struct error *error)
{
    tracker->runtimes.has_launched = true;
    path_list programs = {0};
    launch_list_programs(roots->target->command, &programs);
    int result = 0;
    ARRAY_FOR_EACH (path, programs) {
        if (result == 0)
            result = tracker_expect(tracker, *path, error);
        free(*path);
    }
    ARRAY_FREE(programs);
    bool may_be_held = tracker->runtimes.probes.sampler;
    if (result == 0)
        result = roots_fork_command(roots, mask, may_be_held, error);
    if (result == 0 && may_be_held)
        sampler_hold(tracker->sampler, tracker->rules ? roots->launch.pid : 0, true);
    if (result == 0)
        tracker_enter(tracker, &roots->pids, true);
    return result;
}

int roots_enter(struct roots *roots, struct tracker *tracker, const sigset_t *mask,
                struct error *error)
{
    tracker->match = roots->target->match ? &roots->match : NULL;
    if (roots->target->command)
        return enter_command(roots, tracker, mask, error);
    if (!roots->pids.count) {
        scan(roots, tracker, true);
        return 0;
    }
    /* A process may fork after the list is made and before it is entered. */
    tracker_enter(tracker, &roots->pids, true);
    for (int scans = 0; scans < MAX_SCANS && scan(roots, tracker, true); scans++)
        continue;
    if (tracker->found.count || tracker->pending)
        return 0;
    if (tracker->runtimes.refusals.count)
        return FAIL(error, ENOTSUP, "%s", tracker->runtimes.refusals.items[0]);
    char *name = roots_describe(roots);
    error_set(error,
              "there is no PHP in %s or below it; find PHP's PID with 'pgrep -a php', or "
              "use --all",
              name);
    free(name);
    return -ENOEXEC;
}

void roots_end_one(struct roots *roots, int pidfd)
{
    /* The two lists are in step. A PID that has ended may be given to anything. */
    for (size_t i = 0; i < roots->living.count; i++) {
        if (roots->living.items[i] == pidfd) {
            roots->living.items[i] = roots->living.items[--roots->living.count];
            roots->pids.items[i] = roots->pids.items[--roots->pids.count];
            roots->last_ended_ns = clock_now_ns();
            close(pidfd);
            return;
        }
    }
}

bool roots_have_ended(struct roots *roots, const struct sampler *sampler)
{
    const struct target *target = roots->target;
    if (target->all || target->cgroup || roots->living.count)
        return false;
    pid_list left = {0};
    sampler_list_processes(sampler, &left);
    if (left.count && target->command && !roots->has_told_of_descendants &&
        clock_now_ns() - roots->last_ended_ns >= STRAGGLER_NS) {
        log_note("the command has ended; waiting for what it left running, such as PID %d (Ctrl-C "
                 "stops)",
                 left.items[0]);
        roots->has_told_of_descendants = true;
    }
    bool have_ended = !left.count;
    ARRAY_FREE(left);
    return have_ended;
}

char *roots_describe(const struct roots *roots)
{
    const struct target *target = roots->target;
    struct buffer text = {0};
    if (target->all)
        buffer_append_text(&text, target->match ? "some PHP on this host" : "all PHP on this host");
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
