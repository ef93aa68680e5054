/*
 * Tries a layout on a live process. Memory changes under us, so a right layout may fail a try;
 * a wrong one fails them all.
 */
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "php/selection.h"
#include "php/threads.h"
#include "proc/memory.h"

#define TRIES 64
#define UNDECIDED_TRIES 16 /* a frame that is just being replaced looks odd too */
#define PAUSE_NS (NS_PER_MS / 4)
#define THREADS_TRIED 4
#define FUNCTIONS_TRIED 64
#define FRAMES_TRIED 6
#define MAX_NAME 65536
#define MAX_OPCODES (1U << 24)
#define MAX_LINE (1U << 28)

#define WORD(address) proc_read_number(process->pid, address, 8)
#define HALF(address) proc_read_number(process->pid, address, 4)
#define BYTE(address) proc_read_number(process->pid, address, 1)

static bool is_string(const struct php_process *process, uint64_t string)
{
    const struct php_layout *layout = &process->runtime->layout;
    uint32_t type_info = HALF(string + layout->string_type_info);
    uint64_t length = WORD(string + layout->string_len);
    return (type_info & layout->string_type_mask) == layout->string_type && length &&
           length <= MAX_NAME && BYTE(string + layout->string_val) &&
           !BYTE(string + layout->string_val + length);
}

static bool string_equals(const struct php_process *process, uint64_t string, const char *expected)
{
    char text[16];
    size_t size = strlen(expected) + 1;
    return is_string(process, string) &&
           WORD(string + process->runtime->layout.string_len) == size - 1 &&
           proc_read_memory(process->pid, string + process->runtime->layout.string_val, text,
                            size) == 0 &&
           memcmp(text, expected, size) == 0;
}

/* Each returns what it found wrong, NULL, or this. */
static const char undecided[] = "";

static const char *check_generator_class(const struct php_process *process)
{
    const struct php_layout *layout = &process->runtime->layout;
    uint64_t variable = process->runtime->addresses.globals[GLOBAL_GENERATOR_CLASS];
    if (!variable)
        return NULL;
    uint64_t class = WORD(process->bias + variable);
    if (!string_equals(process, WORD(class + layout->class_name), "Generator"))
        return "the class Generator has another name";
    /* No layout says where a class keeps its methods, so each word is tried as their buckets. */
    for (uint64_t offset = 0; offset < layout->class_filename; offset += 8) {
        uint64_t buckets = WORD(class + offset);
        uint64_t method = WORD(buckets + layout->bucket_val + layout->zval_value);
        if (method && WORD(method + layout->func_scope) == class &&
            is_string(process, WORD(method + layout->func_name)))
            return NULL;
    }
    return "the class Generator has no method";
}

/* The table starts with the engine's own functions, each filed under its name. */
static const char *check_function_table(const struct php_process *process, uint64_t table)
{
    const struct php_layout *layout = &process->runtime->layout;
    uint64_t bucket = WORD(table + layout->array_data);
    for (int i = 0; i < FUNCTIONS_TRIED; i++, bucket += layout->bucket_size) {
        uint64_t function = WORD(bucket + layout->bucket_val + layout->zval_value);
        uint64_t name = WORD(function + layout->func_name);
        uint64_t key = WORD(bucket + layout->bucket_key);
        /* disable_functions leaves holes, and an extension may replace a function. */
        if (is_string(process, name) && is_string(process, key) &&
            WORD(name + layout->string_len) == WORD(key + layout->string_len) &&
            BYTE(function + layout->func_type) == layout->type_internal &&
            !WORD(function + layout->func_scope))
            return NULL;
    }
    return "the function table does not hold PHP's own functions";
}

static const char *check_user_code(const struct php_process *process, uint64_t function)
{
    const struct php_layout *layout = &process->runtime->layout;
    if (!is_string(process, WORD(function + layout->func_filename)))
        return "a running function has no file name";
    uint64_t opcodes = WORD(function + layout->func_opcodes);
    uint32_t count = HALF(function + layout->func_last);
    if (!count || count > MAX_OPCODES)
        return "a running function has an absurd number of opcodes";
    uint32_t first_line = HALF(function + layout->func_line_start);
    uint32_t last_line =
        HALF(opcodes + (uint64_t)(count - 1) * layout->op_size + layout->op_lineno);
    if (!last_line || last_line > MAX_LINE || first_line > last_line)
        return "a running function has absurd line numbers";
    return NULL;
}

static const char *check_function(const struct php_process *process, uint64_t function)
{
    const struct php_layout *layout = &process->runtime->layout;
    uint8_t type = BYTE(function + layout->func_type);
    uint64_t name = WORD(function + layout->func_name);
    uint64_t scope = WORD(function + layout->func_scope);
    if (type != layout->type_internal && type != layout->type_user && type != layout->type_eval)
        return "a frame does not point to a function";
    if ((name && !is_string(process, name)) ||
        (scope && !is_string(process, WORD(scope + layout->class_name))))
        return "a running function's name or class is not a string";
    bool has_code = type != layout->type_internal &&
                    !(HALF(function + layout->func_flags) & layout->acc_trampoline);
    return has_code ? check_user_code(process, function) : NULL;
}

