/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The one declaration of each field of a layout: the structs, extraction, checks and JSON follow.
 *
 *   OFFSET(field, need, "struct tag", "member.member")    an array stands for its first item
 *   SIZE(field, need, "struct tag")
 *   NUMBER(field, need, largest value, "C expression"), FLAG(field, need, "C expression")
 *
 * An expression is compiled after offsets/probe.c. Other members of struct layout_field may follow.
 * In JSON a field's first word is its group. A field added to format 1 must be OPTIONAL.
 */
#pragma once

#define LAYOUT_MEMBER(field, ...) __u32 field;

/* These are alike in every version, and offsets/probe.c refuses one in which they are not. */
#define INCLUDED_COUNT_AFTER_LIMIT 100 /* EG(included_files)'s, from EG(symtable_cache_limit) */
#define VM_STACK_HEADER 32
#define HEADERS_BEFORE_CODE 56 /* in SG(sapi_headers): the list, from http_response_code */
#define STATUS_LINE_AFTER_CODE 16
#define SCRIPT_ENTRIES_AFTER_RESTARTS 32 /* ZCSG(hash).hash_entries, from ZCSG(oom_restarts) */
/* In zend_jit_trace_info, and zend_jit_trace_exit_info, which starts with its opline. */
#define TRACE_ROOT 4
#define TRACE_PARENT 8
#define TRACE_EXIT_COUNT 16
#define TRACE_CODE_SIZE 24
#define TRACE_POINTERS 48
#define EXIT_FLAGS 16
#define EXIT_HAS_TRACE 1

// clang-format off

