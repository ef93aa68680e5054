/* Finds the runtime among a process's mappings. It remembers its verdict on each file. */
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "php/catalog.h"
#include "php/opcache.h"
#include "php/threads.h"
#include "proc/files.h"
#include "proc/memory.h"

#define MAX_VERDICTS 65536
/* The time that one process's files may cost in one call. */
#define MAX_EXAMINING_S 5

/* A file system gives a deleted file's number to the next, so the path and size count too. */
struct mapping_key {
    uint64_t device, inode, size, path_hash;
    uint64_t view; /* 0, or the proc_view_id() of the only processes that the verdict holds for */
};

struct verdict {
    struct mapping_key key;
    const struct php_runtime *runtime;
    char *refusal; /* with neither, it is not PHP */
    UT_hash_handle hh;
};

struct php_finder {
    struct php_catalog *catalog;
    struct verdict *verdicts;
};

static void verdict_free(struct verdict *verdict)
{
    free(verdict->refusal);
    free(verdict);
}

int php_finder_new(const struct php_finder_options *options, struct php_finder **finder,
                   struct error *error)
{
    struct php_catalog *catalog;
    int status = php_catalog_new(options, &catalog, error);
    if (status < 0)
        return status;
    *finder = xcalloc(1, sizeof(**finder));
    (*finder)->catalog = catalog;
    return 0;
}

void php_finder_free(struct php_finder *finder)
{
    if (!finder)
        return;
    HASH_RELEASE_ALL(finder->verdicts, verdict_free);
    php_catalog_free(finder->catalog);
    free(finder);
}

size_t php_finder_count(const struct php_finder *finder)
{
    return php_catalog_count(finder->catalog);
}

void php_finder_keep_only(struct php_finder *finder, const struct php_runtime *const *wanted,
                          size_t count)
{
    HASH_RELEASE_ALL(finder->verdicts, verdict_free);
    php_catalog_keep_only(finder->catalog, wanted, count);
}

int php_find_in_file(struct php_finder *finder, const char *path,
                     const struct php_runtime **runtime, struct error *error)
{
    /* A debug link is relative to the file itself, and /usr/bin/php is a link to it. */
    char *real_path = realpath(path, NULL);
    struct binfile *file;
    int status = binfile_open_path(real_path ? real_path : path, &file, error);
    free(real_path);
    if (status < 0)
        return status;
    return php_catalog_examine(finder->catalog, file, (struct debug_search){0}, 0, runtime, error);
}

static struct mapping_key key_of(const struct proc_mapping *mapping, uint64_t view)
{
    return (struct mapping_key){mapping->device, mapping->inode, mapping->end - mapping->start,
                                XXH3_64bits(mapping->path, strlen(mapping->path)), view};
}

static const struct verdict *recall(struct php_finder *finder, const struct proc_mapping *mapping,
                                    uint64_t view)
{
    struct mapping_key key = key_of(mapping, view);
    struct verdict *verdict;
    HASH_FIND(hh, finder->verdicts, &key, sizeof(key), verdict);
    if (!verdict || !verdict->runtime || php_catalog_is_current(verdict->runtime))
        return verdict;
    HASH_DEL(finder->verdicts, verdict);
    verdict_free(verdict);
    return NULL;
}

/*
 * Returns NULL, and sets `trouble`, if the file cannot be opened: another process's may be.
 * What depends on the debug files in a root holds only there, or one user could spoil all.
 */
static const struct verdict *judge(struct php_finder *finder, pid_t pid, uint64_t view,
                                   const struct proc_mapping *mapping, int *trouble)
{
    int fd = proc_open_mapped(pid, mapping);
    if (fd < 0 && fd != -EINVAL) {
        *trouble = fd;
        return NULL;
    }
    struct mapping_key key = key_of(mapping, view);
    struct debug_search search = {.open_in_root = proc_open_in_root, .pid = pid};
    const struct php_runtime *runtime = NULL;
    struct binfile *file;
    struct error why;
    bool is_refused =
        fd >= 0 && binfile_open(fd, proc_path_in_root(pid, mapping->path), &file, NULL) == 0 &&
        php_catalog_examine(finder->catalog, file, search, XXH3_64bits(&key, sizeof(key)) | 1,
                            &runtime, &why) == -ENOTSUP;
    if (is_refused && !proc_view_id(pid)) { /* its debug files went out of reach with it */
        *trouble = -ESRCH;
        return NULL;
    }
    if (!is_refused && !(runtime && runtime->scope))
        key.view = 0;

    struct verdict *verdict = xcalloc(1, sizeof(*verdict));
    *verdict = (struct verdict){key, runtime, is_refused ? xstrdup(why.text) : NULL};
    if (HASH_COUNT(finder->verdicts) >= MAX_VERDICTS)
        HASH_RELEASE_ALL(finder->verdicts, verdict_free);
    HASH_ADD(hh, finder->verdicts, key, sizeof(verdict->key), verdict);
    return verdict;
}

static bool is_copied_code(const struct proc_mapping *mapping)
{
    return mapping->executable && !mapping->shared &&
           (!mapping->inode || strcmp(mapping->path, "/anon_hugepage") == 0);
}

/* opcache.huge_code_pages moves the code to anonymous memory, and may leave none of it behind. */
static bool may_be_runtime(const struct proc_maps *maps, const struct proc_mapping *mapping)
{
    if (!mapping->inode || mapping->shared || is_copied_code(mapping))
        return false;
    return mapping->executable || (mapping > maps->mappings.items && is_copied_code(mapping - 1));
}

