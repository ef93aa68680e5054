#include "proc/cgroup.h"

#include <fts.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"

#define MAX_FILE_BYTES (64 << 20)
#define CONTAINER_ID_DIGITS 64
#define SHORT_ID_DIGITS 12
#define POD_UID_LENGTH 36

/* The number of the v1 hierarchy that is mounted with these options, or 0. */
static uint32_t hierarchy_of_mount(const struct mntent *mount)
{
    struct buffer text = {0};
    uint32_t found = 0;
    proc_read_file(getpid(), "cgroup", &text, MAX_FILE_BYTES);
    for (char *rest = text.data, *line; !found && (line = strsep(&rest, "\n"));) {
        char *controllers;
        uint32_t hierarchy = strtoul(line, &controllers, 10);
        if (*controllers++ != ':')
            continue;
        controllers[strcspn(controllers, ",:")] = '\0';
        if (*controllers && hasmntopt(mount, controllers))
            found = hierarchy;
    }
    buffer_free(&text);
    return found;
}

static uint32_t find_hierarchy(dev_t device)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    if (!mounts)
        return 0;
    uint32_t found = 0;
    struct stat status;
    for (const struct mntent *mount; !found && (mount = getmntent(mounts));)
        if (!strcmp(mount->mnt_type, "cgroup") && stat(mount->mnt_dir, &status) == 0 &&
            status.st_dev == device)
            found = hierarchy_of_mount(mount);
    endmntent(mounts);
    return found;
}

static bool try_folder(const char *folder, struct cgroup *cgroup)
{
    struct statfs system;
    struct stat status;
    if (statfs(folder, &system) != 0 || stat(folder, &status) != 0 || !S_ISDIR(status.st_mode))
        return false;
    uint32_t hierarchy = system.f_type == CGROUP_SUPER_MAGIC ? find_hierarchy(status.st_dev) : 0;
    if (!hierarchy && system.f_type != CGROUP2_SUPER_MAGIC)
        return false;
    *cgroup =
        (struct cgroup){.folder = xstrdup(folder), .id = status.st_ino, .hierarchy = hierarchy};
    return true;
}

int cgroup_open(const char *path, struct cgroup *cgroup, struct error *error)
{
    static const char *const roots[] = {"", "/sys/fs/cgroup/", "/sys/fs/cgroup/unified/",
                                        "/sys/fs/cgroup/systemd/"};
    for (size_t i = 0; i < COUNT_OF(roots); i++) {
        char *folder = xasprintf("%s%s", roots[i], path);
        bool found = try_folder(folder, cgroup);
        free(folder);
        if (found)
            return 0;
    }
    return FAIL(error, ENOENT,
                "'%s' is not a cgroup; give a folder under /sys/fs/cgroup, or a path from "
                "/proc/PID/cgroup",
                path);
}

void cgroup_close(struct cgroup *cgroup)
{
    free(cgroup->folder);
    *cgroup = (struct cgroup){0};
}

static void list_members(const char *folder, pid_list *pids)
{
    char *path = xasprintf("%s/cgroup.procs", folder);
    struct buffer text = {0};
    buffer_read_file(&text, path, MAX_FILE_BYTES);
    long pid;
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));)
        if (text_to_long(line, 1, INT32_MAX, &pid))
            ARRAY_PUSH(*pids, (pid_t)pid);
    buffer_free(&text);
    free(path);
}

void cgroup_list_processes(const struct cgroup *cgroup, pid_list *pids)
{
    char *const roots[] = {cgroup->folder, NULL};
    FTS *tree = fts_open(roots, FTS_COMFOLLOW | FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    if (!tree)
        return;
    for (const FTSENT *entry; (entry = fts_read(tree));)
        if (entry->fts_info == FTS_D)
            list_members(entry->fts_path, pids);
    fts_close(tree);
}

/* "ID", "docker-ID.scope", "cri-containerd-ID.scope", "libpod-ID.scope" and the like. */
static const char *find_container_id(const char *name)
{
    const char *dash = strrchr(name, '-');
    const char *id = dash ? dash + 1 : name;
    return strspn(id, "0123456789abcdef") == CONTAINER_ID_DIGITS ? id : NULL;
}

/* "podUID", or "kubepods-burstable-podUID.slice" with '_' for each '-'. */
static void note_pod(const char *name, struct workload *workload)
{
    const char *start = strstr(name, "-pod");
    start = start ? start + 1 : name;
    if (!text_starts_with(start, "pod") || strspn(start + 3, "0123456789abcdef-_") < 32)
        return;
    snprintf(workload->pod, sizeof(workload->pod), "%.*s",
             (int)MIN(strcspn(start + 3, "."), POD_UID_LENGTH), start + 3);
    for (char *mark; (mark = strchr(workload->pod, '_'));)
        *mark = '-';
}

static void note_component(const char *name, struct workload *workload)
{
    static const char lxc[] = "lxc.payload.";
    const char *id = find_container_id(name);
    if (id)
        snprintf(workload->container, sizeof(workload->container), "%.*s", SHORT_ID_DIGITS, id);
    else if (text_starts_with(name, lxc))
        snprintf(workload->container, sizeof(workload->container), "%s", name + strlen(lxc));
    else if (text_ends_with(name, ".service") || text_ends_with(name, ".scope"))
        snprintf(workload->unit, sizeof(workload->unit), "%s", name);
    else
        note_pod(name, workload);
}

void workload_parse(const char *text, struct workload *workload)
{
    *workload = (struct workload){0};
    char *copy = xstrdup(text);
    /* The deepest match wins. Lines come in falling order of hierarchy, so v2 has the last word. */
    for (char *rest = copy, *name; (name = strsep(&rest, "/:\n"));)
        note_component(name, workload);
    free(copy);
}

int workload_read(pid_t pid, struct workload *workload)
{
    struct buffer text = {0};
    int result = proc_read_file(pid, "cgroup", &text, 65536);
    if (result == 0)
        workload_parse(buffer_text(&text), workload);
    buffer_free(&text);
    return result;
}
