#include "target/probes.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "sampler/uprobes.h"

#define REST_NS (60 * NS_PER_S)
#define NEW_FILES_PER_SWEEP 64
#define MAX_WARNINGS 32
#define PAGE_MASK 4095
/* An overlay may put the number of a layer above these bits. */
#define INODE_BITS 48

struct probe {
    struct place place;
    int fd; /* negative while it rests */
    int64_t dropped_ns;
};

struct probed_file {
    int fd;
    struct stat status;
    bool is_overlaid, is_barred;
    uint64_t mapped_inode;
    ARRAY(struct probe) probes;
};

static bool is_same_inode(uint64_t one, uint64_t other)
{
    return (one ^ other) << (64 - INODE_BITS) == 0;
}

/* Takes the text. */
static void warn_once(struct probes *probes, char *text)
{
    bool is_new = probes->warnings.count < MAX_WARNINGS;
    ARRAY_FOR_EACH (given, probes->warnings)
        is_new &= strcmp(*given, text) != 0;
    if (is_new) {
        log_warning("%s", text);
        ARRAY_PUSH(probes->warnings, text);
    } else {
        free(text);
    }
}

void probes_note_lack(struct probes *probes, const char *why)
{
    probes->is_lacking = true;
    if (sampler_config(probes->sampler)->flags & CONFIG_CALLS)
        warn_once(probes, xasprintf("some calls are not counted: %s", why));
}

static void end_rest(struct probes *probes, const struct probe *probe)
{
    probes->resting--;
    probes->resting_setup -= probe->place.sets_up_handles;
    probes->has_gap = true;
}

static void remove_probes(struct probes *probes, struct probed_file *file)
{
    ARRAY_FOR_EACH (probe, file->probes) {
        if (probe->fd >= 0)
            uprobe_close_soon(probe->fd);
        else
            end_rest(probes, probe);
    }
    probes->count -= file->probes.count;
    ARRAY_FREE(file->probes);
}