static int fail_to_open(pid_t pid, const struct proc_mapping *mapping, int trouble,
                        struct error *error)
{
    if (trouble == -ESRCH)
        return FAIL(error, ESRCH, "process %d has ended", pid);
    return FAIL(error, trouble == -EACCES || trouble == -EPERM ? EACCES : ENOEXEC,
                "found no PHP in process %d, but cannot open its %s%s: %s; run phpperf as root",
                pid, mapping->path, mapping->deleted ? " (deleted)" : "", strerror(-trouble));
}

static int find_runtime(struct php_finder *finder, pid_t pid, const struct proc_maps *maps,
                        const struct proc_mapping **found, const struct php_runtime **runtime,
                        struct error *error)
{
    const struct proc_mapping *unread = NULL;
    int trouble = 0;
    uint64_t view = proc_view_id(pid);
    int64_t deadline = clock_now_ns() + MAX_EXAMINING_S * NS_PER_S;
    ARRAY_FOR_EACH (mapping, maps->mappings) {
        if (!may_be_runtime(maps, mapping))
            continue;
        const struct verdict *verdict = recall(finder, mapping, 0);
        if (!verdict)
            verdict = recall(finder, mapping, view);
        if (!verdict && clock_now_ns() > deadline)
            return FAIL(error, ENOEXEC,
                        "found no PHP in process %d in the %d s that its files may take", pid,
                        MAX_EXAMINING_S);
        if (!verdict) {
            verdict = judge(finder, pid, view, mapping, &trouble);
            unread = verdict ? unread : mapping;
        }
        if (verdict && verdict->refusal)
            return FAIL(error, ENOTSUP, "%s", verdict->refusal);
        if (verdict && verdict->runtime) {
            *found = mapping;
            *runtime = verdict->runtime;
            return 0;
        }
    }
    if (unread)
        return fail_to_open(pid, unread, trouble, error);
    return FAIL(error, ENOEXEC, "process %d does not run PHP; check the PID with ps", pid);
}

/* The bias comes from the data, which unlike the code is never moved. */
static bool find_bias(const struct proc_maps *maps, const struct proc_mapping *found,
                      struct php_process *process)
{
    const struct php_sites *sites = process->runtime->sites;
    ARRAY_FOR_EACH (mapping, maps->mappings) {
        uint64_t skipped = sites->data_offset - mapping->file_offset;
        if (mapping->inode != found->inode || mapping->device != found->device ||
            !mapping->writable || skipped >= mapping->end - mapping->start)
            continue;
        process->bias = mapping->start + skipped - sites->data_address;
        const struct proc_mapping *code =
            proc_maps_find(maps, process->bias + sites->interpreter_start);
        if (!code || !code->executable)
            continue;
        const uint64_t probed[] = {sites->request_start, sites->request_end};
        for (size_t i = 0; i < COUNT_OF(probed); i++) {
            code = proc_maps_find(maps, process->bias + probed[i]);
            process->text_is_remapped |= code && is_copied_code(code);
        }
        return true;
    }
    return false;
}

static int resolve_globals(struct php_finder *finder, struct php_process *process,
                           struct error *error)
{
    const struct php_sites *sites = process->runtime->sites;
    uint64_t globals[GLOBAL_COUNT];
    for (int i = 0; i < GLOBAL_COUNT; i++) {
        globals[i] = sites->globals[i];
        if (!sites->global_slots[i])
            continue;
        uint64_t address = proc_read_word(process->pid, process->bias + sites->global_slots[i]);
        if (!address)
            return -EAGAIN;
        globals[i] = address - process->bias;
    }
    return php_catalog_in_host(finder->catalog, process->runtime, globals, &process->runtime,
                               error);
}

static int locate(struct php_finder *finder, const struct proc_maps *maps,
                  const struct proc_mapping *found, struct php_process *process,
                  struct error *error)
{
    int status = find_bias(maps, found, process) ? 0 : -EAGAIN;
    if (status == 0 && !process->runtime->is_executable)
        status = resolve_globals(finder, process, error);
    if (status == 0 && !php_find_tls(process))
        status = -EAGAIN;
    if (status == -EAGAIN)
        return FAIL(error, EAGAIN, "process %d has not finished loading %s; try again",
                    process->pid, process->runtime->path);
    if (status == 0)
        php_find_opcache(maps, process);
    return status;
}

int php_find_in_process(struct php_finder *finder, pid_t pid, struct php_process *process,
                        struct error *error)
{
    *process = (struct php_process){.pid = pid};
    struct proc_maps maps;
    int status = proc_maps_read(pid, &maps);
    if (status == -ESRCH)
        return FAIL(error, ESRCH, "no process %d; check the PID with ps", pid);
    if (status == -EACCES || status == -EPERM)
        return FAIL(error, EACCES, "may not inspect process %d; run phpperf with sudo", pid);
    if (status < 0)
        return FAIL(error, -status, "cannot read /proc/%d/maps: %s", pid, strerror(-status));

    const struct proc_mapping *found = NULL;
    status = find_runtime(finder, pid, &maps, &found, &process->runtime, error);
    if (status == 0)
        status = locate(finder, &maps, found, process, error);
    proc_maps_free(&maps);
    return status;
}