/* An encoder's function has no file, and says nothing of the layout. */
static bool is_encoded(const struct php_process *process, uint64_t function)
{
    const struct php_layout *layout = &process->runtime->layout;
    return BYTE(function + layout->func_type) == layout->type_user &&
           !WORD(function + layout->func_filename);
}

/* A wrong layout spoils every function of a kind. One odd function is the program's own doing. */
static const char *check_frames(const struct php_process *process, uint64_t frame)
{
    const struct php_layout *layout = &process->runtime->layout;
    bool has_function = !frame, has_sound_code = false;
    const char *verdict = NULL;
    uint64_t odd = 0;
    for (int i = 0; frame && i < FRAMES_TRIED; i++, frame = WORD(frame + layout->frame_prev)) {
        uint64_t function = WORD(frame + layout->frame_func);
        has_function |= function != 0;
        if (!function || function == odd)
            continue;
        const char *fault =
            is_encoded(process, function) ? undecided : check_function(process, function);
        has_sound_code |= !fault && BYTE(function + layout->func_type) != layout->type_internal;
        if (fault && (!verdict || verdict == undecided))
            verdict = odd ? fault : undecided;
        if (fault && fault != undecided)
            odd = function;
    }
    return !has_function ? "no frame has a function" : has_sound_code ? NULL : verdict;
}

static const char *check_executor(const struct php_process *process, uint64_t executor,
                                  uint64_t functions)
{
    const struct php_layout *layout = &process->runtime->layout;
    uint64_t its_functions = WORD(executor + layout->eg_function_table);
    uint64_t frame = WORD(executor + layout->eg_current_execute_data);
    uint64_t cache_limit = WORD(executor + layout->eg_symtable_cache_limit);
    uint64_t stack = WORD(executor + layout->eg_vm_stack);
    if (!frame && !cache_limit && !stack)
        return NULL; /* it has yet to serve a request */
    if ((frame && its_functions != functions) ||
        cache_limit < executor + layout->eg_symtable_cache ||
        cache_limit > executor + layout->eg_symtable_cache_limit)
        return "executor_globals does not hold what it should";
    uint64_t top = WORD(executor + layout->eg_vm_stack_top);
    if (!stack || top < stack || top > WORD(executor + layout->eg_vm_stack_end))
        return "the VM stack's bounds are out of order";
    return check_frames(process, frame);
}

static const char *check_globals(const struct php_process *process, uint64_t cache)
{
    const struct engine *engine = &process->runtime->engine;
    uint64_t compiler = php_globals_address(process, cache, engine->compiler_globals);
    uint64_t executor = php_globals_address(process, cache, engine->executor_globals);
    uint64_t functions = WORD(compiler + process->runtime->layout.cg_function_table);
    const char *fault = check_function_table(process, functions);
    return fault ? fault : check_executor(process, executor, functions);
}

/* A thread that has ended may stay in PHP's table, so only those that the path reaches count. */
static const char *check_threads(const struct php_process *process)
{
    php_thread_list threads = php_list_threads(process);
    const char *fault = threads.count ? "no thread's globals are where its code says" : NULL;
    int tried = 0;
    for (size_t i = 0; i < MIN(threads.count, 16 * THREADS_TRIED) && tried < THREADS_TRIED; i++) {
        if (!php_thread_pointer_of(process, &threads.items[i]))
            continue;
        fault = check_globals(process, threads.items[i].cache);
        tried++;
        if (fault)
            break;
    }
    ARRAY_FREE(threads);
    return fault;
}

int php_check_started(const struct php_process *process, struct error *error)
{
    const struct php_addresses *addresses = &process->runtime->addresses;
    uint64_t flag = addresses->module_initialized;
    uint64_t value = 0;
    int status = proc_read_memory(
        process->pid, process->bias + (flag ? flag : addresses->globals[GLOBAL_GENERATOR_CLASS]),
        &value, flag ? 1 : sizeof(value));
    if (status == -ESRCH)
        return FAIL(error, ESRCH, "process %d has ended", process->pid);
    if (status == -EACCES)
        return FAIL(error, EACCES, "may not read the memory of process %d; run phpperf with sudo",
                    process->pid);
    if (!value)
        return FAIL(error, EAGAIN, "PHP has not started in process %d; try again", process->pid);
    return 0;
}

int php_check_process(const struct php_process *process, struct error *error)
{
    const struct php_runtime *runtime = process->runtime;
    const char *fault = NULL;
    for (int tries = 0;; tries++) {
        int status = php_check_started(process, error);
        if (status < 0)
            return status;
        if (tries == TRIES)
            break;
        fault = check_generator_class(process);
        if (!fault)
            fault = runtime->engine.threading == THREADING_NONE ? check_globals(process, 0)
                                                                : check_threads(process);
        if (!fault)
            return 0;
        if (fault == undecided && tries >= UNDECIDED_TRIES)
            return FAIL(error, EAGAIN, "process %d runs only encoded or odd code now",
                        process->pid);
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
    }
    return FAIL(error, ENOTSUP,
                "cannot profile %s (PHP %s): the layout from %s does not fit process %d (read with "
                "it, %s); " PHP_LAYOUT_FIX,
                runtime->path, runtime->version, runtime->layout_source, process->pid, fault);
}
