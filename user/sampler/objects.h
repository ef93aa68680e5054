/* The BPF programs and maps as descriptors, whether we loaded them or bpftool did. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

enum map_id {
    MAP_ABI_VERSION,
    MAP_SETTINGS,
    MAP_ENGINES,
    MAP_PROCESSES,
    MAP_BINARIES,
    MAP_THREADS,
    MAP_NAME_CACHE,
    MAP_COUNTERS,
    MAP_WALKS,
    MAP_NATIVE_STACKS,
    MAP_RING,
    MAP_QUERY_KEYS,
    MAP_RULE_NUMBERS,
    MAP_RULE_PATHS,
    MAP_VALUE_LAYOUTS,
    MAP_PROBING,
    MAP_CALL_LOSSES,
    MAP_PROBE_RATES,
    MAP_CALL_VALUES,
    MAP_OPEN_REQUESTS,
    MAP_ADMISSIONS,
    MAP_HEAP_WATCHES,
    MAP_VARIABLE_PLAN,
    MAP_VARIABLE_LAYOUTS,
    MAP_VARIABLE_READS,
    MAP_COUNT
};

enum program_id {
    PROGRAM_FORK,
    PROGRAM_EXEC,
    PROGRAM_EXIT,
    PROGRAM_TICK,
    PROGRAM_SWITCH,
    PROGRAM_REQUEST_START,
    PROGRAM_REQUEST_END,
    PROGRAM_CALL,
    PROGRAM_CURL_OPTION,
    PROGRAM_UNCAUGHT,
    PROGRAM_BAILOUT,
    PROGRAM_ANSWER,
    PROGRAM_SWITCH_SET,
    PROGRAM_GROWTH,
    PROGRAM_HEAP_END,
    PROGRAM_COUNT
};

/* Those of ABI version 1. An older pinned object may lack later ones, which are then negative. */
#define LAST_REQUIRED_MAP MAP_RING
#define LAST_REQUIRED_PROGRAM PROGRAM_REQUEST_END

struct objects {
    uint32_t abi_version; /* a pinned object's may be below ours: it ignores what came later */
    int maps[MAP_COUNT];
    uint32_t entries[MAP_COUNT];
    int programs[PROGRAM_COUNT];
    bool has_probe_links; /* see uprobes.h */
    int lock;             /* on the folder of pins */
};

struct objects_plan {
    uint32_t entries[MAP_COUNT]; /* 0: as compiled */
    uint32_t flags;              /* enum config_flag */
    bool unwanted[PROGRAM_COUNT];
};

/* Call objects_close() after either, also if it fails. */
int objects_load(struct objects *objects, const struct objects_plan *plan, struct error *error);
int objects_open_pinned(struct objects *objects, const char *folder, struct error *error);
void objects_close(struct objects *objects);

/* What to do about EPERM from bpf() or perf_event_open(). */
#define PRIVILEGES_FIX                                                                             \
    "run it with sudo, or give it CAP_BPF, CAP_PERFMON, CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH"
#define SECCOMP_FIX                                                                                \
    "allow bpf and perf_event_open in it, or run unconfined, as packaging/daemonset.yaml does"
