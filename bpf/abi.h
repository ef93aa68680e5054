/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the BPF programs and user space share: map values and ring records. */
#pragma once

#include <linux/types.h>

#include "bpf/layout_fields.h"

/* Raise this with the first change after a release, and only add: older pins must still work. */
#define ABI_VERSION 3

/* ---- The engine: where one PHP binary keeps things ---- */

/* An offset or opcode that this PHP does not have, or that could not be found. */
#define ABSENT 0xffffffffU

/* Offsets in bytes, then constants. An OPTIONAL one may be ABSENT, but a flag is 0 then. */
struct zend_layout {
    PHP_WALKER_FIELDS(LAYOUT_MEMBER, LAYOUT_MEMBER, LAYOUT_MEMBER, LAYOUT_MEMBER)
};

enum threading {
    THREADING_NONE,      /* a global's address is that of the struct */
    THREADING_BY_OFFSET, /* ZTS from 7.4: of a size_t, to add to the thread's tsrm_ls_cache */
    THREADING_BY_ID,     /* ZTS before 7.4: of an int, for (*(void ***)tsrm_ls_cache)[id - 1] */
};

enum server {
    SERVER_NONE,
    SERVER_FASTCGI,
    SERVER_APACHE,
    SERVER_LITESPEED,
    SERVER_BUILT_IN /* the cli, which serves only under `php -S` */
};

/* Addresses are link-time ones, and 0 if unknown. */
struct engine {
    __u64 executor_globals, compiler_globals, sapi_globals, gc_globals;
    __u64 frameless_functions;                /* zend_flf_functions */
    __u64 interpreter_start, interpreter_end; /* execute_ex() */
    __u32 gc_active;                          /* the flag's offset in gc_globals */
    __u32 threading;                          /* enum threading */
    __u32 server;                             /* enum server: what sg_server_context points to */
    __u32 sapi_started;                       /* the flag's offset in sapi_globals; 0: unknown */
    struct zend_layout layout;
};

#define MAX_TLS_STEPS 3

/* From the thread pointer p to tsrm_ls_cache: p = *(p + offsets[i]), `steps` times. */
struct tls_path {
    __s32 offsets[MAX_TLS_STEPS];
    __u32 steps;
};

/* Opcache's shared memory never changes under an address until opcache restarts. */
struct opcache {
    __u64 id; /* tells mappings apart: made from the inode */
    __u64 start, end;
    __u64 restarts;   /* the address of the three adjacent zend_ulong restart counters */
    __u64 start_time; /* the address of the time_t at which this memory was set up */
};

/* ---- Maps ---- */

#define MAX_ENGINES 256 /* `engines` is indexed from 1; 0 stands for "not PHP" */
#define ENGINE_REFUSED 0xffffffffU

enum config_flag {
    CONFIG_ACTIVE = 1 << 0,
    CONFIG_ALL = 1 << 1, /* every process is a target, not only those in `processes` */
    CONFIG_LINES = 1 << 2,
    CONFIG_NATIVE = 1 << 3,
    CONFIG_SCRIPT = 1 << 4,
    CONFIG_ENDPOINT = 1 << 5,
    CONFIG_QUERY = 1 << 6,       /* `query_keys` is set */
    CONFIG_CALLS = 1 << 7,       /* the maps of rules are set */
    CONFIG_REQUESTS = 1 << 8,    /* with CONFIG_CALLS: each request's facts and outcome are sent */
    CONFIG_VARIABLES = 1 << 9,   /* `variable_plan` is set; see variables/abi.h */
    CONFIG_CLI_VALUES = 1 << 14, /* with CONFIG_CALLS: none is read under FPM or Apache */
    CONFIG_NO_MARKERS = 1 << 15, /* with CONFIG_CALLS: the rules are there for other ends */
};

/*
 * The timers of each CPU. At a high rate two could keep expiring while the other's walk runs, and
 * the kernel would answer by holding back every timer of that CPU.
 */
#define TIMERS_AT(hz) ((hz) <= 1000 ? 2 : 1)

/* The one entry of `settings`. */
struct config {
    __u16 flags;         /* enum config_flag */
    __u16 stall_hz;      /* the timer's rate, if ticks that it skips are to count as waits */
    __u32 cache_mask;    /* half the number of entries in `name_cache`, less one */
    __u64 seed;          /* random; a new one forgets every name that was sent */
    __u32 id_shift;      /* 1 << id_shift is at least the number of entries in `walks` */
    __u32 wake_bytes;    /* the consumer is woken once the ring holds this much */
    __u32 pid_namespace; /* the inode of the namespace whose PIDs we use; 0 for the initial one */
    __u32 cgroup_hierarchy;
    __u64 cgroup_id; /* if not 0, only this cgroup and those below it are sampled */
};

