/* inspect_runtime PID|PATH...: prints all that one finder makes of each, as lines of JSON. */
#include <dirent.h>
#include <jansson.h>
#include <limits.h>
#include <stdio.h>

#include "base/text.h"
#include "php/runtime.h"
#include "proc/memory.h"

static void put(json_t *object, const char *key, uint64_t value)
{
    json_object_set_new(object, key, json_integer((json_int_t)value));
}

static void describe_runtime(json_t *out, const struct php_runtime *runtime)
{
    json_object_set_new(out, "version", json_string(runtime->version));
    json_object_set_new(out, "sapi", json_string(runtime->sapi));
    json_object_set_new(out, "source", json_string(runtime->layout_source));
    put(out, "id", (uintptr_t)runtime); /* no runtime is freed here */
    put(out, "server", runtime->engine.server);
    put(out, "executor_globals", runtime->engine.executor_globals);
    put(out, "gc_globals", runtime->engine.gc_globals);
    put(out, "frameless_functions", runtime->engine.frameless_functions);
    put(out, "module_initialized", runtime->addresses.module_initialized);
    put(out, "current_frame_offset", runtime->addresses.current_frame_offset);
    put(out, "allocator", runtime->addresses.allocator);
    put(out, "alloc_pages", runtime->addresses.slow_paths.pages);
    put(out, "alloc_huge", runtime->addresses.slow_paths.huge);
    put(out, "alloc_small_slow", runtime->addresses.slow_paths.slots_start);
    put(out, "tls_slot", runtime->addresses.tls.slot);
    put(out, "tls_offset", runtime->addresses.tls_offset);
    json_t *candidates = json_array();
    const struct code_facts *table = &runtime->addresses.thread_table;
    for (size_t i = 0; i < table->address_count; i++)
        json_array_append_new(candidates, json_integer((json_int_t)table->addresses[i]));
    json_object_set_new(out, "thread_table", candidates);
}

static json_t *thread_pointers(const struct php_process *process)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/task", process->pid);
    json_t *pointers = json_object();
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        long tid;
        if (text_to_long(entry->d_name, 1, INT_MAX, &tid))
            put(pointers, entry->d_name, php_thread_pointer(process, (pid_t)tid));
    }
    if (folder)
        closedir(folder);
    return pointers;
}

static void describe_process(json_t *out, const struct php_process *process)
{
    const struct opcache *opcache = &process->opcache;
    put(out, "bias", process->bias);
    put(out, "has_jit", process->has_jit);
    put(out, "text_is_remapped", process->text_is_remapped);
    put(out, "opcache_size", opcache->end - opcache->start);
    put(out, "opcache_start_time", proc_read_word(process->pid, opcache->start_time));
    put(out, "opcache_manual_restarts", proc_read_word(process->pid, opcache->restarts + 16));
    json_object_set_new(out, "thread_pointers", thread_pointers(process));
}

static int inspect(struct php_finder *finder, const char *target, json_t *out, struct error *error)
{
    struct php_process process = {0};
    long pid = 0;
    int status = text_to_long(target, 1, INT_MAX, &pid)
                     ? php_find_in_process(finder, (pid_t)pid, &process, error)
                     : php_find_in_file(finder, target, &process.runtime, error);
    if (status < 0)
        return status;
    describe_runtime(out, process.runtime);
    if (!pid)
        return 0;
    describe_process(out, &process);
    return php_check_process(&process, error);
}

int main(int argc, char **argv)
{
    struct php_finder_options options = {.debuginfo = getenv("DEBUGINFO"),
                                         .offsets = {getenv("OFFSETS")}};
    struct php_finder *finder;
    struct error error;
    if (php_finder_new(&options, &finder, &error) < 0) {
        fprintf(stderr, "%s\n", error.text);
        return EXIT_FAILURE;
    }
    for (int i = 1; i < argc; i++) {
        json_t *out = json_object();
        int status = inspect(finder, argv[i], out, &error);
        put(out, "errno", -status);
        json_object_set_new(out, "error", json_string(status < 0 ? error.text : ""));
        json_dumpf(out, stdout, 0);
        putchar('\n');
        json_decref(out);
    }
    php_finder_free(finder);
    return EXIT_SUCCESS;
}
