/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the BPF programs and user space share: map values and ring records. */
#pragma once

#include <linux/types.h>

/* Raise this with any change below: pinned objects of another version are refused. */
#define ABI_VERSION 1

/* ---- The engine: where one PHP binary keeps things ---- */

/* An offset or opcode that this PHP does not have, or that could not be found. */
#define ABSENT 0xffffffffU

/* Offsets in bytes, then constants. A flag that this PHP lacks is 0. */
struct zend_layout {
    /* zend_executor_globals */
    __u32 eg_current_execute_data, eg_vm_stack, eg_vm_stack_end;
    __u32 eg_symtable_cache, eg_symtable_cache_limit; /* the second points just past the first */
    /* zend_compiler_globals */
    __u32 cg_in_compilation;
    /* zend_execute_data; call_info is This.u1.type_info */
    __u32 frame_opline, frame_func, frame_this, frame_call_info, frame_prev, frame_return_value;
    __u32 frame_size;
    /* zend_function.common, then zend_function.op_array */
    __u32 func_type, func_flags, func_name, func_scope;
    __u32 func_opcodes, func_last, func_filename, func_line_start, func_refcount;
    /* zend_op */
    __u32 op_lineno, op_opcode, op_extended_value, op_size;
    /* zend_class_entry; filename and line_start are in info.user */
    __u32 class_name, class_flags, class_filename, class_line_start;
    /* zend_string; type_info is gc.u.type_info */
    __u32 string_type_info, string_len, string_val;
    /* zend_generator; parent is node.parent */
    __u32 generator_execute_data, generator_execute_fake, generator_parent, generator_flags;
    /* sapi_globals_struct; the last three are in request_info */
    __u32 sg_server_context, sg_global_request_time;
    __u32 sg_request_method, sg_request_uri, sg_path_translated;
    /* main/fastcgi.c: fcgi_request.env.hash_table, and fcgi_hash_bucket. May be ABSENT. */
    __u32 fcgi_hash_table, fcgi_bucket_next, fcgi_bucket_var, fcgi_bucket_var_len, fcgi_bucket_val;
    __u32 fcgi_request_uri_slot; /* FCGI_HASH_FUNC("REQUEST_URI") & FCGI_HASH_TABLE_MASK */
    /* mod_php: php_struct.r, and Apache's request_rec.the_request. May be ABSENT. */
    __u32 apache_context_request, apache_request_line;

    /* Zend/zend_compile.h */
    __u32 type_internal, type_user, type_eval;
    __u32 acc_closure, acc_fake_closure, acc_trampoline, acc_anon_class;
    /* ZEND_CALL_*, shifted to where they lie in This.u1.type_info */
    __u32 call_code, call_closure, call_generator;
    /* Zend/zend_generators.h */
    __u32 generator_forced_close;
    /* Zend/zend_types.h: a live string has (type_info & string_type_mask) == string_type */
    __u32 string_type_mask, string_type;
    __u32 string_interned; /* IS_STR_INTERNED, shifted to where it lies in type_info */
    /* Zend/zend_vm_opcodes.h: ZEND_INCLUDE_OR_EVAL; ZEND_FRAMELESS_ICALL_0 and _3, or ABSENT */
    __u32 opcode_include, opcode_frameless_first, opcode_frameless_last;
};

enum threading {
    THREADING_NONE,      /* a global's address is that of the struct */
    THREADING_BY_OFFSET, /* ZTS from 7.4: of a size_t, to add to the thread's tsrm_ls_cache */
    THREADING_BY_ID,     /* ZTS before 7.4: of an int, for (*(void ***)tsrm_ls_cache)[id - 1] */
};

enum server {
    SERVER_NONE,
    SERVER_FASTCGI,
    SERVER_APACHE
};

/* Addresses are link-time ones, and 0 if unknown. */
struct engine {
    __u64 executor_globals, compiler_globals, sapi_globals, gc_globals;
    __u64 frameless_functions;                /* zend_flf_functions */
    __u64 interpreter_start, interpreter_end; /* execute_ex() */
    __u32 gc_active;                          /* the flag's offset in gc_globals */
    __u32 threading;                          /* enum threading */
    __u32 server;                             /* enum server: what sg_server_context points to */
    __u32 unused;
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

/* ---- Ring records ---- */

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
