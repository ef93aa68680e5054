/* Which files have probes: each only once, and none that has changed or is no longer in use. */
#include "target/probed_files.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/alloc.h"
#include "sampler/uprobes.h"

#define NEW_FILES_PER_SWEEP 64

static void free_file(struct probes *probes, struct probed_file *file)
{
    probes_remove(probes, file);
    uprobe_close_soon(file->fd); /* the last user of a deleted file frees its blocks */
    free(file);
}

static bool is_unchanged(const struct stat *a, const struct stat *b)
{
    return a->st_size == b->st_size && a->st_mtim.tv_sec == b->st_mtim.tv_sec &&
           a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

/*
 * A probe stays at its offset when its file is written over, where it may break the new code. And
 * a file with a new date would get a second set, which would count each call twice.
 */
static bool drop_changed_files(struct probes *probes)
{
    size_t kept = 0, count = probes->files.count;
    ARRAY_FOR_EACH (file, probes->files) {
        struct stat now;
        if (fstat((*file)->fd, &now) < 0 || is_unchanged(&(*file)->status, &now))
            probes->files.items[kept++] = *file;
        else
            free_file(probes, *file);
    }
    probes->files.count = kept;
    if (kept < count) {
        probes_note_lack(probes,
                         "a file of PHP's was changed in place, so its probes were removed");
        probes->lacks_setup = probes->has_lost_marks = true;
        uprobes_wait();
    }
    return kept < count;
}

/* Each container of one image shows its files on another device, but a probe fires in them all. */
static bool is_same_file(const struct probed_file *one, const struct probed_file *other)
{
    const struct stat *a = &one->status, *b = &other->status;
    if (!is_unchanged(a, b))
        return false;
    return one->is_overlaid || other->is_overlaid
               ? is_same_inode(a->st_ino, b->st_ino)
               : a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

struct probed_file *probes_file(struct probes *probes, int fd)
{
    struct probed_file file = {0};
    struct statfs system;
    fstat(fd, &file.status);
    file.is_overlaid = fstatfs(fd, &system) == 0 && system.f_type == OVERLAYFS_SUPER_MAGIC;
    ARRAY_FOR_EACH (known, probes->files)
        if (is_same_file(*known, &file))
            return *known;
    drop_changed_files(probes);
    file.fd = fcntl(fd, F_DUPFD_CLOEXEC, 3);
    file.mapped_inode = file.status.st_ino;
    ARRAY_PUSH(probes->files, xmemdup(&file, sizeof(file)));
    return probes->files.items[probes->files.count - 1];
}

static void mark_mapped(const struct probes *probes, pid_t pid, bool *is_mapped)
{
    struct process process;
    struct proc_maps maps;
    if (!sampler_get_process(probes->sampler, pid, &process) || !process.engine)
        return;
    proc_maps_read(pid, &maps);
    ARRAY_FOR_EACH (mapping, maps.mappings)
        for (size_t i = 0; mapping->executable && i < probes->files.count; i++)
            is_mapped[i] |= is_same_inode(mapping->inode, probes->files.items[i]->mapped_inode);
    proc_maps_free(&maps);
}

bool probes_sweep(struct probes *probes)
{
    bool has_changed = drop_changed_files(probes);
    if (probes->files.count < probes->left_by_sweep + NEW_FILES_PER_SWEEP)
        return has_changed;
    bool *is_mapped = xcalloc(probes->files.count, sizeof(bool));
    pid_list pids = {0};
    sampler_list_processes(probes->sampler, &pids);
    ARRAY_FOR_EACH (pid, pids)
        mark_mapped(probes, *pid, is_mapped);
    size_t kept = 0;
    for (size_t i = 0; i < probes->files.count; i++) {
        if (is_mapped[i])
            probes->files.items[kept++] = probes->files.items[i];
        else
            free_file(probes, probes->files.items[i]);
    }
    probes->files.count = probes->left_by_sweep = kept;
    ARRAY_FREE(pids);
    free(is_mapped);
    return true;
}

void probes_stop(struct probes *probes)
{
    ARRAY_FOR_EACH (file, probes->files)
        probes_remove(probes, *file);
}

void probes_free(struct probes *probes)
{
    ARRAY_FOR_EACH (file, probes->files)
        free_file(probes, *file);
    ARRAY_FREE(probes->files);
    ARRAY_FREE_ALL(probes->warnings);
    uprobes_wait();
}