/* The members of struct zend_layout, which is released: a new line here is a new ABI. */
#define PHP_WALKER_FIELDS(OFFSET, SIZE, NUMBER, FLAG)                                              \
    OFFSET(eg_current_execute_data, REQUIRED, "_zend_executor_globals", "current_execute_data")    \
    OFFSET(eg_vm_stack, REQUIRED, "_zend_executor_globals", "vm_stack")                            \
    OFFSET(eg_vm_stack_end, REQUIRED, "_zend_executor_globals", "vm_stack_end")                    \
    OFFSET(eg_symtable_cache, REQUIRED, "_zend_executor_globals", "symtable_cache")                \
    /* This points into symtable_cache, or just past it. */                                        \
    OFFSET(eg_symtable_cache_limit, REQUIRED, "_zend_executor_globals", "symtable_cache_limit")    \
    OFFSET(cg_in_compilation, REQUIRED, "_zend_compiler_globals", "in_compilation")                \
    OFFSET(frame_opline, REQUIRED, "_zend_execute_data", "opline", .width = 8)                     \
    OFFSET(frame_func, REQUIRED, "_zend_execute_data", "func", .width = 8)                         \
    OFFSET(frame_this, REQUIRED, "_zend_execute_data", "This", .width = 8)                         \
    OFFSET(frame_call_info, REQUIRED, "_zend_execute_data", "This.u1.type_info", .width = 4)       \
    OFFSET(frame_prev, REQUIRED, "_zend_execute_data", "prev_execute_data", .width = 8)            \
    OFFSET(frame_return_value, REQUIRED, "_zend_execute_data", "return_value", .width = 8)         \
    SIZE(frame_size, REQUIRED, "_zend_execute_data")                                               \
    OFFSET(func_type, REQUIRED, "_zend_function", "common.type")                                   \
    OFFSET(func_flags, REQUIRED, "_zend_function", "common.fn_flags")                              \
    OFFSET(func_name, REQUIRED, "_zend_function", "common.function_name")                          \
    OFFSET(func_scope, REQUIRED, "_zend_function", "common.scope")                                 \
    OFFSET(func_opcodes, REQUIRED, "_zend_function", "op_array.opcodes")                           \
    OFFSET(func_last, REQUIRED, "_zend_function", "op_array.last")                                 \
    OFFSET(func_filename, REQUIRED, "_zend_function", "op_array.filename")                         \
    OFFSET(func_line_start, REQUIRED, "_zend_function", "op_array.line_start")                     \
    OFFSET(func_refcount, REQUIRED, "_zend_function", "op_array.refcount")                         \
    OFFSET(op_lineno, REQUIRED, "_zend_op", "lineno", .width = 4)                                  \
    OFFSET(op_opcode, REQUIRED, "_zend_op", "opcode", .width = 1)                                  \
    OFFSET(op_extended_value, REQUIRED, "_zend_op", "extended_value", .width = 4)                  \
    SIZE(op_size, REQUIRED, "_zend_op")                                                            \
    OFFSET(class_name, REQUIRED, "_zend_class_entry", "name")                                      \
    OFFSET(class_flags, REQUIRED, "_zend_class_entry", "ce_flags")                                 \
    OFFSET(class_filename, REQUIRED, "_zend_class_entry", "info.user.filename")                    \
    OFFSET(class_line_start, REQUIRED, "_zend_class_entry", "info.user.line_start")                \
    OFFSET(string_type_info, REQUIRED, "_zend_string", "gc.u.type_info")                           \
    OFFSET(string_len, REQUIRED, "_zend_string", "len")                                            \
    OFFSET(string_val, REQUIRED, "_zend_string", "val")                                            \
    OFFSET(generator_execute_data, REQUIRED, "_zend_generator", "execute_data")                    \
    OFFSET(generator_execute_fake, REQUIRED, "_zend_generator", "execute_fake")                    \
    OFFSET(generator_parent, REQUIRED, "_zend_generator", "node.parent")                           \
    OFFSET(generator_flags, REQUIRED, "_zend_generator", "flags")                                  \
    OFFSET(sg_server_context, REQUIRED, "_sapi_globals_struct", "server_context")                  \
    OFFSET(sg_global_request_time, REQUIRED, "_sapi_globals_struct", "global_request_time")        \
    OFFSET(sg_request_method, REQUIRED, "_sapi_globals_struct", "request_info.request_method")     \
    OFFSET(sg_request_uri, REQUIRED, "_sapi_globals_struct", "request_info.request_uri")           \
    OFFSET(sg_path_translated, REQUIRED, "_sapi_globals_struct", "request_info.path_translated")   \
    OFFSET(fcgi_hash_table, OPTIONAL, "_fcgi_request", "env.hash_table")                           \
    OFFSET(fcgi_bucket_next, OPTIONAL, "_fcgi_hash_bucket", "next")                                \
    OFFSET(fcgi_bucket_var, OPTIONAL, "_fcgi_hash_bucket", "var")                                  \
    OFFSET(fcgi_bucket_var_len, OPTIONAL, "_fcgi_hash_bucket", "var_len")                          \
    OFFSET(fcgi_bucket_val, OPTIONAL, "_fcgi_hash_bucket", "val")                                  \
    NUMBER(fcgi_request_uri_slot, OPTIONAL, 0xffff, "FCGI_SLOT(\"REQUEST_URI\")",                  \
           .if_defined = "FCGI_HASH_TABLE_MASK")                                                   \
    OFFSET(apache_context_request, OPTIONAL, "php_struct", "r")                                    \
    OFFSET(apache_request_line, OPTIONAL, "request_rec", "the_request")                            \
    NUMBER(type_internal, REQUIRED, 0xff, "ZEND_INTERNAL_FUNCTION")                                \
    NUMBER(type_user, REQUIRED, 0xff, "ZEND_USER_FUNCTION")                                        \
    NUMBER(type_eval, REQUIRED, 0xff, "ZEND_EVAL_CODE")                                            \
    FLAG(acc_closure, REQUIRED, "ZEND_ACC_CLOSURE")                                                \
    FLAG(acc_fake_closure, OPTIONAL, "ZEND_ACC_FAKE_CLOSURE", .since = 70100,                      \
         .if_defined = "ZEND_ACC_FAKE_CLOSURE")                                                    \
    FLAG(acc_trampoline, REQUIRED, "ZEND_ACC_CALL_VIA_TRAMPOLINE")                                 \
    FLAG(acc_anon_class, REQUIRED, "ZEND_ACC_ANON_CLASS")                                          \
    FLAG(call_code, REQUIRED, "ZEND_CALL_CODE << CALL_SHIFT")                                      \
    FLAG(call_generator, OPTIONAL, "ZEND_CALL_GENERATOR << CALL_SHIFT", .since = 70100)            \
    FLAG(generator_forced_close, REQUIRED, "ZEND_GENERATOR_FORCED_CLOSE")                          \
    FLAG(generator_running, REQUIRED, "ZEND_GENERATOR_CURRENTLY_RUNNING")                          \
    /* A live string has (type_info & string_type_mask) == string_type. */                         \
    NUMBER(string_type_mask, REQUIRED, 0xfffffffe, "STRING_TYPE_MASK")                             \
    NUMBER(string_type, REQUIRED, 0xff, "IS_STRING")                                               \
    FLAG(string_interned, REQUIRED, "IS_STR_INTERNED << STRING_FLAGS_SHIFT")                       \
    NUMBER(opcode_include, REQUIRED, 0xff, "ZEND_INCLUDE_OR_EVAL")                                 \
    NUMBER(opcode_frameless_first, OPTIONAL, 0xff, "ZEND_FRAMELESS_ICALL_0", .since = 80400)       \
    NUMBER(opcode_frameless_last, OPTIONAL, 0xff, "ZEND_FRAMELESS_ICALL_3", .since = 80400)

