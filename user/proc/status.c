#include "proc/status.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

#define INITIAL_PID_NAMESPACE 0xeffffffcU /* PROC_PID_INIT_INO */
#define FORKED_ONLY_FLAG 0x00000040       /* PF_FORKNOEXEC */
#define KERNEL_THREAD_FLAG 0x00200000     /* PF_KTHREAD */

int proc_read_file(pid_t id, const char *name, struct buffer *out, size_t limit)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/%s", id, name);
    int result = buffer_read_file(out, path, limit);
    return result == -EFBIG ? 0 : result == -ENOENT ? -ESRCH : result;
}

pid_t proc_innermost_tid(pid_t pid, pid_t tid)
{
    char name[32];
    snprintf(name, sizeof(name), "task/%d/status", tid);
    struct buffer text = {0};
    int result = proc_read_file(pid, name, &text, 1 << 20);
    const char *line = strstr(buffer_text(&text), "\nNSpid:");
    const char *tab = line ? memrchr(line, '\t', strchrnul(line + 1, '\n') - line) : NULL;
    pid_t inner = tab ? (pid_t)strtol(tab, NULL, 10) : tid;
    buffer_free(&text);
    return result < 0 ? 0 : inner;
}

static int parse_status(const char *text, struct proc_status *status)
{
    /* proc(5) numbers the fields. The second is a name that may hold anything. */
    enum {
        STATE = 3,
        PARENT = 4,
        FLAGS = 9,
        START_CODE = 26,
        START_STACK = 28,
        ARGUMENTS = 48
    };
    const char *name_end = strrchr(text, ')');
    if (!name_end || strlen(name_end) < 4)
        return -ESRCH;
    uint64_t fields[ARGUMENTS + 1] = {0};
    char *next = (char *)name_end + 3;
    for (int field = STATE + 1; field <= ARGUMENTS; field++)
        fields[field] = strtoull(next, &next, 10);
    *status = (struct proc_status){
        .state = name_end[2],
        .is_kernel_thread = fields[FLAGS] & KERNEL_THREAD_FLAG,
        .has_not_run_exec = fields[FLAGS] & FORKED_ONLY_FLAG,
        .parent = (pid_t)fields[PARENT],
        .start_code = fields[START_CODE],
        .start_stack = fields[START_STACK],
        .arguments = fields[ARGUMENTS],
    };
    return 0;
}

int proc_status_read(pid_t id, struct proc_status *status)
{
    struct buffer text = {0};
    int result = proc_read_file(id, "stat", &text, 4096);
    if (result == 0)
        result = parse_status(buffer_text(&text), status);
    buffer_free(&text);
    return result;
}

static int list_numbers(const char *path, pid_list *ids)
{
    DIR *folder = opendir(path);
    if (!folder)
        return -errno;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        long id;
        if (text_to_long(entry->d_name, 1, INT32_MAX, &id))
            ARRAY_PUSH(*ids, (pid_t)id);
    }
    closedir(folder);
    return 0;
}

int proc_list_processes(pid_list *pids)
{
    return list_numbers("/proc", pids);
}

int proc_list_threads(pid_t pid, pid_list *tids)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/task", pid);
    return list_numbers(path, tids);
}

struct parent_link {
    pid_t parent, child;
};

static int by_parent(const void *a, const void *b)
{
    return ORDER(((const struct parent_link *)a)->parent, ((const struct parent_link *)b)->parent);
}

/* Moves the children of `parent` to the list, so that none is listed twice. */
static void take_children(struct parent_link *links, size_t count, pid_t parent, pid_list *pids)
{
    struct parent_link *link =
        bsearch(&(struct parent_link){.parent = parent}, links, count, sizeof(*links), by_parent);
    if (!link)
        return;
    while (link > links && link[-1].parent == parent)
        link--;
    for (; link < links + count && link->parent == parent && link->child; link++) {
        ARRAY_PUSH(*pids, link->child);
        link->child = 0;
    }
}

int proc_add_descendants(pid_list *pids)
{
    pid_list all = {0};
    ARRAY(struct parent_link) links = {0};
    int result = proc_list_processes(&all);
    ARRAY_FOR_EACH (pid, all) {
        struct proc_status status;
        if (proc_status_read(*pid, &status) == 0)
            ARRAY_PUSH(links, (struct parent_link){.parent = status.parent, .child = *pid});
    }
    if (links.count) {
        qsort(links.items, links.count, sizeof(*links.items), by_parent);
        for (size_t i = 0; i < pids->count; i++)
            take_children(links.items, links.count, pids->items[i], pids);
    }
    ARRAY_FREE(all);
    ARRAY_FREE(links);
    return result;
}

uint32_t proc_own_pid_namespace(void)
{
    struct stat status;
    if (stat("/proc/self/ns/pid", &status) != 0 || status.st_ino == INITIAL_PID_NAMESPACE)
        return 0;
    return status.st_ino;
}

bool proc_is_our_own(void)
{
    char self[16] = "";
    long pid;
    return readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
           text_to_long(self, 1, INT32_MAX, &pid) && pid == getpid();
}
