#include "php/handlers.h"

#include <string.h>

#include "base/alloc.h"
#include "base/zend_hash.h"
#include "php/threads.h"
#include "proc/memory.h"

/* PHP's own entries come first, and are far fewer. */
#define MAX_ENTRIES 16384
#define MAX_TRIES 4

/* A copy of a hash table's buckets. Its chains lead through entries that each request frees. */
struct table {
    char *buckets;
    size_t count;
};

static struct table copy_table(const struct php_process *process, uint64_t address)
{
    const struct php_layout *layout = &process->runtime->layout;
    struct table table = {0};
    for (int tries = 0; tries < MAX_TRIES && address; tries++) {
        uint64_t data = proc_read_word(process->pid, address + layout->array_data);
        size_t count = proc_read_number(process->pid, address + layout->array_used, 4);
        count = MIN(count, MAX_ENTRIES);
        table.buckets = xreallocarray(table.buckets, count + 1, MIN(layout->bucket_size, 64));
        if (layout->bucket_size <= 64 &&
            proc_read_memory(process->pid, data, table.buckets, count * layout->bucket_size) == 0 &&
            proc_read_word(process->pid, address + layout->array_data) == data) {
            table.count = count;
            break;
        }
    }
    return table;
}

static uint64_t word_at(const char *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof(word));
    return word;
}

/* What the entry of that name points to, or 0. */
static uint64_t look_up(const struct php_process *process, const struct table *table,
                        const char *name)
{
    const struct php_layout *layout = &process->runtime->layout;
    size_t size = strlen(name) + 1;
    uint64_t hash = zend_hash(name, size - 1);
    char key[MAX_RULE_NAME_BYTES + 1];
    int tries = 0;
    for (size_t i = 0; i < table->count && tries < MAX_TRIES && size <= sizeof(key); i++) {
        const char *bucket = table->buckets + i * layout->bucket_size;
        if (word_at(bucket + layout->bucket_hash) != hash)
            continue;
        tries++;
        if (proc_read_memory(process->pid,
                             word_at(bucket + layout->bucket_key) + layout->string_val, key,
                             size) == 0 &&
            !memcmp(key, name, size))
            return word_at(bucket + layout->bucket_val);
    }
    return 0;
}

static uint64_t handler_of(const struct php_process *process, uint64_t function)
{
    const struct php_layout *layout = &process->runtime->layout;
    bool is_internal = function && proc_read_number(process->pid, function + layout->func_type,
                                                    1) == layout->type_internal;
    return is_internal ? proc_read_word(process->pid, function + layout->func_handler) : 0;
}

static uint64_t compiler_of(const struct php_process *process)
{
    const struct engine *engine = &process->runtime->engine;
    if (engine->threading == THREADING_NONE)
        return php_globals_address(process, 0, engine->compiler_globals);
    php_thread_list threads = php_list_threads(process);
    uint64_t compiler = 0;
    for (size_t i = 0; i < threads.count && !compiler; i++)
        if (php_thread_pointer_of(process, &threads.items[i]))
            compiler =
                php_globals_address(process, threads.items[i].cache, engine->compiler_globals);
    ARRAY_FREE(threads);
    return compiler;
}

int php_find_handlers(const struct php_process *process, struct php_handler *handlers, size_t count)
{
    const struct php_layout *layout = &process->runtime->layout;
    if (layout->func_handler == ABSENT || layout->cg_class_table == ABSENT ||
        layout->class_function_table == ABSENT || layout->bucket_hash == ABSENT)
        return -ENOTSUP;
    int result = php_check_started(process, NULL);
    if (result < 0)
        return result;
    uint64_t compiler = compiler_of(process);
    struct table functions =
        copy_table(process, proc_read_word(process->pid, compiler + layout->cg_function_table));
    struct table classes =
        copy_table(process, proc_read_word(process->pid, compiler + layout->cg_class_table));
    struct table methods = {0};
    const char *class_name = "";
    for (struct php_handler *handler = handlers; handler < handlers + count; handler++) {
        if (*handler->class_name && strcmp(handler->class_name, class_name) != 0) {
            class_name = handler->class_name;
            uint64_t class = look_up(process, &classes, class_name);
            free(methods.buckets);
            methods = copy_table(process, class ? class + layout->class_function_table : 0);
        }
        const struct table *table = *handler->class_name ? &methods : &functions;
        handler->address = handler_of(process, look_up(process, table, handler->name));
    }
    free(methods.buckets);
    free(classes.buckets);
    free(functions.buckets);
    return functions.count && classes.count ? 0 : -EAGAIN;
}

bool php_moves_its_code(const struct php_process *process)
{
    const struct php_runtime *php = process->runtime;
    if (!php->is_executable || !php->addresses.configuration || php->layout.bucket_hash == ABSENT)
        return false;
    struct table settings = copy_table(process, process->bias + php->addresses.configuration);
    uint64_t text = look_up(process, &settings, HUGE_PAGES_SETTING);
    free(settings.buckets);
    uint64_t first = text ? proc_read_number(process->pid, text + php->layout.string_val, 1) : 0;
    return first && first != '0';
}

bool php_is_unused(const struct php_process *process)
{
    const struct php_runtime *php = process->runtime;
    uint64_t stack = 1;
    if (php->engine.server == SERVER_BUILT_IN && php->engine.threading == THREADING_NONE)
        proc_read_memory(process->pid,
                         process->bias + php->engine.executor_globals + php->layout.eg_vm_stack,
                         &stack, sizeof(stack));
    return !stack;
}
