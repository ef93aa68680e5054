#include "sampler/objects.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "bpf/abi.h"
#include "phpperf.skel.h"
#include "sampler/kernel_types.h"
#include "sampler/triggers.h"
#include "sampler/uprobes.h"
#include "variables.skel.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"
#define VERIFIER_LOG_COUNTS 4 /* BPF_LOG_STATS */
#define RELOAD_FIX "; remove the pins and load the phpperf.bpf.o that came with this phpperf"

static const char *const map_names[MAP_COUNT] = {
    "abi_version",    "settings",      "engines",       "processes",
    "binaries",       "threads",       "name_cache",    "counters",
    "walks",          "native_stacks", "ring",          "query_keys",
    "rule_numbers",   "rule_paths",    "value_layouts", "probing",
    "call_losses",    "probe_rates",   "call_values",   "open_requests",
    "admissions",     "heap_watches",  "variable_plan", "variable_layouts",
    "variable_reads",
};

static const char *const program_names[PROGRAM_COUNT] = {
    "on_fork",          "on_exec",        "on_exit",       "on_tick",        "on_switch",
    "on_request_start", "on_request_end", "on_call",       "on_curl_option", "on_uncaught",
    "on_bailout",       "on_answer",      "on_switch_set", "on_growth",      "on_heap_end",
};

static __attribute__((format(printf, 2, 0))) int print_libbpf(enum libbpf_print_level level,
                                                              const char *format, va_list arguments)
{
    (void)level;
    return vfprintf(stderr, format, arguments);
}

static void close_all(const int *fds, int count)
{
    for (int i = 0; i < count; i++)
        if (fds[i] >= 0)
            close(fds[i]);
}

static void start(struct objects *objects)
{
    libbpf_set_print(getenv("PHPPERF_DEBUG_BPF") ? print_libbpf : NULL);
    memset(objects, -1, sizeof(*objects));
    objects->abi_version = ABI_VERSION;
    objects->has_probe_links = false;
}

static int explain_load_failure(int code, struct error *error)
{
    if (triggers_is_filtered(SYS_bpf))
        return FAIL(error, code,
                    "a seccomp profile forbids bpf, or CAP_BPF is missing; " SECCOMP_FIX);
    if (code == EPERM) {
        /* Loading BTF needs CAP_BPF, but no locked memory, of which none may be left. */
        bool has_rights = bpf_btf_load("", 0, NULL) != -EPERM;
        bool accounted_by_limit = libbpf_probe_bpf_map_type(BPF_MAP_TYPE_TASK_STORAGE, NULL) <= 0;
        if (has_rights && accounted_by_limit)
            return FAIL(error, code,
                        "cannot load the BPF programs: before Linux 5.11 they need locked memory, "
                        "and the limit cannot be raised; start phpperf after 'ulimit -l 65536', "
                        "with LimitMEMLOCK=64M, or with CAP_SYS_RESOURCE");
        return FAIL(error, code, "not permitted to load BPF programs; " PRIVILEGES_FIX);
    }
    return FAIL(error, code,
                "cannot load the BPF programs: %s; phpperf needs Linux 5.10 or later. 'phpperf "
                "doctor' checks this host, and PHPPERF_DEBUG_BPF=1 shows the kernel's reasons",
                strerror(code));
}

/* Both objects fit the one skeleton. */
static struct phpperf_bpf *open_object(bool with_variables,
                                       const struct bpf_object_open_opts *options)
{
    if (!with_variables)
        return phpperf_bpf__open_opts(options);
    struct phpperf_bpf *opened = xcalloc(1, sizeof(*opened));
    int result = phpperf_bpf__create_skeleton(opened);
    if (result == 0) {
        opened->skeleton->data = variables_bpf__elf_bytes(&opened->skeleton->data_sz);
        result = bpf_object__open_skeleton(opened->skeleton, options);
    }
    if (result == 0)
        return opened;
    phpperf_bpf__destroy(opened);
    errno = -result;
    return NULL;
}

