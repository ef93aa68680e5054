#include "output/source.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/caller.h"
#include "base/text.h"
#include "output/phar.h"

#define PHAR "phar://"
#define NOBODY 65534
#define TAB_WIDTH 4

/* Opens the file only once it is known to be an ordinary one: to open a device can act on it. */
static int open_regular(const char *path)
{
    int handle = open(path, O_PATH | O_CLOEXEC);
    if (handle < 0)
        return -errno;
    struct stat status;
    struct statfs filesystem;
    int fd = -EINVAL;
    if (fstat(handle, &status) == 0 && S_ISREG(status.st_mode) &&
        fstatfs(handle, &filesystem) == 0 && filesystem.f_type != PROC_SUPER_MAGIC &&
        filesystem.f_type != SYSFS_MAGIC) {
        char *same_file = xasprintf("/proc/self/fd/%d", handle);
        fd = open(same_file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        fd = fd < 0 ? -errno : fd;
        free(same_file);
    }
    close(handle);
    return fd;
}

/* Changes the rights of this thread alone: glibc's setgroups() would change every thread's. */
static int open_without_root(const char *path)
{
    if (geteuid() != 0)
        return open_regular(path);
    uid_t uid = NOBODY;
    gid_t gid = NOBODY;
    caller_behind_sudo(&uid, &gid);
    int group_count = MAX(getgroups(0, NULL), 0);
    gid_t *groups = xcalloc(group_count + 1, sizeof(*groups));
    group_count = getgroups(group_count, groups);
    bool groups_dropped = group_count > 0 && syscall(SYS_setgroups, 0, NULL) == 0;
    gid_t old_gid = setfsgid(gid);
    uid_t old_uid = setfsuid(uid);

    /* These calls report failure only by returning the old id when asked again. */
    bool dropped = (!group_count || groups_dropped) && (gid_t)setfsgid(gid) == gid &&
                   (uid_t)setfsuid(uid) == uid;
    int fd = dropped ? open_regular(path) : -EPERM;

    setfsuid(old_uid);
    setfsgid(old_gid);
    if (groups_dropped)
        syscall(SYS_setgroups, group_count, groups);
    free(groups);
    return fd;
}

static char *clean_line(const char *start, const char *end)
{
    struct buffer line = {0};
    buffer_append_text(&line, "");
    if (end > start && end[-1] == '\r')
        end--;
    for (const char *tab; (tab = memchr(start, '\t', end - start)); start = tab + 1) {
        text_append_clean(&line, start, tab - start);
        buffer_printf(&line, "%*s", (int)(TAB_WIDTH - line.size % TAB_WIDTH), "");
    }
    text_append_clean(&line, start, end - start);
    char *exact = xstrdup(buffer_text(&line));
    buffer_free(&line);
    return exact;
}

static void split_lines(struct source *source, const struct buffer *file)
{
    const char *end = file->data + file->size;
    for (const char *start = file->data, *stop; start < end; start = stop + 1) {
        stop = memchr(start, '\n', end - start);
        stop = stop ? stop : end;
        ARRAY_PUSH(source->lines, clean_line(start, stop));
    }
}

static const char *explain(int code)
{
    switch (code) {
    case EINVAL:
        return "it is not a regular file";
    case ENOEXEC:
        return "it has no PHP opening tag";
    case EFBIG:
        return "it is over the limit of 2 MiB";
    case EBADMSG:
    case ENOTSUP:
        return "its archive is damaged, or is a tar, a zip or compressed with bzip2";
    case EACCES:
        return geteuid() == 0 ? "source is not read with root's rights; run 'phpperf report' as a "
                                "user who may read it"
                              : "this user may not read it";
    default:
        return strerror(code);
    }
}

static int read_plain(const char *path, struct buffer *file)
{
    int fd = open_without_root(path);
    int result = fd < 0 ? fd : buffer_read_fd(file, fd, MAX_SOURCE_BYTES);
    if (fd >= 0)
        close(fd);
    return result;
}

/* The archive is the first part of the path that is a file. */
static int read_from_phar(const char *path, struct buffer *file)
{
    int result = -EINVAL;
    for (const char *slash = path;
         result == -EINVAL && *slash && (slash = strchr(slash + 1, '/'));) {
        char *archive = xmemdup(path, slash - path);
        int fd = open_without_root(archive);
        result = fd < 0 ? fd : phar_read(fd, slash + 1, MAX_SOURCE_BYTES, file);
        if (fd >= 0)
            close(fd);
        free(archive);
    }
    return result;
}

int source_read(struct source *source, const char *path, struct error *error)
{
    *source = (struct source){0};
    struct buffer file = {0};
    int result = text_starts_with(path, PHAR) ? read_from_phar(path + strlen(PHAR), &file)
                                              : read_plain(path, &file);
    const char *text = buffer_text(&file);
    if (result >= 0 && !strcasestr(text, "<?php") && !strstr(text, "<?="))
        result = -ENOEXEC;
    if (result >= 0)
        split_lines(source, &file);
    buffer_free(&file);
    return result < 0 ? FAIL(error, -result, "cannot read '%s': %s", path, explain(-result)) : 0;
}

void source_free(struct source *source)
{
    ARRAY_FREE_ALL(source->lines);
}
