#include "proc/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <xxhash.h>

/*
 * Every path is first opened with O_PATH. Such a handle runs no driver's open() and waits for no
 * FIFO's writer, and the file that it names cannot be swapped between the check and the use.
 */

#define MAX_RESOLVE_TRIES 8

static int handle_of_entry(pid_t pid, const char *entry)
{
    char path[96];
    snprintf(path, sizeof(path), "/proc/%d/%s", pid, entry);
    int handle = open(path, O_PATH | O_CLOEXEC);
    return handle < 0 ? -errno : handle;
}

static int handle_in_root(pid_t pid, const char *path)
{
    int root = handle_of_entry(pid, "root");
    if (root < 0)
        return root == -ENOENT ? -ESRCH : root;
    struct open_how how = {.flags = O_PATH | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int handle = -EAGAIN; /* the kernel's answer when a rename races with ".." */
    for (int tries = 0; handle == -EAGAIN && tries < MAX_RESOLVE_TRIES; tries++) {
        handle = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
        if (handle < 0)
            handle = -errno;
    }
    close(root);
    return handle;
}

/* The kernel's own files look regular, but reading one can block, consume or reveal things. */
static bool is_stored_file(int handle)
{
    struct stat file;
    struct statfs system;
    if (fstat(handle, &file) < 0 || !S_ISREG(file.st_mode) || fstatfs(handle, &system) < 0)
        return false;
    return system.f_type != PROC_SUPER_MAGIC && system.f_type != SYSFS_MAGIC &&
           system.f_type != DEBUGFS_MAGIC && system.f_type != TRACEFS_MAGIC;
}

/* Consumes `handle`, and passes a negative one on. */
static int open_for_reading(int handle)
{
    if (handle < 0)
        return handle;
    int fd = -EINVAL;
    if (is_stored_file(handle)) {
        char path[64];
        snprintf(path, sizeof(path), "/proc/self/fd/%d", handle);
        fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* or a lease would hold us up */
        if (fd < 0)
            fd = -errno;
    }
    close(handle);
    return fd;
}

int proc_open_in_root(pid_t pid, const char *path)
{
    return open_for_reading(handle_in_root(pid, path));
}

const char *proc_path_in_root(pid_t pid, const char *mapped_path)
{
    char link[64], root[PATH_MAX];
    snprintf(link, sizeof(link), "/proc/%d/root", pid);
    ssize_t size = readlink(link, root, sizeof(root));
    if (size > 1 && strncmp(mapped_path, root, size) == 0 && mapped_path[size] == '/')
        return mapped_path + size;
    return mapped_path;
}

uint64_t proc_view_id(pid_t pid)
{
    const char *const entries[] = {"root", "ns/mnt"};
    uint64_t numbers[COUNT_OF(entries)][2];
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        char path[64];
        snprintf(path, sizeof(path), "/proc/%d/%s", pid, entries[i]);
        struct stat about;
        if (stat(path, &about) < 0)
            return 0;
        numbers[i][0] = about.st_dev;
        numbers[i][1] = about.st_ino;
    }
    return XXH3_64bits(numbers, sizeof(numbers)) | 1;
}

static bool stat_matches(int fd, const struct proc_mapping *mapping)
{
    struct stat file;
    return fstat(fd, &file) == 0 && file.st_dev == mapping->device && file.st_ino == mapping->inode;
}

/* On overlayfs and btrfs, maps and stat() give different numbers: so map it, and compare maps. */
static bool maps_alike(int fd, const struct proc_mapping *mapping)
{
    void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
    if (page == MAP_FAILED)
        return false;
    struct proc_maps maps;
    const struct proc_mapping *own = NULL;
    if (proc_maps_read(getpid(), &maps) == 0)
        own = proc_maps_find(&maps, (uintptr_t)page);
    bool alike = own && own->device == mapping->device && own->inode == mapping->inode;
    proc_maps_free(&maps);
    munmap(page, 1);
    return alike;
}

static int open_if_mapped(int handle, const struct proc_mapping *mapping)
{
    int fd = open_for_reading(handle);
    if (fd < 0 || stat_matches(fd, mapping) || maps_alike(fd, mapping))
        return fd;
    close(fd);
    return -ESTALE;
}

/* A worker that called chroot() has left its libraries behind, in what may be our own root. */
static int open_left_behind(const struct proc_mapping *mapping)
{
    int handle = open(mapping->path, O_PATH | O_CLOEXEC);
    if (handle < 0)
        return -errno;
    if (stat_matches(handle, mapping))
        return open_for_reading(handle);
    close(handle);
    return -ESTALE;
}

int proc_open_mapped(pid_t pid, const struct proc_mapping *mapping)
{
    char entry[64];
    snprintf(entry, sizeof(entry), "map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
    /* This needs CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE. The other ways do not. */
    int fd = open_if_mapped(handle_of_entry(pid, entry), mapping);
    if (fd >= 0 || fd == -EINVAL)
        return fd;
    fd = open_if_mapped(handle_in_root(pid, proc_path_in_root(pid, mapping->path)), mapping);
    if (fd >= 0)
        return fd;
    int other = open_if_mapped(handle_of_entry(pid, "exe"), mapping);
    if (other < 0)
        other = open_left_behind(mapping);
    return other >= 0 ? other : fd;
}
