#include "target/launch.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/caller.h"
#include "base/log.h"
#include "base/text.h"

#define STATUS_NOT_RUN 127
#define STATUS_SIGNALLED 128
#define PATIENCE_MS 5000

static char *find_program(const char *name)
{
    const char *folders = getenv("PATH");
    if (strchr(name, '/'))
        return xstrdup(name);
    while (folders && *folders) {
        int length = (int)strcspn(folders, ":");
        char *path = xasprintf("%.*s%s%s", length, folders, length ? "/" : "", name);
        if (access(path, X_OK) == 0)
            return path;
        free(path);
        folders += length + (folders[length] == ':');
    }
    return NULL;
}

static void add_program(const char *name, path_list *paths)
{
    char *path = find_program(name);
    if (path)
        ARRAY_PUSH(*paths, path);
}

void launch_list_programs(char *const *command, path_list *paths)
{
    size_t first = paths->count;
    add_program(command[0], paths);
    int fd =
        paths->count > first ? open(paths->items[first], O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    char start[256] = "", *rest;
    if (read(fd, start, sizeof(start) - 1) > 0 && text_starts_with(start, "#!")) {
        start[strcspn(start, "\n")] = '\0';
        const char *interpreter = strtok_r(start + 2, " \t", &rest);
        if (interpreter && text_ends_with(interpreter, "/env"))
            interpreter = strtok_r(NULL, " \t", &rest);
        if (interpreter)
            add_program(interpreter, paths);
    }
    close(fd);
}

static bool become_caller(void)
{
    uid_t uid;
    gid_t gid;
    if (!caller_behind_sudo(&uid, &gid))
        return true;
    const struct passwd *user = getpwuid(uid);
    if (user) {
        setenv("HOME", user->pw_dir, 1);
        setenv("USER", user->pw_name, 1);
        setenv("LOGNAME", user->pw_name, 1);
    }
    int grouped = user ? initgroups(user->pw_name, gid) : setgroups(0, NULL);
    return grouped == 0 && setgid(gid) == 0 && setuid(uid) == 0;
}

static _Noreturn void run_child(char *const *command, const sigset_t *mask, bool may_be_held,
                                int gate, int failure)
{
    char go;
    if (read(gate, &go, 1) != 1)
        _exit(STATUS_NOT_RUN);
    sigprocmask(SIG_SETMASK, mask, NULL);
    /* Capabilities that phpperf was given are not the command's. */
    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);
    bool has_its_rights = become_caller();
    /* Should phpperf be killed while it holds the command, that goes on. */
    if (may_be_held)
        prctl(PR_SET_PDEATHSIG, SIGCONT);
    if (has_its_rights)
        execvp(command[0], command);
    int code = errno;
    _exit(write(failure, &code, sizeof(code)) > 0 ? STATUS_NOT_RUN : EXIT_FAILURE);
}

int launch_fork(struct launch *launch, char *const *command, const sigset_t *mask, bool may_be_held,
                struct error *error)
{
    int gate[2], failure[2];
    if (pipe2(gate, O_CLOEXEC) != 0 || pipe2(failure, O_CLOEXEC) != 0)
        return FAIL(error, errno, "cannot make a pipe: %s", strerror(errno));
    pid_t pid = fork();
    if (pid < 0)
        return FAIL(error, errno, "cannot start '%s': %s", command[0], strerror(errno));
    if (pid == 0) {
        close(gate[1]);
        run_child(command, mask, may_be_held, gate[0], failure[1]);
    }
    close(gate[0]);
    close(failure[1]);
    *launch = (struct launch){.pid = pid, .gate = gate[1], .failure = failure[0]};
    return 0;
}

static void close_pipes(struct launch *launch)
{
    if (launch->gate < 0)
        return;
    close(launch->gate);
    close(launch->failure);
    launch->gate = launch->failure = -1;
}

int launch_release(struct launch *launch, const char *name, struct error *error)
{
    int code = 0;
    if (write(launch->gate, "", 1) != 1 || read(launch->failure, &code, sizeof(code)) < 0)
        code = errno;
    if (code)
        return FAIL(error, code, "cannot run '%s': %s; check the command after '--'", name,
                    strerror(code));
    close_pipes(launch);
    return 0;
}

void launch_resume(const struct launch *launch)
{
    /* The news that it is held can come just ahead of the signal that stops it. */
    siginfo_t change = {0};
    for (int tries = 0; launch->pid && !change.si_pid && tries < 10 * PATIENCE_MS; tries++) {
        waitid(P_PID, launch->pid, &change, WSTOPPED | WEXITED | WNOHANG | WNOWAIT);
        if (!change.si_pid)
            usleep(100);
    }
    if (launch->pid)
        kill(launch->pid, SIGCONT);
}

void launch_finish(struct launch *launch, int signal)
{
    if (!launch->pid)
        return;
    if (launch->gate >= 0)
        signal = 0; /* it never ran, and ends when the gate closes */
    close_pipes(launch);
    int status = 0;
    pid_t ended = waitpid(launch->pid, &status, WNOHANG);
    bool stopped_by_us = !ended && signal;
    if (stopped_by_us) {
        log_note("the run is over, so the command is sent SIG%s", sigabbrev_np(signal));
        kill(launch->pid, signal);
    }
    for (int ms = 0; !ended && ms < PATIENCE_MS; ms++) {
        usleep(1000);
        ended = waitpid(launch->pid, &status, WNOHANG);
    }
    if (!ended)
        log_warning("the command, PID %d, is still running", launch->pid);
    else if (WIFEXITED(status))
        launch->status = WEXITSTATUS(status);
    else if (!stopped_by_us || WTERMSIG(status) != signal)
        launch->status = STATUS_SIGNALLED + WTERMSIG(status);
    launch->pid = 0;
}