static void free_file(struct probes *probes, struct probed_file *file)
{
    remove_probes(probes, file);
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
        probes->lacks_setup = true;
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

static struct probed_file *file_for(struct probes *probes, int fd)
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

int probes_add(struct probes *probes, int fd, uint64_t inode, const struct place *place,
               struct error *error)
{
    struct probed_file *file = file_for(probes, fd);
    file->mapped_inode = inode ?: file->mapped_inode;
    if (file->is_barred)
        return 0;
    ARRAY_FOR_EACH (probe, file->probes) {
        if (probe->place.offset == place->offset && probe->place.kind == place->kind) {
            probe->place.sets_up_handles |= place->sets_up_handles && probe->fd >= 0;
            return 0;
        }
    }
    if (probes->count == MAX_PROBES)
        return FAIL(error, E2BIG, "at most %d probes are set; narrow the run with --cgroup or -p",
                    MAX_PROBES);
    int probe = sampler_add_probe(probes->sampler, place->kind, file->fd, place->offset, error);
    if (probe < 0)
        return probe;
    ARRAY_PUSH(file->probes, (struct probe){.place = *place, .fd = probe});
    probes->count++;
    probes->counting += place->kind == PROBE_CALL;
    return 1;
}

static void bar(struct probes *probes, struct probed_file *file)
{
    remove_probes(probes, file);
    uprobes_wait();
    file->is_barred = probes->is_lacking = true;
    warn_once(probes, xstrdup(HUGE_PAGES_SETTING " is on, so PHP's own file gets no probe: its "
                                                 "calls are not counted, and requests are timed by "
                                                 "their samples alone"));
}

bool probes_add_places(struct probes *probes, const struct places *places)
{
    bool has_new_calls = false;
    ARRAY_FOR_EACH (file, places->files)
        if (file->is_copied)
            bar(probes, file_for(probes, file->binary->fd));
    if (places->trouble)
        probes_note_lack(probes, places->trouble);
    ARRAY_FOR_EACH (place, places->list) {
        const struct place_file *file = &places->files.items[place->file];
        struct error error;
        int result = probes_add(probes, file->binary->fd, file->inode, place, &error);
        has_new_calls |= result > 0 && place->kind == PROBE_CALL;
        probes->lacks_setup |= result < 0 && place->sets_up_handles;
        if (result < 0)
            probes_note_lack(probes, error.text);
    }
    return has_new_calls;
}

static void rest(struct probes *probes, struct probe *probe, int64_t now_ns)
{
    uprobe_close_soon(probe->fd);
    probe->fd = -1;
    probe->dropped_ns = now_ns;
    probes->resting++;
    probes->resting_setup += probe->place.sets_up_handles;
    probes->has_gap = true;
    bool is_call = probe->place.kind == PROBE_CALL;
    warn_once(probes,
              xasprintf("a thread calls %s() over %d times a second, so its probe is dropped for a "
                        "minute at a time: %s",
                        probe->place.function, is_call ? MAX_CALLS_PER_S : MAX_OPTIONS_PER_S,
                        is_call ? "its counts are no longer exact" : "curl's URLs are not known"));
}

void probes_drop(struct probes *probes, const struct probe_record *record, int64_t now_ns)
{
    struct proc_maps maps;
    proc_maps_read((pid_t)record->pid, &maps);
    const struct proc_mapping *mapping = proc_maps_find(&maps, record->address);
    /* Of a process outside our PID namespace, only the place in the page is known. */
    uint64_t mask = record->pid ? UINT64_MAX : PAGE_MASK;
    uint64_t offset = record->address - (mapping ? mapping->start - mapping->file_offset : 0);
    ARRAY_FOR_EACH (file, probes->files) {
        if (record->pid && !(mapping && is_same_inode(mapping->inode, (*file)->mapped_inode)))
            continue;
        ARRAY_FOR_EACH (probe, (*file)->probes)
            if (probe->fd >= 0 && !((probe->place.offset ^ offset) & mask) &&
                (probe->place.kind == PROBE_CALL || probe->place.kind == PROBE_CURL_OPTION))
                rest(probes, probe, now_ns);
    }
    proc_maps_free(&maps);
}

void probes_take_huge_pages(struct probes *probes, const struct probe_record *record)
{
    struct proc_maps maps;
    proc_maps_read((pid_t)record->pid, &maps);
    const struct proc_mapping *mapping = proc_maps_find(&maps, record->address);
    ARRAY_FOR_EACH (file, probes->files) {
        bool may_be_it = false;
        ARRAY_FOR_EACH (probe, (*file)->probes)
            may_be_it |= probe->place.kind == PROBE_SWITCH_SET &&
                         !((probe->place.offset ^ record->address) & PAGE_MASK);
        if (may_be_it && (!mapping || is_same_inode(mapping->inode, (*file)->mapped_inode)))
            bar(probes, *file);
    }
    proc_maps_free(&maps);
    if (record->is_held)
        kill((pid_t)record->pid, SIGCONT);
    else
        warn_once(probes, xstrdup("a PHP started with " HUGE_PAGES_SETTING " while its file had "
                                  "probes, and may die of SIGTRAP; restart it"));
}

void probes_revive(struct probes *probes, int64_t now_ns)
{
    for (size_t i = 0; i < probes->files.count && probes->resting; i++) {
        struct probed_file *file = probes->files.items[i];
        ARRAY_FOR_EACH (probe, file->probes) {
            if (probe->fd >= 0 || now_ns - probe->dropped_ns < REST_NS)
                continue;
            probe->dropped_ns = now_ns;
            probe->fd = sampler_add_probe(probes->sampler, probe->place.kind, file->fd,
                                          probe->place.offset, NULL);
            if (probe->fd >= 0)
                end_rest(probes, probe);
        }
    }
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

void probes_free(struct probes *probes)
{
    ARRAY_FOR_EACH (file, probes->files)
        free_file(probes, *file);
    ARRAY_FREE(probes->files);
    ARRAY_FREE_ALL(probes->warnings);
    uprobes_wait();
}
