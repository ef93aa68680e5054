#include "php/catalog.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "php/selection.h"

#define MAX_RUNTIMES 512

struct entry {
    struct php_runtime runtime; /* first, so that one leads to the other */
    struct php_sites sites;
    struct php_layout layout;
    struct stat file;
    /* For a library in a host: the entry that owns the descriptor and the strings. */
    struct entry *library;
    bool is_wanted; /* during php_catalog_keep_only() */
};

struct php_catalog {
    ARRAY(struct entry *) entries;
    char *debuginfo_path, *offsets_path;
    struct php_layout offsets;
    bool debuginfod;
};

static int check_debuginfo(const char *path, struct error *error)
{
    struct binfile *file;
    int status = binfile_open_path(path, &file, error);
    if (status == 0)
        status = binfile_require_native(file, error);
    binfile_close(file);
    if (status < 0)
        error_prefix(error, "--debuginfo");
    return status;
}

int php_catalog_new(const struct php_finder_options *options, struct php_catalog **catalog,
                    struct error *error)
{
    struct php_catalog made = {.debuginfod = options->debuginfod};
    int status = options->debuginfo ? check_debuginfo(options->debuginfo, error) : 0;
    if (status == 0 && options->offsets)
        status = php_layout_read_file(options->offsets, &made.offsets, error);
    if (status < 0)
        return status;
    made.debuginfo_path = options->debuginfo ? xstrdup(options->debuginfo) : NULL;
    made.offsets_path = options->offsets ? xstrdup(options->offsets) : NULL;
    *catalog = xmemdup(&made, sizeof(made));
    return 0;
}

static void entry_free(struct entry *entry)
{
    if (!entry->library) {
        close(entry->runtime.fd);
        free(entry->runtime.path);
        free(entry->runtime.layout_source);
    }
    free(entry);
}

size_t php_catalog_count(const struct php_catalog *catalog)
{
    return catalog->entries.count;
}

void php_catalog_keep_only(struct php_catalog *catalog, const struct php_runtime *const *wanted,
                           size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct entry *entry = (struct entry *)wanted[i];
        entry->is_wanted = true;
        if (entry->library)
            entry->library->is_wanted = true;
    }
    size_t kept = 0;
    ARRAY_FOR_EACH (entry, catalog->entries) {
        if ((*entry)->is_wanted) {
            (*entry)->is_wanted = false;
            catalog->entries.items[kept++] = *entry;
        } else {
            entry_free(*entry);
        }
    }
    catalog->entries.count = kept;
}

void php_catalog_free(struct php_catalog *catalog)
{
    php_catalog_keep_only(catalog, NULL, 0);
    ARRAY_FREE(catalog->entries);
    free(catalog->debuginfo_path);
    free(catalog->offsets_path);
    free(catalog);
}

static bool is_same_file(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino &&
           one->st_size == other->st_size && one->st_mtim.tv_sec == other->st_mtim.tv_sec &&
           one->st_mtim.tv_nsec == other->st_mtim.tv_nsec;
}

bool php_catalog_is_current(const struct php_runtime *runtime)
{
    struct stat now;
    return fstat(runtime->fd, &now) == 0 &&
           is_same_file(&now, &((const struct entry *)runtime)->file);
}

static int check_room(const struct php_catalog *catalog, struct error *error)
{
    if (catalog->entries.count < MAX_RUNTIMES)
        return 0;
    return FAIL(error, ENOTSUP,
                "at most %d PHP binaries are held at a time; narrow the run with --cgroup or -p",
                MAX_RUNTIMES);
}

static const struct php_runtime *add(struct php_catalog *catalog, const struct entry *made)
{
    struct entry *entry = xmemdup(made, sizeof(*made));
    ARRAY_PUSH(catalog->entries, entry);
    entry->runtime.layout = &entry->layout;
    entry->runtime.sites = &entry->sites;
    php_sites_to_engine(&entry->sites, &entry->layout, &entry->runtime.engine);
    return &entry->runtime;
}

static char *clean_copy(const char *text)
{
    struct buffer clean = {0};
    text_append_clean(&clean, text, strlen(text));
    return clean.data ? clean.data : xstrdup("");
}