/* `*types` must stay open until the load. Without it, libbpf reads the kernel's BTF itself. */
static struct phpperf_bpf *open_skeleton(bool with_variables, int *types)
{
    struct phpperf_bpf *plain = open_object(with_variables, NULL);
    *types = plain ? kernel_types_extract(KERNEL_BTF, bpf_object__btf(plain->obj)) : -1;
    if (*types < 0)
        return plain;
    phpperf_bpf__destroy(plain);
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", *types);
    LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = path);
    return open_object(with_variables, &options);
}

static void adapt_probes(struct objects *objects, struct phpperf_bpf *skeleton,
                         struct bpf_program *const *programs)
{
    objects->has_probe_links = uprobes_have_links();
    for (int i = PROGRAM_REQUEST_START; i < PROGRAM_COUNT && objects->has_probe_links; i++)
        bpf_program__set_expected_attach_type(programs[i], (enum bpf_attach_type)PROBE_LINK_TYPE);
    skeleton->rodata->may_sleep = uprobes_may_sleep();
    if (skeleton->rodata->may_sleep) {
        bpf_program__set_flags(programs[PROGRAM_CALL], BPF_F_SLEEPABLE);
        bpf_program__set_flags(programs[PROGRAM_BAILOUT], BPF_F_SLEEPABLE);
    }
}

static bool is_used(const struct objects_plan *plan, enum map_id map)
{
    if ((plan->flags & CONFIG_VARIABLES) &&
        (map == MAP_VALUE_LAYOUTS || map == MAP_VARIABLE_PLAN || map == MAP_VARIABLE_LAYOUTS))
        return true;
    return map < MAP_RULE_NUMBERS || map == MAP_ADMISSIONS || (plan->flags & CONFIG_CALLS) ||
           (map == MAP_PROBING && !plan->unwanted[PROGRAM_REQUEST_START]);
}

int objects_load(struct objects *objects, const struct objects_plan *plan, struct error *error)
{
    start(objects);
    if (access(KERNEL_BTF, R_OK) != 0)
        return FAIL(error, errno,
                    "this kernel's BTF is missing (" KERNEL_BTF "); mount sysfs, or boot a kernel "
                    "with CONFIG_DEBUG_INFO_BTF, as all current distributions have");
    int types;
    struct phpperf_bpf *skeleton = open_skeleton(plan->flags & CONFIG_VARIABLES, &types);
    if (!skeleton)
        return explain_load_failure(errno, error);

    const char *debug = getenv("PHPPERF_DEBUG_BPF");
    struct bpf_map *maps[MAP_COUNT];
    struct bpf_program *programs[PROGRAM_COUNT];
    for (int i = 0; i < MAP_COUNT; i++) {
        maps[i] = bpf_object__find_map_by_name(skeleton->obj, map_names[i]);
        if (plan->entries[i])
            bpf_map__set_max_entries(maps[i], plan->entries[i]);
    }
    for (int i = 0; i < PROGRAM_COUNT; i++) {
        programs[i] = bpf_object__find_program_by_name(skeleton->obj, program_names[i]);
        bpf_program__set_autoload(programs[i], !plan->unwanted[i]);
        if (debug && !strcmp(debug, "counts"))
            bpf_program__set_log_level(programs[i], VERIFIER_LOG_COUNTS);
    }
    skeleton->rodata->possible_flags = plan->flags;
    skeleton->rodata->may_stall = !plan->unwanted[PROGRAM_SWITCH];
    if (!plan->unwanted[PROGRAM_REQUEST_START])
        adapt_probes(objects, skeleton, programs);
    int result = phpperf_bpf__load(skeleton);
    if (result == 0) {
        for (int i = 0; i < MAP_COUNT; i++) {
            if (is_used(plan, i))
                objects->maps[i] = fcntl(bpf_map__fd(maps[i]), F_DUPFD_CLOEXEC, 3);
            objects->entries[i] = bpf_map__max_entries(maps[i]);
        }
        for (int i = 0; i < PROGRAM_COUNT; i++)
            if (!plan->unwanted[i])
                objects->programs[i] = fcntl(bpf_program__fd(programs[i]), F_DUPFD_CLOEXEC, 3);
    }
    /* libbpf's copies of the object and of the kernel's BTF are most of our memory. */
    phpperf_bpf__destroy(skeleton);
    close_all(&types, 1);
    return result == 0 ? 0 : explain_load_failure(-result, error);
}

