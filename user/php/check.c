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
#define PAUSE_NS (NS_PER_MS / 4)
#define THREADS_TRIED 4
#define FUNCTIONS_TRIED 64
#define FRAMES_TRIED 6
#define MAX_NAME 65536
#define MAX_OPCODES (1U << 24)
#define MAX_LINE (1U << 28)

struct probe {
    const struct php_process *process;
    const struct php_layout *layout;
};

static uint64_t word(const struct probe *probe, uint64_t address)
{
    return proc_read_word(probe->process->pid, address);
}

static uint32_t half(const struct probe *probe, uint64_t address)
{
    uint32_t value = 0;
    proc_read_memory(probe->process->pid, address, &value, sizeof(value));
    return value;
}

static uint8_t byte(const struct probe *probe, uint64_t address)
{
    uint8_t value = 0;
    proc_read_memory(probe->process->pid, address, &value, sizeof(value));
    return value;
}

static bool is_string(const struct probe *probe, uint64_t string)
{
    const struct php_layout *layout = probe->layout;
    uint32_t type_info = half(probe, string + layout->string_type_info);
    uint64_t length = word(probe, string + layout->string_len);
    return (type_info & layout->string_type_mask) == layout->string_type && length &&
           length <= MAX_NAME && byte(probe, string + layout->string_val) &&
           !byte(probe, string + layout->string_val + length);
}

static bool string_equals(const struct probe *probe, uint64_t string, const char *expected)
{
    char text[16];
    size_t size = strlen(expected) + 1;
    return is_string(probe, string) &&
           word(probe, string + probe->layout->string_len) == size - 1 &&
           proc_read_memory(probe->process->pid, string + probe->layout->string_val, text, size) ==
               0 &&
           memcmp(text, expected, size) == 0;
}

/* Each returns what it found wrong, or NULL. */

static const char *check_generator_class(const struct probe *probe)
{
    const struct php_layout *layout = probe->layout;
    uint64_t variable = probe->process->runtime->sites->globals[GLOBAL_GENERATOR_CLASS];
    if (!variable)
        return NULL;
    uint64_t class = word(probe, probe->process->bias + variable);
    if (!string_equals(probe, word(probe, class + layout->class_name), "Generator"))
        return "the class Generator has another name";
    /* No layout says where a class keeps its methods, so each word is tried as their buckets. */
    for (uint64_t offset = 0; offset < layout->class_filename; offset += 8) {
        uint64_t buckets = word(probe, class + offset);
        uint64_t method = word(probe, buckets + layout->bucket_val + layout->zval_value);
        if (method && word(probe, method + layout->func_scope) == class &&
            is_string(probe, word(probe, method + layout->func_name)))
            return NULL;
    }
    return "the class Generator has no method";
}

/* The table starts with the engine's own functions, each filed under its name. */
static const char *check_function_table(const struct probe *probe, uint64_t table)
{
    const struct php_layout *layout = probe->layout;
    uint64_t bucket = word(probe, table + layout->array_data);
    for (int i = 0; i < FUNCTIONS_TRIED; i++, bucket += layout->bucket_size) {
        uint64_t function = word(probe, bucket + layout->bucket_val + layout->zval_value);
        uint64_t name = word(probe, function + layout->func_name);
        uint64_t key = word(probe, bucket + layout->bucket_key);
        /* disable_functions leaves holes, and an extension may replace a function. */
        if (is_string(probe, name) && is_string(probe, key) &&
            word(probe, name + layout->string_len) == word(probe, key + layout->string_len) &&
            byte(probe, function + layout->func_type) == layout->type_internal &&
            !word(probe, function + layout->func_scope))
            return NULL;
    }
    return "the function table does not hold PHP's own functions";
}

static const char *check_user_code(const struct probe *probe, uint64_t function)
{
    const struct php_layout *layout = probe->layout;
    if (!is_string(probe, word(probe, function + layout->func_filename)))
        return "a running function has no file name";
    uint64_t opcodes = word(probe, function + layout->func_opcodes);
    uint32_t count = half(probe, function + layout->func_last);
    if (!count || count > MAX_OPCODES)
        return "a running function has an absurd number of opcodes";
    uint32_t first_line = half(probe, function + layout->func_line_start);
    uint32_t last_line =
        half(probe, opcodes + (uint64_t)(count - 1) * layout->op_size + layout->op_lineno);
    if (!last_line || last_line > MAX_LINE || first_line > last_line)
        return "a running function has absurd line numbers";
    return NULL;
}

