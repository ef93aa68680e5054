/*
 * Compiled with -g against PHP's headers, this gives DWARF with the whole layout. It is never run.
 * phpperf appends a FOLDED() for each number and flag in bpf/layout_fields.h. A field set to ABSENT
 * is one that this PHP lacks; one left out is borrowed from a table.
 */
#include "main/php.h"

#include "Zend/zend_alloc_sizes.h"
#include "Zend/zend_generators.h"
#include "Zend/zend_vm_opcodes.h"
#include "main/SAPI.h"
#if PHP_VERSION_ID >= 80000
#include "Zend/zend_attributes.h"
#endif
#if PHP_VERSION_ID >= 80100
#include "Zend/zend_fibers.h"
#endif
#if __has_include("ext/pdo/php_pdo_driver.h")
#include "ext/pdo/php_pdo_driver.h"
#endif

/* A source tree also has the private structs. */
#if __has_include("main/fastcgi.c")
#include "Zend/zend_alloc.c"
#include "Zend/zend_closures.c"
#include "Zend/zend_gc.c"
#include "ext/opcache/ZendAccelerator.h"
#include "ext/opcache/zend_shared_alloc.h"
#include "ext/spl/spl_dllist.c"
#include "ext/spl/spl_fixedarray.c"
#include "ext/spl/spl_heap.c"
#include "ext/spl/spl_observer.c"
#include "main/fastcgi.c"
#if PHP_VERSION_ID >= 80000
#if PHP_VERSION_ID < 80100
#include "ext/opcache/Optimizer/zend_call_graph.h"
#else
#include "Zend/Optimizer/zend_call_graph.h"
#endif
#include "ext/opcache/jit/zend_jit.h"
#if PHP_VERSION_ID < 80400
#include "ext/opcache/jit/zend_jit_x86.h" /* zend_reg, which no field depends on */
#endif

#include "ext/opcache/jit/zend_jit_internal.h"
#endif
/*
 * Only --enable-fpm defines HAVE_TIMES, which sizes the scoreboard's slots. They moved in 7.3.32,
 * and older branches have either form, as patched.
 */
#if defined(HAVE_TIMES) && PHP_VERSION_ID >= 70332
#include "sapi/fpm/fpm/fpm_config.h"

#include "sapi/fpm/fpm/fpm_scoreboard.h"
#endif
#if __has_include("httpd.h")
#include "httpd.h"

#include "sapi/apache2handler/php_apache.h"
#endif
#endif

/* The constants of bpf/layout_fields.h. */
_Static_assert(offsetof(zend_executor_globals, included_files.nNumOfElements) -
                       offsetof(zend_executor_globals, symtable_cache_limit) ==
                   100,
               "INCLUDED_COUNT_AFTER_LIMIT");
_Static_assert(sizeof(struct _zend_vm_stack) > 16 && sizeof(struct _zend_vm_stack) <= 32,
               "VM_STACK_HEADER");
_Static_assert(offsetof(sapi_headers_struct, http_response_code) == 56, "HEADERS_BEFORE_CODE");
_Static_assert(offsetof(sapi_headers_struct, http_status_line) == 56 + 16,
               "STATUS_LINE_AFTER_CODE");
#ifdef ZEND_JIT_TRACE_LOOP
_Static_assert(offsetof(zend_accel_shared_globals, hash.hash_entries) ==
                   offsetof(zend_accel_shared_globals, oom_restarts) + 32,
               "SCRIPT_ENTRIES_AFTER_RESTARTS");
#define IN_TRACE(field) offsetof(zend_jit_trace_info, field)
_Static_assert(IN_TRACE(id) == 0 && IN_TRACE(root) == 4 && IN_TRACE(parent) == 8 &&
                   IN_TRACE(exit_count) == 16 && IN_TRACE(code_size) == 24 &&
                   (IN_TRACE(opline) == 48 || IN_TRACE(opline) == 56) &&
                   IN_TRACE(code_start) == IN_TRACE(opline) + 8 &&
                   IN_TRACE(exit_info) == IN_TRACE(opline) + 16 &&
                   IN_TRACE(stack_map) == IN_TRACE(opline) + 24,
               "TRACE_*");
_Static_assert(offsetof(zend_jit_trace_exit_info, opline) == 0 &&
                   offsetof(zend_jit_trace_exit_info, flags) == 16 && ZEND_JIT_EXIT_JITED == 1,
               "EXIT_*");
#endif

