/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The walker turns a PHP thread's memory into a sample. It compiles for BPF and for the host, and
 * reaches the outside only through a port (see port.h).
 *
 * Its functions are global and take only integers, so the verifier checks each once, however often
 * it is called. That allows deep stacks on kernels with no bpf_loop(). All state is in struct walk.
 * Calls nest six deep and use 400 of BPF's 512 bytes of stack, so call it from the entry point.
 */
#pragma once

#include "bpf/abi.h"
#include "bpf/registers.h"

#define INLINE static inline __attribute__((always_inline))
#define GLOBAL __attribute__((noinline))
/* BPF has no prefetch. But loads that follow each other closely wait for memory together. */
#define LOAD(place) ((void)*(const volatile __u8 *)&(place))

/* Each struct of Zend's that is copied whole fits in this; a field's offset is masked to it. */
#define STRUCT_BYTES 256
#define PAGE_BYTES 4096ULL
#define MAIN_WINDOW 16384
#define SIDE_WINDOW 4096
#define GLOBALS_BYTES 512
#define OPCACHE_GLOBALS_WORDS 24
#define RECENT_SITES 2048
#define RECENT_PROCESSES 64
#ifdef __bpf__
#define ADDRESSED_FRAMES 512
#else
#define ADDRESSED_FRAMES MAX_FRAMES
#endif

/* The bytes that one walk may copy, which bounds its time whatever the target's memory holds. */
#define MAX_WALK_BYTES (2 << 20)

enum walk_result {
    WALK_DONE,
    WALK_NO_PHP, /* a thread that runs no PHP */
    WALK_IDLE,   /* one that waits between requests */
    WALK_UNREADABLE,
    WALK_WRONG_LAYOUT,
    WALK_RING_FULL,
};

struct cache_entry {
    __u64 check; /* key ^ value, so that an entry torn between CPUs matches no key */
    __u64 value;
};

struct cache_bucket {
    struct cache_entry entries[2];
};

struct window {
    __u64 start, size;
};

struct site {
    __u64 func, opline;
    __u64 generator; /* 0 for an ordinary frame */
    __u32 call_info;
};

/* A chain of generators that delegate with `yield from`, while it is being followed. */
struct delegation {
    __u64 generator; /* the next one, going inwards */
    __u64 innermost; /* the frame that is running, which is already in the sample */
    __u64 resumer;
    __u32 first, last; /* the frames that are still in the wrong order */
};

struct uri_filter {
    __u64 hash; /* of the key so far */
    __u32 read, written, kept;
    enum {
        URI_PATH,
        URI_KEY,
        URI_VALUE,
        URI_SKIPPED
    } part;
};

/* For the JIT's trace that the leaf runs in: see traces.c. */
struct trace_search {
    __u64 leaf_opcodes, leaf_size;
    __u64 opcache_globals[OPCACHE_GLOBALS_WORDS]; /* from its restart counters */
    __u64 table, exit;
    __u32 entry_size, opline_at, low, high;
    __u32 exit_size, exits_left, line;
};

/* A zval's two halves. */
struct zval_copy {
    __u64 value;
    __u32 type;
};

/* See recent_processes.h. */
struct recent_process {
    __u64 pid, era;
    struct process process;
};

/* What most walks touch comes first, up to the sample's first frames: see timer.bpf.c. */
struct walk {
    /* The caller sets these, and the sample's header. */
    struct config config;
    struct process process;
    __u64 thread_pointer;
    __u64
        registers[SAVED_REGISTERS]; /* zero if unknown; a plain tick sets only the walker's four */
    __u64 engine_key;               /* says which engine was last copied here */
    struct engine engine;

    /* These are the caller's own. */
    __u64 ticks_mark; /* see time_limit.h */
    __u64 last_fault_time;
    __u32 unqueried_bytes, sent_bytes;

    __u32 slot, ids_made; /* see slots.h */
    __u32 result;         /* enum walk_result */
    __s32 bytes_left;
    __u8 at_leaf, in_interpreter, runs_cached_code, may_be_compiling, in_gc, in_compiler;
    __u8 is_leaf_plain; /* so that the name cache can tell all about it */
    __u8 has_included;  /* some file, in this request or the last */
    __u8 was_long;      /* in steps or in bytes, so that it is worth timing */
    __u8 call_count;    /* of frames that have a rule */
    __u8 is_cold;       /* PHP has had time to push our data out of the CPU's caches */
    __u16 phase;        /* from walk_phase() */
    __u64 last_time;
    __u64 thread_globals; /* tsrm_ls_cache */
    __u64 vm_stack, vm_stack_end;
    __u64 frame, inner_frame;
    struct site site;
    struct delegation delegation;
    struct window main, side;
    /* What the name cache's keys are made with; see cache.h. */
    __u64 request_prefix, opcache_prefix, content_prefix;
    __u64 opline_mask;              /* 0 if no opline can give a line or a frameless call */
    __u64 opcache_prefix_holds_for; /* a request_prefix */