static void describe_loading(const struct binfile *file, const struct php_sites *sites,
                             struct php_runtime *runtime)
{
    runtime->is_executable = file->header.e_type == ET_EXEC || binfile_segment(file, PT_INTERP) ||
                             (binfile_dynamic_value(file, DT_FLAGS_1) & DF_1_PIE);
    runtime->start_code = UINT64_MAX;
    ARRAY_FOR_EACH (segment, file->segments)
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
            runtime->start_code = MIN(runtime->start_code, segment->p_vaddr);
    if (sites->threading != THREADING_NONE && !sites->tls.slot)
        runtime->tls = (struct tls_path){{(int32_t)sites->tls_offset}, 1};
    if (sites->request_start)
        binfile_address_to_offset(file, sites->request_start, &runtime->request_start_offset);
    if (sites->request_end)
        binfile_address_to_offset(file, sites->request_end, &runtime->request_end_offset);
}

static int examine(struct php_catalog *catalog, struct binfile *file,
                   const struct debug_search *search, struct entry *entry, struct error *error)
{
    struct php_identity identity;
    if (!php_identify(file, &identity))
        return FAIL(error, ENOEXEC, "%s does not hold PHP; give the PHP program or its libphp",
                    file->name);
    struct layout_overrides overrides = {catalog->offsets_path,
                                         catalog->offsets_path ? &catalog->offsets : NULL,
                                         catalog->debuginfo_path};
    struct php_selection selection;
    struct error why;
    if (check_room(catalog, &why) < 0 ||
        php_select_layout(file, &identity, &overrides, search, &selection, &why) < 0)
        return FAIL(error, ENOTSUP, "cannot profile %s (PHP %s%s): %s", file->name,
                    identity.version, identity.is_debug ? ", a debug build" : "", why.text);

    struct php_runtime *runtime = &entry->runtime;
    runtime->path = clean_copy(file->name);
    runtime->layout_source = clean_copy(selection.source);
    free(selection.source);
    if (!selection.uses_other_files)
        runtime->scope = 0;
    runtime->fd = file->fd;
    file->fd = -1;
    snprintf(runtime->version, sizeof(runtime->version), "%s", identity.version);
    snprintf(runtime->sapi, sizeof(runtime->sapi), "%s", identity.sapi);
    runtime->engine.server = identity.server;
    entry->sites = selection.sites;
    entry->layout = selection.layout;
    describe_loading(file, &entry->sites, runtime);
    return 0;
}

int php_catalog_examine(struct php_catalog *catalog, struct binfile *file,
                        struct debug_search search, uint64_t scope,
                        const struct php_runtime **runtime, struct error *error)
{
    struct entry made = {.runtime.scope = scope};
    fstat(file->fd, &made.file);
    ARRAY_FOR_EACH (entry, catalog->entries) {
        uint64_t its_scope = (*entry)->runtime.scope;
        if (is_same_file(&(*entry)->file, &made.file) && (!its_scope || its_scope == scope)) {
            binfile_close(file);
            *runtime = &(*entry)->runtime;
            return 0;
        }
    }
    search.debuginfod = catalog->debuginfod;
    int status = examine(catalog, file, &search, &made, error);
    binfile_close(file);
    if (status == 0)
        *runtime = add(catalog, &made);
    return status;
}

int php_catalog_in_host(struct php_catalog *catalog, const struct php_runtime *library,
                        const uint64_t globals[GLOBAL_COUNT], const struct php_runtime **runtime,
                        struct error *error)
{
    struct entry *origin = (struct entry *)library;
    ARRAY_FOR_EACH (entry, catalog->entries) {
        if ((*entry == origin || (*entry)->library == origin) &&
            memcmp((*entry)->sites.globals, globals, sizeof(origin->sites.globals)) == 0) {
            *runtime = &(*entry)->runtime;
            return 0;
        }
    }
    int status = check_room(catalog, error);
    if (status < 0)
        return status;
    struct entry made = *origin;
    made.library = origin;
    memcpy(made.sites.globals, globals, sizeof(made.sites.globals));
    *runtime = add(catalog, &made);
    return 0;
}
