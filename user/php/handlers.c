#include "php/handlers.h"

#include <stdlib.h>
#include <string.h>

#include "php/tables.h"
#include "proc/memory.h"

static uint64_t handler_of(const struct php_process *process, uint64_t function)
{
    const struct php_layout *layout = &process->runtime->layout;
    bool is_internal = function && proc_read_number(process->pid, function + layout->func_type,
                                                    1) == layout->type_internal;
    return is_internal ? proc_read_word(process->pid, function + layout->func_handler) : 0;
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
    uint64_t compiler = php_any_globals(process, process->runtime->engine.compiler_globals);
    struct php_table functions =
        php_table_copy(process, proc_read_word(process->pid, compiler + layout->cg_function_table));
    struct php_table classes =
        php_table_copy(process, proc_read_word(process->pid, compiler + layout->cg_class_table));
    struct php_table methods = {0};
    const char *class_name = "";
    for (struct php_handler *handler = handlers; handler < handlers + count; handler++) {
        if (*handler->class_name && strcmp(handler->class_name, class_name) != 0) {
            class_name = handler->class_name;
            uint64_t class = php_table_look_up(process, &classes, class_name);
            free(methods.buckets);
            methods = php_table_copy(process, class ? class + layout->class_function_table : 0);
        }
        const struct php_table *table = *handler->class_name ? &methods : &functions;
        handler->address = handler_of(process, php_table_look_up(process, table, handler->name));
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
    struct php_table settings =
        php_table_copy(process, process->bias + php->addresses.configuration);
    uint64_t text = php_table_look_up(process, &settings, HUGE_PAGES_SETTING);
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
