/* Finds the runtime among a process's mappings. Each file is examined once. */
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "php/opcache.h"
#include "php/selection.h"
#include "php/threads.h"
#include "proc/files.h"
#include "proc/memory.h"

#define MAX_RUNTIMES 512
#define MAX_KNOWN_FILES 65536
/* The time that one process's files may cost in one call. */
#define MAX_EXAMINING_S 5

/* A file system gives a deleted file's number to the next, so the path and size count too. */
struct mapping_key {
    uint64_t device, inode, size, path_hash;
    uint64_t view; /* 0, or the proc_view_id() of the only processes that the result holds for */
};

struct known_file {
    struct mapping_key key;
    const struct php_runtime *runtime;
    char *refusal; /* with neither, it is not PHP */
    UT_hash_handle hh;
};

struct php_finder {
    struct layout_overrides overrides;
    ARRAY(struct php_runtime *) runtimes;
    struct known_file *known_files;
};

static void known_file_free(struct known_file *known)
{
    free(known->refusal);
    free(known);
}

int php_finder_new(const struct php_finder_options *options, struct php_finder **finder,
                   struct error *error)
{
    *finder = xcalloc(1, sizeof(**finder));
    int status = layout_overrides_load(&(*finder)->overrides, options, error);
    if (status < 0) {
        php_finder_free(*finder);
        *finder = NULL;
    }
    return status;
}

void php_finder_free(struct php_finder *finder)
{
    if (!finder)
        return;
    php_finder_keep_only(finder, NULL, 0);
    ARRAY_FREE(finder->runtimes);
    free(finder);
}

size_t php_finder_count(const struct php_finder *finder)
{
    return finder->runtimes.count;
}

void php_finder_keep_only(struct php_finder *finder, const struct php_runtime *const *wanted,
                          size_t count)
{
    HASH_RELEASE_ALL(finder->known_files, known_file_free);
    size_t kept = 0;
    ARRAY_FOR_EACH (runtime, finder->runtimes) {
        bool is_wanted = false;
        for (size_t i = 0; i < count; i++)
            is_wanted |= wanted[i] == *runtime || wanted[i]->library == *runtime;
        if (is_wanted)
            finder->runtimes.items[kept++] = *runtime;
        else
            php_runtime_free(*runtime);
    }
    finder->runtimes.count = kept;
}

static bool is_same_file(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino &&
           one->st_size == other->st_size && one->st_mtim.tv_sec == other->st_mtim.tv_sec &&
           one->st_mtim.tv_nsec == other->st_mtim.tv_nsec;
}

/* Takes over what `made` holds. */
static int add(struct php_finder *finder, const struct php_runtime *made,
               const struct php_runtime **runtime, struct error *error)
{
    struct php_runtime *copy = xmemdup(made, sizeof(*made));
    if (finder->runtimes.count == MAX_RUNTIMES) {
        error_set(error,
                  "cannot profile %s (PHP %s): at most %d PHP binaries are held at a time; narrow "
                  "the run with --cgroup or -p",
                  made->path, made->version, MAX_RUNTIMES);
        php_runtime_free(copy);
        return -ENOTSUP;
    }
    php_addresses_to_engine(&copy->addresses, &copy->layout, &copy->engine);
    ARRAY_PUSH(finder->runtimes, copy);
    *runtime = copy;
    return 0;
}

/* `root_id` stands for the place that the search looks in, and is 0 for our own. */
static int runtime_of(struct php_finder *finder, struct binfile *file, struct debug_search search,
                      uint64_t root_id, const struct php_runtime **runtime, struct error *error)
{
    struct php_runtime made = {.root_id = root_id};
    fstat(file->fd, &made.file);
    ARRAY_FOR_EACH (known, finder->runtimes) {
        if (is_same_file(&(*known)->file, &made.file) &&
            (!(*known)->root_id || (*known)->root_id == root_id)) {
            *runtime = *known;
            return 0;
        }
    }
    int status = php_runtime_examine(&made, file, &finder->overrides, search, error);
    return status < 0 ? status : add(finder, &made, runtime, error);
}

int php_find_in_file(struct php_finder *finder, const char *path,
                     const struct php_runtime **runtime, struct error *error)
{
    /* A debug link is relative to the file itself, and /usr/bin/php is a link to it. */
    char *real_path = realpath(path, NULL);
    struct binfile *file;
    int status = binfile_open_path(real_path ? real_path : path, &file, error);
    free(real_path);
    if (status == 0)
        status = runtime_of(finder, file, (struct debug_search){0}, 0, runtime, error);
    binfile_close(file);
    return status;
}

static struct mapping_key key_of(const struct proc_mapping *mapping, uint64_t view)
{
    return (struct mapping_key){.device = mapping->device,
                                .inode = mapping->inode,
                                .size = mapping->end - mapping->start,
                                .path_hash = XXH3_64bits(mapping->path, strlen(mapping->path)),
                                .view = view};
}