static int open_pin(const char *folder, const char *subfolder, const char *name,
                    struct error *error)
{
    char *beside = xasprintf("%s/%s", folder, name);
    char *below = xasprintf("%s/%s/%s", folder, subfolder, name);
    int fd = bpf_obj_get(access(below, F_OK) == 0 ? below : beside);
    free(beside);
    free(below);
    if (fd == -EPERM || fd == -EACCES)
        return FAIL(error, -fd, "not permitted to open the pins in '%s'; " PRIVILEGES_FIX, folder);
    if (fd < 0)
        return FAIL(error, -fd,
                    "'%s' has no pin '%s'; load phpperf.bpf.o with 'bpftool prog loadall "
                    "phpperf.bpf.o %s pinmaps %s/maps'",
                    folder, name, folder, folder);
    return fd;
}

static int open_pinned_map(struct objects *objects, const struct bpf_object *ours,
                           const char *folder, enum map_id map, struct error *error)
{
    objects->maps[map] = open_pin(folder, "maps", map_names[map], error);
    if (objects->maps[map] < 0)
        return objects->maps[map];
    struct bpf_map_info info = {0};
    uint32_t size = sizeof(info);
    if (bpf_obj_get_info_by_fd(objects->maps[map], &info, &size) != 0)
        return FAIL(error, errno, "the pin '%s' in '%s' is not a map", map_names[map], folder);
    objects->entries[map] = info.max_entries;
    if (map == MAP_ABI_VERSION)
        objects->abi_version = info.max_entries;
    if (objects->abi_version > ABI_VERSION)
        return FAIL(error, EPROTO, "'%s' has ABI version %u, and we read up to %d" RELOAD_FIX,
                    folder, objects->abi_version, ABI_VERSION);
    const struct bpf_map *our = bpf_object__find_map_by_name(ours, map_names[map]);
    /* Only BPF reads the values of these. */
    bool is_private = map == MAP_WALKS || map == MAP_NAME_CACHE || map == MAP_VARIABLE_READS;
    if (info.type != bpf_map__type(our) || info.key_size != bpf_map__key_size(our) ||
        (!is_private && info.value_size != bpf_map__value_size(our)))
        return FAIL(error, EPROTO, "the map '%s' in '%s' is of another ABI" RELOAD_FIX,
                    map_names[map], folder);
    return 0;
}

int objects_open_pinned(struct objects *objects, const char *folder, struct error *error)
{
    start(objects);
    struct phpperf_bpf *ours = phpperf_bpf__open();
    if (!ours)
        return explain_load_failure(errno, error);
    int result = 0;
    for (int i = 0; i < MAP_COUNT && result >= 0; i++) {
        result = open_pinned_map(objects, ours->obj, folder, i, error);
        if (result == -ENOENT && i > LAST_REQUIRED_MAP && objects->abi_version < ABI_VERSION)
            result = 0;
    }
    phpperf_bpf__destroy(ours);
    for (int i = 0; i < PROGRAM_COUNT && result >= 0; i++) {
        result = objects->programs[i] = open_pin(folder, "progs", program_names[i], error);
        if (result == -ENOENT && i > LAST_REQUIRED_PROGRAM && objects->abi_version < ABI_VERSION)
            result = 0;
    }
    if (result < 0)
        return result;
    objects->lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (flock(objects->lock, LOCK_EX | LOCK_NB) != 0)
        return FAIL(error, errno,
                    "another phpperf is using the pins in '%s'; wait for it, or load a second copy",
                    folder);
    return 0;
}

void objects_close(struct objects *objects)
{
    close_all(objects->programs, PROGRAM_COUNT);
    close_all(objects->maps, MAP_COUNT);
    close_all(&objects->lock, 1);
    memset(objects, -1, sizeof(*objects));
}
