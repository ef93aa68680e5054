/*
 * Compiled with -g against PHP's headers, this gives DWARF with the whole layout: the structs, and
 * each macro as an enumerator named after its field in user/php/layout_fields.h. It is never run.
 * A field set to ABSENT is one that this PHP lacks; one left out is borrowed from a table.
 */
#include "main/php.h"

#include "Zend/zend_generators.h"
#include "Zend/zend_vm_opcodes.h"
#include "main/SAPI.h"
#if PHP_VERSION_ID >= 80000
#include "Zend/zend_attributes.h"
#endif

/* A source tree also has the private structs. */
#if __has_include("main/fastcgi.c")
#include "Zend/zend_gc.c"
#include "ext/opcache/ZendAccelerator.h"
#include "ext/opcache/zend_shared_alloc.h"
#include "main/fastcgi.c"
#if PHP_VERSION_ID / 100 == 701
#include "Zend/zend_closures.c" /* ZEND_ACC_FAKE_CLOSURE */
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

/* Zend/zend_types.h: until 7.3, gc.u.type_info is a byte of type, one of flags and two of info. */
#if PHP_VERSION_ID < 70300
#define STRING_FLAGS_SHIFT 8
#define STRING_TYPE_MASK 0xffff00ffU
#else
#define STRING_FLAGS_SHIFT GC_FLAGS_SHIFT
#define STRING_TYPE_MASK (GC_TYPE_MASK | GC_INFO_MASK)
#endif

// NOLINTBEGIN(readability-identifier-naming): these are the names of fields
enum phpperf_probe {
    /* main/php_version.h, main/php_config.h, Zend/zend_modules.h */
    phpperf_version = PHP_VERSION_ID,
#ifdef ZTS
    phpperf_zts = 1,
#endif
    phpperf_module_api = ZEND_MODULE_API_NO,

    /* Zend/zend_compile.h */
    phpperf_type_internal = ZEND_INTERNAL_FUNCTION,
    phpperf_type_user = ZEND_USER_FUNCTION,
    phpperf_type_eval = ZEND_EVAL_CODE,
    phpperf_acc_closure = ZEND_ACC_CLOSURE,
#ifdef ZEND_ACC_FAKE_CLOSURE
    phpperf_acc_fake_closure = ZEND_ACC_FAKE_CLOSURE,
#elif PHP_VERSION_ID < 70100
    phpperf_acc_fake_closure = ABSENT,
#endif
    phpperf_acc_trampoline = ZEND_ACC_CALL_VIA_TRAMPOLINE,
    phpperf_acc_anon_class = ZEND_ACC_ANON_CLASS,
    phpperf_call_code = ZEND_CALL_CODE << CALL_SHIFT,
#if PHP_VERSION_ID >= 70100
    phpperf_call_generator = ZEND_CALL_GENERATOR << CALL_SHIFT,
#else
    phpperf_call_generator = ABSENT,
#endif
    phpperf_frame_first_slot = ZEND_CALL_FRAME_SLOT,

    /* Zend/zend_types.h. A string is never in the collector's buffer, so its info bits are 0. */
    phpperf_string_type_mask = STRING_TYPE_MASK,
    phpperf_string_type = IS_STRING,
    phpperf_string_interned = IS_STR_INTERNED << STRING_FLAGS_SHIFT,
    phpperf_is_null = IS_NULL,
    phpperf_is_false = IS_FALSE,
    phpperf_is_true = IS_TRUE,
    phpperf_is_long = IS_LONG,
    phpperf_is_double = IS_DOUBLE,
    phpperf_is_string = IS_STRING,
    phpperf_is_array = IS_ARRAY,
    phpperf_is_object = IS_OBJECT,
    phpperf_is_resource = IS_RESOURCE,
    phpperf_is_reference = IS_REFERENCE,

    /* Zend/zend_hash.h. From 8.2 a packed array holds bare zvals. */
    phpperf_array_packed = HASH_FLAG_PACKED,
    phpperf_array_packed_stride = PHP_VERSION_ID >= 80200 ? sizeof(zval) : sizeof(Bucket),

    /* Zend/zend_vm_opcodes.h */
    phpperf_opcode_include = ZEND_INCLUDE_OR_EVAL,
#if PHP_VERSION_ID >= 80400
    phpperf_opcode_frameless_first = ZEND_FRAMELESS_ICALL_0,
    phpperf_opcode_frameless_last = ZEND_FRAMELESS_ICALL_3,
#else
    phpperf_opcode_frameless_first = ABSENT,
    phpperf_opcode_frameless_last = ABSENT,
#endif
};

/* Zend/zend_generators.h */
FOLDED(phpperf_generator_forced_close, ZEND_GENERATOR_FORCED_CLOSE);
FOLDED(phpperf_generator_running, ZEND_GENERATOR_CURRENTLY_RUNNING);

/* main/fastcgi.h and main/fastcgi.c */
#ifdef FCGI_HASH_TABLE_MASK
FOLDED(phpperf_fcgi_request_uri_slot,
       FCGI_HASH_FUNC("REQUEST_URI", sizeof("REQUEST_URI") - 1) & FCGI_HASH_TABLE_MASK);
#endif
// NOLINTEND(readability-identifier-naming)