/* The constants of user/heap/. */
// NOLINTNEXTLINE(bugprone-macro-parentheses): each is a term of one sum
#define BIN_DIGEST(bin, size, count, pages, x, y) +((bin) + 1) * ((size)*8 + (pages))
_Static_assert(0 ZEND_MM_BINS_INFO(BIN_DIGEST, 0, 0) == 3753254, "bin_sizes and bin_pages");
_Static_assert(offsetof(struct _zend_vm_stack, prev) == 16, "STACK_PREVIOUS_AT");
_Static_assert(offsetof(zend_refcounted, gc.u.type_info) == 4, "TYPE_AT");
_Static_assert(offsetof(zend_arena, ptr) == 0 && offsetof(zend_arena, prev) == 16, "struct arena");
_Static_assert((IS_TMP_VAR | IS_VAR) == 6, "TEMPORARY_OPERAND");
_Static_assert(offsetof(zend_constant, value) == 0, "read_constants()");
#if PHP_VERSION_ID >= 70100
_Static_assert(offsetof(zend_class_constant, value) == 0, "read_constants()");
_Static_assert(sizeof(zend_live_range) == 12 && offsetof(zend_live_range, start) == 4 &&
                   ZEND_LIVE_MASK <= 7 && ZEND_LIVE_SILENCE == 2 && ZEND_LIVE_ROPE == 3,
               "struct live_range");
#endif
#if PHP_VERSION_ID >= 80100
_Static_assert(offsetof(zend_class_mutable_data, constants_table) == 8, "MUTABLE_CONSTANTS_AT");
#endif
#ifdef ZEND_MM_IS_SRUN
_Static_assert(ZEND_MM_IS_SRUN == 0x80000000 && ZEND_MM_IS_LRUN == 0x40000000 &&
                   ZEND_MM_SRUN_BIN_NUM_MASK == 0x1f && ZEND_MM_LRUN_PAGES_MASK == 0x3ff &&
                   offsetof(zend_mm_chunk, map) - offsetof(zend_mm_chunk, free_map) == 64,
               "struct page_maps");
_Static_assert(offsetof(zend_mm_chunk, next) == 8 && offsetof(zend_mm_huge_list, size) == 8 &&
                   offsetof(zend_mm_huge_list, next) == 16,
               "struct chunk_start and struct huge_entry");
#endif

#define ABSENT 0xffffffffU

/* For a value that C does not count as a constant, though the compiler works it out. */
#ifdef __clang__
#define FOLDED(name, value)                                                                        \
    enum name {                                                                                    \
        name = (value)                                                                             \
    }
#else
#define FOLDED(name, value) static const unsigned name = (value)
#endif

/* Zend/zend_compile.h: how far up This.u1.type_info holds ZEND_CALL_*. */
#if PHP_VERSION_ID < 70100
#define CALL_SHIFT 24
#elif defined(ZEND_CALL_INFO_SHIFT)
#define CALL_SHIFT ZEND_CALL_INFO_SHIFT
#else
#define CALL_SHIFT 0
#endif

/*
 * Zend/zend_types.h: until 7.3, gc.u.type_info is a byte of type, one of flags and two of info.
 * A string is never in the collector's buffer, so its info bits are 0.
 */
#if PHP_VERSION_ID < 70300
#define STRING_FLAGS_SHIFT 8
#define STRING_TYPE_MASK 0xffff00ffU
#else
#define STRING_FLAGS_SHIFT GC_FLAGS_SHIFT
#define STRING_TYPE_MASK (GC_TYPE_MASK | GC_INFO_MASK)
#endif

/* Zend/zend_vm_opcodes.h: these are gone from 8.2 and 8.4. */
#ifdef ZEND_JMPZNZ
#define OPCODE_JMPZNZ ZEND_JMPZNZ
#else
#define OPCODE_JMPZNZ ABSENT
#endif
#ifdef ZEND_EXIT
#define OPCODE_EXIT ZEND_EXIT
#else
#define OPCODE_EXIT ABSENT
#endif

/* Zend/zend_hash.h: from 8.2 a packed array holds bare zvals. */
#define PACKED_STRIDE (PHP_VERSION_ID >= 80200 ? sizeof(zval) : sizeof(Bucket))

/* main/php_globals.h: the last error's texts changed from C strings to PHP's, one at a time. */
#define TEXT_AT(pointer) _Generic(pointer, char * : 0, zend_string * : offsetof(zend_string, val))

/* main/fastcgi.c: the chain of its hash table that holds a variable. */
#define FCGI_SLOT(name) (FCGI_HASH_FUNC(name, sizeof(name) - 1) & FCGI_HASH_TABLE_MASK)

FOLDED(phpperf_version, PHP_VERSION_ID); // NOLINT(readability-identifier-naming)
#ifdef ZTS
FOLDED(phpperf_zts, 1);
#endif