/*
 * What is not in struct zend_layout: for the live check, opcache, arguments, objects, the end of a
 * request and FPM's scoreboard. Patch releases move the scoreboard's header, so trust a slot only
 * if worker_pid finds the PID in it.
 */
#define PHP_READER_FIELDS(OFFSET, SIZE, NUMBER, FLAG)                                              \
    OFFSET(eg_function_table, REQUIRED, "_zend_executor_globals", "function_table")                \
    OFFSET(eg_vm_stack_top, REQUIRED, "_zend_executor_globals", "vm_stack_top")                    \
    OFFSET(cg_function_table, REQUIRED, "_zend_compiler_globals", "function_table")                \
    OFFSET(array_flags, REQUIRED, "_zend_array", "u.flags")                                        \
    OFFSET(array_data, REQUIRED, "_zend_array", "arData")                                          \
    OFFSET(array_used, REQUIRED, "_zend_array", "nNumUsed")                                        \
    OFFSET(array_count, REQUIRED, "_zend_array", "nNumOfElements")                                 \
    FLAG(array_packed, OPTIONAL, "HASH_FLAG_PACKED")                                               \
    NUMBER(array_packed_stride, OPTIONAL, 0xff, "PACKED_STRIDE")                                   \
    OFFSET(bucket_val, REQUIRED, "_Bucket", "val", .width = 8)                                     \
    OFFSET(bucket_key, REQUIRED, "_Bucket", "key", .width = 8)                                     \
    SIZE(bucket_size, REQUIRED, "_Bucket")                                                         \
    OFFSET(zval_value, REQUIRED, "_zval_struct", "value", .width = 8)                              \
    OFFSET(zval_type, REQUIRED, "_zval_struct", "u1.v.type", .width = 1)                           \
    SIZE(zval_size, REQUIRED, "_zval_struct")                                                      \
    NUMBER(module_api, OPTIONAL, 99999999, "ZEND_MODULE_API_NO", .is_per_version = true)           \
    OFFSET(sg_sapi_started, OPTIONAL, "_sapi_globals_struct", "sapi_started")                      \
    OFFSET(gc_active, OPTIONAL, "_zend_gc_globals", "gc_active")                                   \
    OFFSET(smm_app_shared_globals, OPTIONAL, "_zend_smm_shared_globals", "app_shared_globals")     \
    OFFSET(accel_oom_restarts, OPTIONAL, "_zend_accel_shared_globals", "oom_restarts")             \
    OFFSET(accel_hash_restarts, OPTIONAL, "_zend_accel_shared_globals", "hash_restarts")           \
    OFFSET(accel_manual_restarts, OPTIONAL, "_zend_accel_shared_globals", "manual_restarts")       \
    OFFSET(accel_start_time, OPTIONAL, "_zend_accel_shared_globals", "start_time")                 \
    OFFSET(frame_num_args, OPTIONAL, "_zend_execute_data", "This.u2.num_args", .width = 4)         \
    NUMBER(frame_first_slot, OPTIONAL, 0xff, "ZEND_CALL_FRAME_SLOT")                               \
    OFFSET(func_num_args, OPTIONAL, "_zend_function", "common.num_args")                           \
    OFFSET(func_attributes, OPTIONAL, "_zend_function", "common.attributes")                       \
    OFFSET(func_last_var, OPTIONAL, "_zend_function", "op_array.last_var")                         \
    OFFSET(func_temporaries, OPTIONAL, "_zend_function", "op_array.T")                             \
    OFFSET(attribute_lcname, OPTIONAL, "_zend_attribute", "lcname")                                \
    OFFSET(attribute_offset, OPTIONAL, "_zend_attribute", "offset")                                \
    OFFSET(object_class, OPTIONAL, "_zend_object", "ce")                                           \
    OFFSET(reference_val, OPTIONAL, "_zend_reference", "val")                                      \
    OFFSET(resource_handle, OPTIONAL, "_zend_resource", "handle")                                  \
    NUMBER(is_null, OPTIONAL, 0xff, "IS_NULL")                                                     \
    NUMBER(is_false, OPTIONAL, 0xff, "IS_FALSE")                                                   \
    NUMBER(is_true, OPTIONAL, 0xff, "IS_TRUE")                                                     \
    NUMBER(is_long, OPTIONAL, 0xff, "IS_LONG")                                                     \
    NUMBER(is_double, OPTIONAL, 0xff, "IS_DOUBLE")                                                 \
    NUMBER(is_string, OPTIONAL, 0xff, "IS_STRING")                                                 \
    NUMBER(is_array, OPTIONAL, 0xff, "IS_ARRAY")                                                   \
    NUMBER(is_object, OPTIONAL, 0xff, "IS_OBJECT")                                                 \
    NUMBER(is_resource, OPTIONAL, 0xff, "IS_RESOURCE")                                             \
    NUMBER(is_reference, OPTIONAL, 0xff, "IS_REFERENCE")                                           \
    OFFSET(worker_used, OPTIONAL, "fpm_scoreboard_proc_s", "used", .width = 4)                     \
    OFFSET(worker_pid, OPTIONAL, "fpm_scoreboard_proc_s", "pid", .width = 4)                       \
    OFFSET(worker_accepted, OPTIONAL, "fpm_scoreboard_proc_s", "accepted", .width = 16)            \
    SIZE(worker_size, OPTIONAL, "fpm_scoreboard_proc_s")                                           \
    OFFSET(cg_class_table, OPTIONAL, "_zend_compiler_globals", "class_table")                      \
    OFFSET(class_function_table, OPTIONAL, "_zend_class_entry", "function_table")                  \
    OFFSET(class_properties_info, OPTIONAL, "_zend_class_entry", "properties_info")                \
    OFFSET(func_handler, OPTIONAL, "_zend_function", "internal_function.handler")                  \
    OFFSET(property_offset, OPTIONAL, "_zend_property_info", "offset")                             \
    OFFSET(property_flags, OPTIONAL, "_zend_property_info", "flags")                               \
    FLAG(acc_static, OPTIONAL, "ZEND_ACC_STATIC")                                                  \
    OFFSET(object_handle, OPTIONAL, "_zend_object", "handle")                                      \
    OFFSET(object_handlers, OPTIONAL, "_zend_object", "handlers")                                  \
    OFFSET(object_properties, OPTIONAL, "_zend_object", "properties")                              \
    OFFSET(handlers_offset, OPTIONAL, "_zend_object_handlers", "offset")                           \
    OFFSET(resource_ptr, OPTIONAL, "_zend_resource", "ptr")                                        \
    OFFSET(array_mask, OPTIONAL, "_zend_array", "nTableMask")                                      \
    OFFSET(bucket_hash, OPTIONAL, "_Bucket", "h", .width = 8)                                      \
    OFFSET(zval_next, OPTIONAL, "_zval_struct", "u2.next", .width = 4)                             \
    OFFSET(eg_objects_top, OPTIONAL, "_zend_executor_globals", "objects_store.top")                \
    OFFSET(eg_objects_free, OPTIONAL, "_zend_executor_globals", "objects_store.free_list_head")    \
    OFFSET(eg_objects_buckets, OPTIONAL, "_zend_executor_globals", "objects_store.object_buckets") \
    OFFSET(pdo_dbh_driver, OPTIONAL, "_pdo_dbh_t", "driver", .is_per_version = true)               \
    OFFSET(pdo_stmt_dbh, OPTIONAL, "_pdo_stmt_t", "dbh", .is_per_version = true)                   \
    /* An offset, but its struct has no tag to be found by. */                                     \
    NUMBER(pdo_driver_name, OPTIONAL, 0xffff, "offsetof(pdo_driver_t, driver_name)",               \
           .if_defined = "PDO_DRIVER_API", .is_per_version = true)                                 \
    OFFSET(sg_response_code, OPTIONAL, "_sapi_globals_struct", "sapi_headers.http_response_code")  \
    OFFSET(pg_error_type, OPTIONAL, "_php_core_globals", "last_error_type",                        \
           .is_per_version = true)                                                                 \
    OFFSET(pg_error_message, OPTIONAL, "_php_core_globals", "last_error_message",                  \
           .is_per_version = true)                                                                 \
    OFFSET(pg_error_file, OPTIONAL, "_php_core_globals", "last_error_file",                        \
           .is_per_version = true)                                                                 \
    OFFSET(pg_error_line, OPTIONAL, "_php_core_globals", "last_error_lineno",                      \
           .is_per_version = true)                                                                 \
    /* How far into what pg_error_message and pg_error_file point to the characters start. */      \
    NUMBER(pg_error_text_at, OPTIONAL, 0xff, "TEXT_AT(PG(last_error_message))",                    \
           .is_per_version = true)                                                                 \
    NUMBER(pg_error_file_at, OPTIONAL, 0xff, "TEXT_AT(PG(last_error_file))",                       \
           .is_per_version = true)                                                                 \
    NUMBER(fcgi_traceparent_slot, OPTIONAL, 0xffff, "FCGI_SLOT(\"HTTP_TRACEPARENT\")",             \
           .if_defined = "FCGI_HASH_TABLE_MASK")                                                   \
    NUMBER(fcgi_request_id_slot, OPTIONAL, 0xffff, "FCGI_SLOT(\"HTTP_X_REQUEST_ID\")",             \
           .if_defined = "FCGI_HASH_TABLE_MASK")                                                   \
    OFFSET(apache_request_status, OPTIONAL, "request_rec", "status")                               \
    OFFSET(apache_request_headers, OPTIONAL, "request_rec", "headers_in")                          \
    OFFSET(stream_resource, OPTIONAL, "_php_stream", "res", .is_per_version = true)                \
    OFFSET(stream_path, OPTIONAL, "_php_stream", "orig_path", .is_per_version = true)