#define MAX_PATH_BYTES 255
#define MAX_QUERY_KEYS 16
/* From 1, for each byte of a key. The lowest bit is then replaced. */
#define QUERY_KEY_HASH(hash, byte) ((((hash) ^ (byte)) * 0x100000001b3ULL) ^ ((hash) >> 29))
#define QUERY_KEEPS_VALUE 1

/* The one entry of `query_keys`: the parts of a query that may leave the kernel. */
struct query_keys {
    __u64 keys[MAX_QUERY_KEYS]; /* 0: unused */
};

enum process_flag {
    PROCESS_PROBED = 1 << 0, /* `opcache` and PROCESS_HAS_JIT are known */
    PROCESS_HAS_JIT = 1 << 1,
    PROCESS_SEEN_FROM_EXEC = 1 << 2,
    PROCESS_HAS_STARTED = 1 << 3, /* its RECORD_STARTED was sent */
};

/* In `processes`, by PID. A fork copies it, an exec renews it, an exit removes it. */
struct process {
    __u32 engine;
    __u32 serial;   /* differs after each fork and exec, so a reused PID is a new process */
    __u8 flags;     /* enum process_flag */
    __u8 announced; /* 1 after its first sample, 2 after the first with a frame */
    __u8 probe_asked, in_cgroup;
    __u32 unknown_ticks; /* ticks while it had no engine, or one that did not fit */
    __u64 bias;
    __u64 lineage; /* the same for all forks of one exec: their stack's address */
    struct opcache opcache;
    __u64 opcache_started; /* the value at opcache.start_time; another one means other memory */
    struct tls_path tls;
    __u64 cgroups;       /* the kernel's css_set for which in_cgroup was worked out */
    __u64 in_debt_until; /* for its long walks; see time_limit.h */
};

struct file_key {
    __u64 inode, size, changed_s;
    __u32 changed_ns, device;
};

/* In `binaries`, by file_key: what an exec of that file starts. */
struct binary {
    __u64 start_code;
    struct tls_path tls;
    __u32 engine, unused;
};

/* Waits at least this long are reported even if thinning passed them over. */
#define LONG_WAIT_NS 5000000

/* In `threads`, by thread id, in wall and offcpu mode. */
struct thread {
    __u64 waiting_since; /* 0 while it runs */
    __u32 pid;
    __u8 thinning; /* this wait was walked with a chance of 1 in 1 << thinning */
    __u8 reported; /* its stack was sent */
    __u8 runnable, unused;
};

/* The one entry of `counters`, for each CPU. */
struct counters {
    __u64 ticks;
    __u64 ring_full, unreadable, wrong_layout, refused, too_costly; /* ticks lost */
    __u64 waits_lost, waits_thinned;
    __u64 events_lost; /* records about processes and requests that the ring had no room for */
    __u64 processes_over_limit;
    __u64 run_ns;
};

/* ---- Rules: which functions get a marker, and where its text is ---- */

#define MAX_CALL_RULES 255 /* they count from 1 */
#define MAX_RULE_VALUES 8
#define MAX_PATH_STEPS 4
#define MAX_RULE_NAME_BYTES 248
#define STEP_NAME_WORDS 4

/* From a name's size, for each word of it and one more, padded with zeros. Case is ignored. */
#define NAME_HASH(hash, word) QUERY_KEY_HASH((hash)*0x9e3779b97f4a7c15ULL, (word) | ANY_CASE)
#define ANY_CASE 0x2020202020202020ULL
/* The key in `rule_numbers`. A function with no class has a `class_hash` of 0. */
#define FUNCTION_KEY(class_hash, name_hash) ((class_hash)*31 + (name_hash))
/* In its place: a command-line script itself, and the function that a coroutine starts with. */
#define KEY_OF_MAIN 2
#define KEY_OF_COROUTINE 3

