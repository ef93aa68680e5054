#include "base/outfile.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/caller.h"

static int create_temporary(struct outfile *file, const struct stat *existing)
{
    unsigned long long nonce = 0;
    if (getrandom(&nonce, sizeof(nonce), 0) < 0)
        return -1;
    int folder_length = (int)(basename(file->path) - file->path);
    char *folder = xasprintf("%.*s.", folder_length, file->path);
    file->temporary = xasprintf("%sphpperf-%016llx.tmp", folder, nonce);
    mode_t mode = existing ? existing->st_mode & 0777 : 0666;
    /* A file with no name yet leaves nothing behind if we are killed. */
    int fd = access("/proc/self/fd", F_OK) == 0
                 ? open(folder, O_WRONLY | O_TMPFILE | O_CLOEXEC, mode)
                 : -1;
    free(folder);
    file->has_name = fd < 0;
    if (fd < 0)
        fd = open(file->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    file->replaces = existing;
    if (existing) {
        file->owner = existing->st_uid;
        file->group = existing->st_gid;
    }
    return fd;
}

static bool is_ours(const struct stat *status)
{
    uid_t uid;
    gid_t gid;
    return status->st_uid == 0 || status->st_uid == geteuid() ||
           (caller_behind_sudo(&uid, &gid) && status->st_uid == uid);
}

/*
 * A link keeps pointing at the file that it names. One that another user made is refused, or that
 * user could choose which file root replaces.
 */
static bool follow_links(struct outfile *file, struct stat *status)
{
    for (int links = 0; lstat(file->path, status) == 0; links++) {
        char target[PATH_MAX] = "";
        if (!S_ISLNK(status->st_mode))
            return true;
        if (!is_ours(status) || links == MAXSYMLINKS) {
            errno = ELOOP;
            return false;
        }
        /* What a descriptor's link names is no path. */
        struct statfs system;
        int link = open(file->path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        bool is_magic = fstatfs(link, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
        ssize_t length = readlinkat(link, "", target, sizeof(target) - 1);
        close(link);
        if (is_magic || length < 0)
            return is_magic;
        int folder_length = *target == '/' ? 0 : (int)(basename(file->path) - file->path);
        char *next = xasprintf("%.*s%s", folder_length, file->path, target);
        free(file->path);
        file->path = next;
    }
    return false;
}

static int open_descriptor(struct outfile *file)
{
    struct stat existing;
    if (!strcmp(file->path, "-") || !strcmp(file->path, "/dev/stdout"))
        return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    if (!follow_links(file, &existing))
        return errno == ENOENT && *file->path ? create_temporary(file, NULL) : -1;
    if (S_ISREG(existing.st_mode))
        return create_temporary(file, &existing);
    return open(file->path,
                O_WRONLY | O_APPEND | O_CLOEXEC | (S_ISLNK(existing.st_mode) ? 0 : O_NOFOLLOW));
}

static int give_up(struct outfile *file, int code, struct error *error)
{
    const char *fix = code == ENOSPC || code == EDQUOT ? "free some space or choose another path"
                      : code == ENOENT                 ? "make its folder or choose another path"
                                                       : "choose another path";
    const char *cause =
        code == ELOOP ? "it is another user's link, or a loop of links" : strerror(code);
    int result = FAIL(error, code, "cannot write '%s': %s; %s", file->path, cause, fix);
    outfile_discard(file);
    return result;
}

int outfile_open(struct outfile *file, const char *path, struct error *error)
{
    *file = (struct outfile){.path = xstrdup(path)};
    int fd = open_descriptor(file);
    if (fd < 0)
        return give_up(file, errno, error);
    file->stream = fdopen(fd, "w");
    if (!file->stream)
        out_of_memory();
    return 0;
}

static bool put_in_place(struct outfile *file)
{
    int fd = fileno(file->stream);
    char link[32];
    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    if (fsync(fd) != 0 || (!file->has_name && linkat(AT_FDCWD, link, AT_FDCWD, file->temporary,
                                                     AT_SYMLINK_FOLLOW) != 0))
        return false;
    /* A file that is replaced keeps its owner, as it would if it were written in place. */
    if (!file->replaces || fchown(fd, file->owner, file->group) != 0)
        caller_give(fd);
    return rename(file->temporary, file->path) == 0;
}

int outfile_commit(struct outfile *file, struct error *error)
{
    if (fflush(file->stream) != 0 || ferror(file->stream))
        return give_up(file, errno ? errno : EIO, error);
    if (file->temporary && !put_in_place(file))
        return give_up(file, errno, error);
    free(file->temporary);
    file->temporary = NULL;
    outfile_discard(file);
    return 0;
}

void outfile_discard(struct outfile *file)
{
    if (file->stream)
        fclose(file->stream);
    if (file->temporary)
        unlink(file->temporary);
    free(file->temporary);
    free(file->path);
    *file = (struct outfile){0};
}

int outfile_write(const char *path, const void *bytes, size_t size, struct error *error)
{
    struct outfile file;
    int result = outfile_open(&file, path, error);
    if (result < 0)
        return result;
    fwrite(bytes, 1, size, file.stream);
    return outfile_commit(&file, error);
}

int outfile_flush_stdout(struct error *error)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return 0;
    return FAIL(error, errno, "cannot write to standard output: %m");
}