static const struct known_file *look_up(struct php_finder *finder,
                                        const struct proc_mapping *mapping, uint64_t view)
{
    struct mapping_key key = key_of(mapping, view);
    struct known_file *known;
    HASH_FIND(hh, finder->known_files, &key, sizeof(key), known);
    struct stat now; /* the file may have been overwritten in place */
    if (!known || !known->runtime ||
        (fstat(known->runtime->fd, &now) == 0 && is_same_file(&now, &known->runtime->file)))
        return known;
    HASH_DEL(finder->known_files, known);
    known_file_free(known);
    return NULL;
}

/*
 * Returns NULL, and sets `trouble`, if the file cannot be opened: another process's may be.
 * What depends on the debug files in a root holds only there, or one user could spoil all.
 */
static const struct known_file *examine_mapping(struct php_finder *finder, pid_t pid, uint64_t view,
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
    struct binfile *file = NULL;
    struct error why;
    bool is_refused =
        fd >= 0 && binfile_open(fd, proc_path_in_root(pid, mapping->path), &file, NULL) == 0 &&
        runtime_of(finder, file, search, XXH3_64bits(&key, sizeof(key)) | 1, &runtime, &why) ==
            -ENOTSUP;
    binfile_close(file);
    if (is_refused && !proc_view_id(pid)) { /* its debug files went out of reach with it */
        *trouble = -ESRCH;
        return NULL;
    }
    if (!is_refused && !(runtime && runtime->root_id))
        key.view = 0;

    struct known_file *known = xcalloc(1, sizeof(*known));
    *known = (struct known_file){
        .key = key, .runtime = runtime, .refusal = is_refused ? xstrdup(why.text) : NULL};
    if (HASH_COUNT(finder->known_files) >= MAX_KNOWN_FILES)
        HASH_RELEASE_ALL(finder->known_files, known_file_free);
    HASH_ADD(hh, finder->known_files, key, sizeof(known->key), known);
    return known;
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
    /* Likely names first: ruling out one large library can take 50 ms. */
    for (size_t i = 0, count = maps->mappings.count; i < 2 * count; i++) {
        const struct proc_mapping *mapping = &maps->mappings.items[i % count];
        bool is_likely = strstr(basename(mapping->path), "php");
        if (is_likely != (i < count) || !may_be_runtime(maps, mapping))
            continue;
        const struct known_file *known = look_up(finder, mapping, 0);
        if (!known)
            known = look_up(finder, mapping, view);
        if (!known && clock_now_ns() > deadline)
            return FAIL(error, ENOEXEC,
                        "found no PHP in process %d in the %d s that its files may take", pid,
                        MAX_EXAMINING_S);
        if (!known) {
            known = examine_mapping(finder, pid, view, mapping, &trouble);
            unread = known ? unread : mapping;
        }
        if (known && known->refusal)
            return FAIL(error, ENOTSUP, "%s", known->refusal);
        if (known && known->runtime) {
            *found = mapping;
            *runtime = known->runtime;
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
    const struct php_addresses *addresses = &process->runtime->addresses;
    ARRAY_FOR_EACH (mapping, maps->mappings) {
        uint64_t skipped = addresses->data_offset - mapping->file_offset;
        if (mapping->inode != found->inode || mapping->device != found->device ||
            !mapping->writable || skipped >= mapping->end - mapping->start)
            continue;
        process->bias = mapping->start + skipped - addresses->data_address;
        const struct proc_mapping *code =
            proc_maps_find(maps, process->bias + addresses->interpreter_start);
        if (!code || !code->executable)
            continue;
        const uint64_t probed[] = {addresses->request_start, addresses->request_end};
        for (size_t i = 0; i < COUNT_OF(probed); i++) {
            code = proc_maps_find(maps, process->bias + probed[i]);
            process->text_is_remapped |= code && is_copied_code(code);
        }
        return true;
    }
    return false;
}

/* A library in a host that holds some of its globals is a runtime of its own. */
static int resolve_globals(struct php_finder *finder, struct php_process *process,
                           struct error *error)
{
    struct php_runtime made = *process->runtime;
    struct php_addresses *addresses = &made.addresses;
    made.library = process->runtime;
    for (int i = 0; i < GLOBAL_COUNT; i++) {
        if (!addresses->global_slots[i])
            continue;
        uint64_t address = proc_read_word(process->pid, process->bias + addresses->global_slots[i]);
        if (!address)
            return -EAGAIN;
        addresses->globals[i] = address - process->bias;
    }
    ARRAY_FOR_EACH (known, finder->runtimes) {
        if ((*known == made.library || (*known)->library == made.library) &&
            memcmp((*known)->addresses.globals, addresses->globals, sizeof(addresses->globals)) ==
                0) {
            process->runtime = *known;
            return 0;
        }
    }
    return add(finder, &made, &process->runtime, error);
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