/* To find a variable by its name. From 7.4 a field that ends in _ptr is a ZEND_MAP_PTR. */
#define PHP_VARIABLE_FIELDS(OFFSET, SIZE, NUMBER, FLAG)                                            \
    OFFSET(eg_symbol_table, OPTIONAL, "_zend_executor_globals", "symbol_table")                    \
    OFFSET(eg_class_table, OPTIONAL, "_zend_executor_globals", "class_table")                      \
    OFFSET(cg_map_ptr_base, OPTIONAL, "_zend_compiler_globals", "map_ptr_base")                    \
    OFFSET(cg_map_ptr_last, OPTIONAL, "_zend_compiler_globals", "map_ptr_last")                    \
    OFFSET(frame_symbol_table, OPTIONAL, "_zend_execute_data", "symbol_table")                     \
    FLAG(call_has_symbol_table, OPTIONAL, "ZEND_CALL_HAS_SYMBOL_TABLE << CALL_SHIFT",              \
           .since = 70100)                                                                         \
    OFFSET(func_vars, OPTIONAL, "_zend_function", "op_array.vars")                                 \
    OFFSET(func_statics, OPTIONAL, "_zend_function", "op_array.static_variables")                  \
    OFFSET(func_statics_ptr, OPTIONAL, "_zend_function", "op_array.static_variables_ptr__ptr")     \
    FLAG(acc_enum, OPTIONAL, "ZEND_ACC_ENUM", .since = 80100)                                      \
    OFFSET(class_type, OPTIONAL, "_zend_class_entry", "type")                                      \
    OFFSET(class_parent, OPTIONAL, "_zend_class_entry", "parent")                                  \
    OFFSET(class_property_count, OPTIONAL, "_zend_class_entry", "default_properties_count")        \
    OFFSET(class_static_count, OPTIONAL, "_zend_class_entry", "default_static_members_count")      \
    OFFSET(class_default_statics, OPTIONAL, "_zend_class_entry", "default_static_members_table")   \
    OFFSET(class_statics, OPTIONAL, "_zend_class_entry", "static_members_table")                   \
    OFFSET(class_statics_ptr, OPTIONAL, "_zend_class_entry", "static_members_table__ptr")          \
    OFFSET(property_class, OPTIONAL, "_zend_property_info", "ce")                                  \
    OFFSET(object_slots, OPTIONAL, "_zend_object", "properties_table")                             \
    NUMBER(is_indirect, OPTIONAL, 0xff, "IS_INDIRECT")                                             \
    OFFSET(op_op1, OPTIONAL, "_zend_op", "op1", .width = 4)                                        \
    OFFSET(op_op2, OPTIONAL, "_zend_op", "op2", .width = 4)                                        \
    OFFSET(op_result, OPTIONAL, "_zend_op", "result", .width = 4)                                  \
    OFFSET(op_op1_type, OPTIONAL, "_zend_op", "op1_type", .width = 1)                              \
    OFFSET(op_op2_type, OPTIONAL, "_zend_op", "op2_type", .width = 1)                              \
    OFFSET(op_result_type, OPTIONAL, "_zend_op", "result_type", .width = 1)                        \
    NUMBER(operand_variable, OPTIONAL, 0xff, "IS_CV")                                              \
    OFFSET(string_hash, OPTIONAL, "_zend_string", "h")                                             \
    OFFSET(func_try_count, OPTIONAL, "_zend_function", "op_array.last_try_catch")                  \
    NUMBER(opcode_jump, OPTIONAL, 0xff, "ZEND_JMP")                                                \
    NUMBER(opcode_jump_if_not, OPTIONAL, 0xff, "ZEND_JMPZ")                                        \
    NUMBER(opcode_jump_if, OPTIONAL, 0xff, "ZEND_JMPNZ")                                           \
    NUMBER(opcode_jump_and, OPTIONAL, 0xff, "ZEND_JMPZ_EX")                                        \
    NUMBER(opcode_jump_or, OPTIONAL, 0xff, "ZEND_JMPNZ_EX")                                        \
    NUMBER(opcode_jump_either, OPTIONAL, 0xff, "OPCODE_JMPZNZ")                                    \
    NUMBER(opcode_return, OPTIONAL, 0xff, "ZEND_RETURN")                                           \
    NUMBER(opcode_return_reference, OPTIONAL, 0xff, "ZEND_RETURN_BY_REF")                          \
    NUMBER(opcode_generator_return, OPTIONAL, 0xff, "ZEND_GENERATOR_RETURN")                       \
    NUMBER(opcode_throw, OPTIONAL, 0xff, "ZEND_THROW")                                             \
    NUMBER(opcode_exit, OPTIONAL, 0xff, "OPCODE_EXIT")                                             \
    NUMBER(opcode_match_error, OPTIONAL, 0xff, "ZEND_MATCH_ERROR", .since = 80000)                 \
    NUMBER(opcode_never, OPTIONAL, 0xff, "ZEND_VERIFY_NEVER_TYPE", .since = 80100)                 \
    NUMBER(opcode_assign, OPTIONAL, 0xff, "ZEND_ASSIGN")                                           \
    NUMBER(opcode_assign_reference, OPTIONAL, 0xff, "ZEND_ASSIGN_REF")                             \
    NUMBER(opcode_unset, OPTIONAL, 0xff, "ZEND_UNSET_CV", .since = 70200)                          \
    NUMBER(opcode_bind_global, OPTIONAL, 0xff, "ZEND_BIND_GLOBAL")                                 \
    NUMBER(opcode_bind_static, OPTIONAL, 0xff, "ZEND_BIND_STATIC", .since = 70100)                 \
    NUMBER(opcode_init_static, OPTIONAL, 0xff, "ZEND_BIND_INIT_STATIC_OR_JMP", .since = 80300)     \
    NUMBER(opcode_foreach, OPTIONAL, 0xff, "ZEND_FE_FETCH_R")                                      \
    NUMBER(opcode_foreach_reference, OPTIONAL, 0xff, "ZEND_FE_FETCH_RW")                           \
    NUMBER(opcode_new, OPTIONAL, 0xff, "ZEND_NEW")