enum path_start {
    PATH_ARGUMENT,      /* counted from the first, which is 0 */
    PATH_LAST_ARGUMENT, /* counted back from the last, which is 0 */
    PATH_THIS,
    PATH_NEXT_OBJECT,   /* the handle that PHP will give it */
    PATH_UNUSED_OBJECT, /* the one that it gives instead while it shuts down */
    PATH_FRAME,         /* its address, with FRAME_OF_GENERATOR */
    PATH_CALLERS,       /* a hash of their frames, which stays the same throughout the call */
    PATH_GLOBALS,       /* the array of them */
};

#define FRAME_OF_GENERATOR 1

enum step_kind {
    STEP_PROPERTY,
    STEP_KEY,
    STEP_INDEX,      /* `hash` is the index */
    STEP_PDO_DRIVER, /* from a PDO or its statement to the driver's name */
    STEP_LIBRARY,    /* from an object or resource to the C library's handle that it wraps */
    STEP_STREAM,     /* from a stream to the path that it was opened with */
};

struct path_step {
    __u32 kind, size;
    __u64 hash;                  /* Zend's, of the whole name */
    __u64 name[STEP_NAME_WORDS]; /* its start, padded with zeros */
};

struct value_path {
    __u16 start, argument; /* enum path_start */
    __u32 step_count;
    struct path_step steps[MAX_PATH_STEPS];
};

/* In `rule_paths`, by the rule's number. */
struct rule_paths {
    __u32 count, unused;
    struct value_path paths[MAX_RULE_VALUES];
};

/* In `value_layouts`, by engine. What is ABSENT leads to memory that cannot be read. */
struct value_layout {
    __u64 core_globals; /* as the addresses in struct engine */
    PHP_VALUE_FIELDS(LAYOUT_MEMBER)
};

/* The one entry of `probing`. */
struct probing {
    __u32 first_slot, slot_count; /* those of `walks` that probes may claim */
    __u32 held_pid;               /* our own child, which stops before its script; or 0 */
    __u16 may_signal_all;
    __u16 has_launched; /* so every target is our child, or one of its own */
};

#define HUGE_PAGES_SETTING "opcache.huge_code_pages"

/* What one thread may call of one probed function: so many a second, and a second's more at once.
 */
#define MAX_CALLS_PER_S 5000
#define MAX_OPTIONS_PER_S 25000
#define MAX_HEAP_LOOKS_PER_S 50000 /* those of a heap that is at its peak do not count */

/* ---- Ring records ---- */

/* Each record starts with one of these, as a __u16. */
enum record_type {
    RECORD_SAMPLE = 1,
    RECORD_STRING,
    RECORD_FUNCTION,
    RECORD_NATIVE,
    RECORD_WAKE,
    RECORD_REQUEST_START,
    RECORD_REQUEST_END,
    RECORD_THREAD_EXIT,
    RECORD_PROCESS, /* ahead of a process's first sample */
    RECORD_EXAMINE, /* is this process PHP? */
    RECORD_PROBE,   /* what we know of it is not enough: examine it, and its parent, again */
    RECORD_EXIT,    /* an exit, or an exec, of a process with an engine */
    RECORD_STARTED, /* with CONFIG_CALLS: its first request starts, so its extensions are loaded */
    RECORD_HELD,    /* the same, and it has been sent SIGSTOP */
    RECORD_VALUES,
    RECORD_CURL_OPTION,
    RECORD_TOO_FREQUENT,
    RECORD_HUGE_PAGES,
    RECORD_OUTCOME,
    RECORD_FORK, /* with CONFIG_REQUESTS: the birth of a process with an engine */
    RECORD_HEAP,
    RECORD_VARIABLES,
};

#define MAX_FRAMES 4096
#define MAX_STRING 4096

/* Strings and functions share one space of ids. These stand for a frame with no known name. */
enum reserved_id {
    ID_NONE,
    ID_UNREADABLE,
    ID_INVALID,
    FIRST_ID
};

/* Only `size` bytes of `text` are sent. */
struct string_record {
    __u16 type;
    __u16 size;
    __u32 id;
    char text[MAX_STRING + 8];
};

/* Every field but the lines is a string's id, or ID_NONE. */
struct function_record {
    __u16 type;
    __u16 internal;
    __u32 id;
    __u32 name, file, line;
    __u32 class_name;
    __u32 class_file, class_line; /* of an anonymous class */
};

struct frame {
    __u32 function, line;
};

/* With CONFIG_CALLS the bits of a line from here up number the sample's calls, from 1; 0: none. */
#define CALL_SHIFT_IN_LINE 24
#define LINE_MASK ((1U << CALL_SHIFT_IN_LINE) - 1)
#define MAX_MARKED_CALLS 255
#define MAX_CALLS_WITH_VALUES 32