    __u64 func[STRUCT_BYTES / 8];
    __u64 scratch[GLOBALS_BYTES / 8];
    struct function_record function;
    struct sample_record sample;

    struct cache_entry recent_sites[RECENT_SITES];
    __u64 stack_copy[(MAIN_WINDOW + SIDE_WINDOW + 2 * STRUCT_BYTES) / 8];
    struct recent_process recent_processes[RECENT_PROCESSES]; /* the timer's own */
    struct query_keys query_keys;                             /* the caller sets these too */
    struct uri_filter uri;
    __u64 cursor;                     /* of a search in servers.c */
    __u64 jit_end, jit_end_holds_for; /* an opcache_prefix */
    __u64 call_frames[MAX_CALLS_WITH_VALUES];
    __u8 call_rules[MAX_MARKED_CALLS + 1];
    struct zval_copy zval; /* where a rule's path has got to */
    struct path_step step;
    struct trace_search traces;
    __u64 string_header[8]; /* a zend_string's, as it is read just ahead of string.text */
    union {
        struct string_record string;
        __u64 string_words[sizeof(struct string_record) / 8];
    };
    __u64 addresses[ADDRESSED_FRAMES]; /* of the innermost frames, for reading their variables */
};

#ifdef __bpf__
typedef __u32 walk_handle;
#define NO_UNROLL _Pragma("nounroll")
#else
typedef struct walk *walk_handle;
#define NO_UNROLL
#endif

/* Fills in the sample's frames, flags and root. Returns an enum walk_result. */
int walk_stack(walk_handle handle);
/* After walk_stack(): fills in the script and the endpoint, as far as the config asks. */
int walk_request(walk_handle handle);

/* After walk_stack(), with CONFIG_CALLS: fills in the port's values_record. */
int walk_values(walk_handle handle);

/* After walk_stack(), for SAMPLE_JIT with CONFIG_LINES: gives the leaf its trace's line. */
int walk_trace(walk_handle handle);

/* The rest is for the walker's own files. Those that walk return non-zero to end the walk. */
int walk_steps(walk_handle handle);
int walk_step(walk_handle handle);
int walk_empty_frame(walk_handle handle, __u64 object, __u64 caller);
int walk_check_generator(walk_handle handle, __u64 generator);
int walk_delegation(walk_handle handle);
/* The frame in walk.site. */
int walk_name_frame(walk_handle handle);
/* The function that was last read into walk.func. */
__u64 walk_function_id(walk_handle handle);
__u64 walk_string_id(walk_handle handle, __u64 address);
/* The first `size` bytes of walk.string. */
__u64 walk_text_id(walk_handle handle, __u32 size);
__u64 walk_tls_path(walk_handle handle);
__u64 walk_thread_global(walk_handle handle, __u64 address);
__u64 walk_c_string_id(walk_handle handle, __u64 address);
__u64 walk_uri_id(walk_handle handle, __u64 address);
int walk_uri_batch(walk_handle handle);
int walk_uri_byte(walk_handle handle);
__u64 walk_fastcgi_uri(walk_handle handle, __u64 request);
__u64 walk_cgi_uri(walk_handle handle);
__u64 walk_litespeed_uri(walk_handle handle, __u64 script_name);
__u64 walk_search(walk_handle handle, __u32 search, __u64 argument);
__u64 walk_search_step(walk_handle handle, __u32 search, __u64 argument);
int walk_phase(walk_handle handle);
int walk_note_jit(walk_handle handle);
int walk_find_trace(walk_handle handle);
int walk_find_traces(walk_handle handle);
int walk_try_traces(walk_handle handle, __u64 table);
int walk_halve_traces(walk_handle handle);
__u64 walk_side_trace_line(walk_handle handle, __u32 parent);
int walk_next_exit(walk_handle handle);
__u64 walk_leaf_line(walk_handle handle, __u64 opline);
/* The number of a function's rule, plus one; 0 if its name cannot be read. */
int walk_find_rule(walk_handle handle, __u64 name, __u64 class);