/* For suspended fibers and generators. */
#define PHP_FIBER_FIELDS(OFFSET, SIZE, NUMBER, FLAG)                                               \
    OFFSET(fiber_status, OPTIONAL, "_zend_fiber", "context.status")                                \
    OFFSET(fiber_caller, OPTIONAL, "_zend_fiber", "caller")                                        \
    OFFSET(fiber_execute_data, OPTIONAL, "_zend_fiber", "execute_data")                            \
    OFFSET(fiber_stack_bottom, OPTIONAL, "_zend_fiber", "stack_bottom")                            \
    OFFSET(fiber_callable, OPTIONAL, "_zend_fiber", "fci.function_name")                           \
    OFFSET(fiber_result, OPTIONAL, "_zend_fiber", "result")                                        \
    NUMBER(fiber_suspended, OPTIONAL, 0xff, "ZEND_FIBER_STATUS_SUSPENDED", .since = 80100)         \
    OFFSET(generator_value, OPTIONAL, "_zend_generator", "value")                                  \
    OFFSET(generator_key, OPTIONAL, "_zend_generator", "key")                                      \
    OFFSET(generator_retval, OPTIONAL, "_zend_generator", "retval")                                \
    OFFSET(generator_values, OPTIONAL, "_zend_generator", "values")