enum sample_flag {
    SAMPLE_WAIT = 1 << 0, /* the thread is leaving the CPU, or was stalled on it */
    SAMPLE_RUNNABLE = 1 << 1,
    SAMPLE_GC = 1 << 2,
    SAMPLE_COMPILING = 1 << 3,
    SAMPLE_FRAMELESS = 1 << 4, /* the leaf is inferred from its caller's opline */
    SAMPLE_JIT = 1 << 5,       /* the thread is in code from the JIT, which keeps no opline */
    SAMPLE_MAYBE_JIT = 1 << 6, /* SAMPLE_STALE, if the JIT turns out to have made any code */
    SAMPLE_NATIVE = 1 << 7,    /* a native_record of the same `cpu` came before */
    SAMPLE_STALE = 1 << 8,     /* it is in a C function that code from the JIT may have called */
    SAMPLE_BEFORE_SCRIPT = 1 << 9, /* it has no frame, but is in a request */
    SAMPLE_AFTER_SCRIPT = 1 << 10,
    SAMPLE_VALUES = 1 << 11, /* a values_record of the same `cpu` came before */
    SAMPLE_CALL = 1 << 12,   /* no tick: a probe saw the leaf function start */
    SAMPLE_FACTS =
        1 << 13, /* no tick: it tells a request's endpoint, and its values may tell more */
    SAMPLE_REQUEST_START = 1 << 14, /* with SAMPLE_FACTS, in place of RECORD_REQUEST_START */
};

/* Beside SAMPLE_JIT, these say that the leaf's line is that at which a trace of the JIT starts. */
#define SAMPLE_TRACE_START SAMPLE_STALE    /* the running trace */
#define SAMPLE_SIDE_TRACE SAMPLE_MAYBE_JIT /* the trace from which the running one branched off */

/* Why the walk ended. */
enum sample_root {
    ROOT_REACHED,
    ROOT_TOO_DEEP,
    ROOT_UNREADABLE,
    ROOT_INVALID,
    ROOT_SWITCHING
};

struct sample_header {
    __u16 type;
    __u16 flags; /* enum sample_flag */
    __u16 frame_count;
    __u8 root; /* enum sample_root */
    __u8 thinning;
    __u32 pid, tid, serial, period_ns;
    __u64 time;
    __u64 request_time;  /* the bits of SG(global_request_time), a double; 0 until PHP needs it */
    __u64 fault_address; /* the first address that could not be read */
    /* Strings. With no method, `path` is a whole request line. A '?' precedes each query key. */
    __u32 script, method, path;
    __u32 cpu;
};

/* Leaf first. Only `frame_count` frames are sent. */
struct sample_record {
    struct sample_header header;
    struct frame frames[MAX_FRAMES];
};

/* RECORD_WAKE, RECORD_REQUEST_START, RECORD_REQUEST_END, RECORD_THREAD_EXIT, RECORD_FORK */
struct thread_record {
    __u16 type, unused;
    __u32 pid, tid, serial;
    __u64 time;
    /* RECORD_WAKE: 0 if the wait began before we watched. RECORD_FORK: when the parent's request
     * began, if a probe saw one begin. */
    __u64 waiting_since;
};

/* RECORD_PROCESS, RECORD_EXAMINE, RECORD_PROBE, RECORD_EXIT, RECORD_STARTED, RECORD_HELD */
struct process_record {
    __u16 type;
    __u16 from_exec; /* `file` is set */
    __u32 pid, tid, parent, serial, engine;
    __u64 bias, lineage;
    struct file_key file;
    char title[96]; /* the start of its command line, which names an FPM worker's pool */
};

#define NATIVE_REGISTERS 33
#define MAX_KERNEL_FRAMES 64
#define MAX_NATIVE_STACK 16384

/* With --native, this goes ahead of its sample. Only `stack_size` bytes of `stack` are sent. */
struct native_record {
    __u16 type, cpu;
    __u16 kernel_frames, stack_size;
    /*
     * User registers as the kernel's pt_regs has them on x86-64 (21, r15 first), or user_pt_regs
     * on arm64 (x0 to x30, sp, pc). All zero if they could not be had.
     */
    __u64 registers[NATIVE_REGISTERS];
    __u64 kernel[MAX_KERNEL_FRAMES]; /* leaf first */
    __u64 stack_address;             /* where `stack` was copied from: at or just below sp */
    __u8 stack[MAX_NATIVE_STACK];
};