static const char *check_function(const struct probe *probe, uint64_t function)
{
    const struct php_layout *layout = probe->layout;
    uint8_t type = byte(probe, function + layout->func_type);
    uint64_t name = word(probe, function + layout->func_name);
    uint64_t scope = word(probe, function + layout->func_scope);
    if (type != layout->type_internal && type != layout->type_user && type != layout->type_eval)
        return "a frame does not point to a function";
    if ((name && !is_string(probe, name)) ||
        (scope && !is_string(probe, word(probe, scope + layout->class_name))))
        return "a running function's name or class is not a string";
    bool has_code = type != layout->type_internal &&
                    !(half(probe, function + layout->func_flags) & layout->acc_trampoline);
    return has_code ? check_user_code(probe, function) : NULL;
}

static const char *check_frames(const struct probe *probe, uint64_t frame)
{
    const struct php_layout *layout = probe->layout;
    bool has_function = !frame;
    for (int i = 0; frame && i < FRAMES_TRIED; i++) {
        uint64_t function = word(probe, frame + layout->frame_func);
        const char *fault = function ? check_function(probe, function) : NULL;
        if (fault)
            return fault;
        has_function |= function != 0;
        frame = word(probe, frame + layout->frame_prev);
    }
    return has_function ? NULL : "no frame has a function";
}

static const char *check_executor(const struct probe *probe, uint64_t executor, uint64_t functions)
{
    const struct php_layout *layout = probe->layout;
    uint64_t its_functions = word(probe, executor + layout->eg_function_table);
    uint64_t frame = word(probe, executor + layout->eg_current_execute_data);
    uint64_t cache_limit = word(probe, executor + layout->eg_symtable_cache_limit);
    uint64_t stack = word(probe, executor + layout->eg_vm_stack);
    if (!frame && !cache_limit && !stack)
        return NULL; /* it has yet to serve a request */
    if ((frame && its_functions != functions) ||
        cache_limit <= executor + layout->eg_symtable_cache ||
        cache_limit > executor + layout->eg_symtable_cache_limit)
        return "executor_globals does not hold what it should";
    uint64_t top = word(probe, executor + layout->eg_vm_stack_top);
    if (!stack || top < stack || top > word(probe, executor + layout->eg_vm_stack_end))
        return "the VM stack's bounds are out of order";
    return check_frames(probe, frame);
}

static const char *check_globals(const struct probe *probe, uint64_t cache)
{
    const struct engine *engine = &probe->process->runtime->engine;
    uint64_t compiler = php_globals_address(probe->process, cache, engine->compiler_globals);
    uint64_t executor = php_globals_address(probe->process, cache, engine->executor_globals);
    uint64_t functions = word(probe, compiler + probe->layout->cg_function_table);
    const char *fault = check_function_table(probe, functions);
    return fault ? fault : check_executor(probe, executor, functions);
}

/* A thread that has ended may stay in PHP's table, so only those that the path reaches count. */
static const char *check_threads(const struct probe *probe)
{
    php_thread_list threads = php_list_threads(probe->process);
    const char *fault = threads.count ? "no thread's globals are where its code says" : NULL;
    int tried = 0;
    for (size_t i = 0; i < MIN(threads.count, 16 * THREADS_TRIED) && tried < THREADS_TRIED; i++) {
        if (!php_thread_pointer_of(probe->process, &threads.items[i]))
            continue;
        fault = check_globals(probe, threads.items[i].cache);
        tried++;
        if (fault)
            break;
    }
    ARRAY_FREE(threads);
    return fault;
}

static int check_started(const struct php_process *process, struct error *error)
{
    const struct php_sites *sites = process->runtime->sites;
    uint64_t flag = sites->module_initialized;
    uint64_t value = 0;
    int status = proc_read_memory(
        process->pid, process->bias + (flag ? flag : sites->globals[GLOBAL_GENERATOR_CLASS]),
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
    struct probe probe = {process, runtime->layout};
    const char *fault = NULL;
    for (int tries = 0;; tries++) {
        int status = check_started(process, error);
        if (status < 0)
            return status;
        if (tries == TRIES)
            break;
        fault = check_generator_class(&probe);
        if (!fault)
            fault = runtime->engine.threading == THREADING_NONE ? check_globals(&probe, 0)
                                                                : check_threads(&probe);
        if (!fault)
            return 0;
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
    }
    return FAIL(error, ENOTSUP,
                "cannot profile %s (PHP %s): the layout from %s does not fit process %d (read with "
                "it, %s); " PHP_LAYOUT_FIX,
                runtime->path, runtime->version, runtime->layout_source, process->pid, fault);
}