/* For the roots of a heap, and what containers hold. */
#define PHP_HEAP_FIELDS(OFFSET, SIZE, NUMBER, FLAG)                                                \
    OFFSET(eg_constants, OPTIONAL, "_zend_executor_globals", "zend_constants")                     \
    OFFSET(eg_included_files, OPTIONAL, "_zend_executor_globals", "included_files")                \
    OFFSET(eg_resources, OPTIONAL, "_zend_executor_globals", "regular_list")                       \
    OFFSET(eg_error_handler, OPTIONAL, "_zend_executor_globals", "user_error_handler")             \
    OFFSET(eg_exception_handler, OPTIONAL, "_zend_executor_globals", "user_exception_handler")     \
    OFFSET(eg_exception, OPTIONAL, "_zend_executor_globals", "exception")                          \
    OFFSET(cg_arena, OPTIONAL, "_zend_compiler_globals", "arena")                                  \
    OFFSET(cg_interned_strings, OPTIONAL, "_zend_compiler_globals", "interned_strings")            \
    OFFSET(frame_call, OPTIONAL, "_zend_execute_data", "call")                                     \
    OFFSET(frame_named_args, OPTIONAL, "_zend_execute_data", "extra_named_params")                 \
    FLAG(call_closure, OPTIONAL, "ZEND_CALL_CLOSURE << CALL_SHIFT")                                \
    FLAG(call_has_named_args, OPTIONAL, "ZEND_CALL_HAS_EXTRA_NAMED_PARAMS", .since = 80000)        \
    OFFSET(func_live_ranges, OPTIONAL, "_zend_function", "op_array.live_range")                    \
    OFFSET(func_live_range_count, OPTIONAL, "_zend_function", "op_array.last_live_range")          \
    SIZE(func_size, OPTIONAL, "_zend_function")                                                    \
    OFFSET(class_constants, OPTIONAL, "_zend_class_entry", "constants_table")                      \
    OFFSET(class_mutable_ptr, OPTIONAL, "_zend_class_entry", "mutable_data__ptr")                  \
    OFFSET(array_size, OPTIONAL, "_zend_array", "nTableSize")                                      \
    OFFSET(closure_func, OPTIONAL, "_zend_closure", "func")                                        \
    OFFSET(closure_this, OPTIONAL, "_zend_closure", "this_ptr")                                    \
    OFFSET(fixedarray_size, OPTIONAL, "_spl_fixedarray_object", "array.size")                      \
    OFFSET(fixedarray_elements, OPTIONAL, "_spl_fixedarray_object", "array.elements")              \
    OFFSET(dllist_next, OPTIONAL, "_spl_ptr_llist_element", "next")                                \
    OFFSET(dllist_data, OPTIONAL, "_spl_ptr_llist_element", "data")                                \
    OFFSET(splheap_elements, OPTIONAL, "_spl_ptr_heap", "elements")                                \
    OFFSET(splheap_count, OPTIONAL, "_spl_ptr_heap", "count")                                      \
    OFFSET(splheap_element_size, OPTIONAL, "_spl_ptr_heap", "elem_size")                           \
    OFFSET(storage_data, OPTIONAL, "_spl_SplObjectStorageElement", "inf")