#define MAX_VALUE_TEXT 8192
#define MAX_VALUES_BYTES 16384

enum value_form {
    VALUE_IS_UNKNOWN, /* it cannot be read, or the path does not fit */
    VALUE_IS_EMPTY,   /* null, a boolean, an array, or an argument or key that is not there */
    VALUE_IS_TEXT,
    VALUE_IS_NUMBER,
    VALUE_IS_OBJECT, /* `number` is its handle, and the text its class */
    VALUE_IS_RESOURCE,
    VALUE_IS_FLOAT, /* `number` has its bits */
};

/* What a value is that belongs to no call. */
enum fact {
    FACT_TRACE_PARENT = 1,
    FACT_REQUEST_ID,
    FACT_FAILURE, /* enum failure */
    FACT_CLASS,
    FACT_FILE,
    FACT_LINE,
};

enum failure {
    FAILED_BY_EXCEPTION,
    FAILED_BY_MEMORY,
    FAILED_BY_TIME,
    FAILED_OTHERWISE,
    FAILS_SOON, /* the allocator has met an error, which PHP will raise somewhere else */
};

/* Its text follows it, padded to whole words. */
struct value {
    __u8 call, type;   /* enum value_form */
    __u8 is_cut, fact; /* enum fact */
    __u32 size;
    __u64 number;
};

/* The values of a sample's calls, leaf first, and for each in the order of its rule's paths. */
struct values_record {
    __u16 type, cpu;
    __u32 size;                       /* of `values`; no more is sent */
    __u64 losses;                     /* the entry of `call_losses` at that time */
    __u8 rules[MAX_MARKED_CALLS + 1]; /* by call */
    __u64 values[(MAX_VALUES_BYTES + 2 * sizeof(struct value) + MAX_VALUE_TEXT) / 8];
};

/* libcurl's numbers of the options that tell a handle's method and URL. */
enum curl_option {
    CURL_NO_BODY = 44,
    CURL_UPLOAD = 46,
    CURL_POST = 47,
    CURL_PUT = 54,
    CURL_GET = 80,
    CURL_URL = 10002,
    CURL_ERROR_BUFFER = 10010, /* PHP sets it in each handle that is new, reset or copied */
    CURL_POST_FIELDS = 10015,
    CURL_FORM = 10024,
    CURL_METHOD = 10036,
    CURL_COPIED_POST_FIELDS = 10165,
    CURL_MIME = 10269,
    CURL_WRITER = 20011, /* and this one next, unless it is a copy */
};

/* Only `size` bytes of `text` are sent. */
struct curl_record {
    __u16 type;
    __u8 value_type,
        is_cut; /* of a URL or a method; otherwise whether it is 0 is all that is told */
    __u32 pid, serial, option;
    __u64 handle, losses;
    __u32 size, unused;
    char text[MAX_VALUE_TEXT];
};

/* A thread hits the probe at `address` too often. */
struct probe_record {
    __u16 type, is_held;
    __u32 pid;
    __u64 address;
};

/* With CONFIG_REQUESTS, in place of RECORD_REQUEST_END. */
struct outcome_record {
    __u16 type;
    __u8 is_exit; /* its thread has ended, and `status` is as wait() gives it */
    __u8 has_lost_calls;
    __u32 pid, tid, status;
    __u64 time, peak_bytes;
    /* These are 0 if it began before we watched. */
    __u64 started, answered;
    __u64 off_cpu_ns, runnable_ns;
    __u32 dropped, unused; /* of its samples */
};

/* Thinning walks one stack for so many bytes of new pages, and that of each block this large. */
#define GROWTH_STRIDE (256 << 10)
#define MAX_HEAP_STEPS 16

/* A heap as it needs pages, or as its request ends. */
struct heap_step {
    __u64 size, peak;
    __u32 pages;  /* 0 at the end */
    __u32 caller; /* the low half of the return address, if they are few enough to be for slots */
};

/* Only `count` steps are sent. A sample of the same `time` is the stack of the last. */
struct heap_record {
    __u16 type, count;
    __u32 pid, tid;
    __u32 stands_for; /* so many pages; 0 if the last step's stack was not walked */
    __u64 time, heap;
    struct heap_step steps[MAX_HEAP_STEPS];
};