/* Those of them that are the members of struct value_layout: a new one here is a new ABI. */
#define PHP_VALUE_FIELDS(FIELD)                                                                    \
    FIELD(zval_value) FIELD(zval_type) FIELD(zval_size) FIELD(zval_next) FIELD(is_long)            \
    FIELD(is_string) FIELD(is_array) FIELD(is_object) FIELD(is_resource) FIELD(is_reference)       \
    FIELD(reference_val) FIELD(array_flags) FIELD(array_data) FIELD(array_used) FIELD(array_count) \
    FIELD(array_mask) FIELD(array_packed) FIELD(array_packed_stride) FIELD(bucket_hash)            \
    FIELD(bucket_key) FIELD(bucket_size) FIELD(frame_num_args) FIELD(frame_first_slot)             \
    FIELD(func_num_args) FIELD(func_last_var) FIELD(func_temporaries) FIELD(func_handler)          \
    FIELD(object_class) FIELD(object_handle) FIELD(object_handlers) FIELD(object_properties)       \
    FIELD(handlers_offset) FIELD(class_properties_info) FIELD(property_offset)                     \
    FIELD(property_flags) FIELD(acc_static) FIELD(resource_handle) FIELD(resource_ptr)             \
    FIELD(eg_objects_top) FIELD(eg_objects_free) FIELD(pdo_dbh_driver) FIELD(pdo_stmt_dbh)         \
    FIELD(pdo_driver_name) FIELD(stream_resource) FIELD(stream_path)                               \
    FIELD(sg_response_code) FIELD(pg_error_type) FIELD(pg_error_message) FIELD(pg_error_file)      \
    FIELD(pg_error_line) FIELD(pg_error_text_at) FIELD(pg_error_file_at)                           \
    FIELD(fcgi_traceparent_slot) FIELD(fcgi_request_id_slot) FIELD(apache_request_headers)        \
    FIELD(is_double) FIELD(eg_symbol_table)

// clang-format on

#define PHP_LAYOUT_FIELDS(OFFSET, SIZE, NUMBER, FLAG)                                              \
    PHP_WALKER_FIELDS(OFFSET, SIZE, NUMBER, FLAG)                                                  \
    PHP_READER_FIELDS(OFFSET, SIZE, NUMBER, FLAG)                                                  \
    PHP_VARIABLE_FIELDS(OFFSET, SIZE, NUMBER, FLAG)                                                \
    PHP_FIBER_FIELDS(OFFSET, SIZE, NUMBER, FLAG)                                                   \
    PHP_HEAP_FIELDS(OFFSET, SIZE, NUMBER, FLAG)
