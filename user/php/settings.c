#include "php/settings.h"

#include <string.h>

#include "base/text.h"
#include "php/tables.h"
#include "proc/memory.h"
#include "proc/status.h"

/* These are alike in every version. Finding a setting that each PHP has shows that they hold. */
#define DIRECTIVES_BEFORE_OBJECTS 24 /* EG(ini_directives), from EG(objects_store) */
#define VALUE_IN_ENTRY 40            /* of zend_ini_entry */
#define KNOWN_SETTING "precision"
#define MAX_COMMAND_LINE 4096

struct setting {
    bool exists;
    char text[16];
};

static struct setting read_setting(const struct php_process *process,
                                   const struct php_table *directives, const char *name)
{
    uint64_t entry = php_table_look_up(process, directives, name);
    uint64_t value = entry ? proc_read_word(process->pid, entry + VALUE_IN_ENTRY) : 0;
    struct setting setting = {.exists = entry};
    if (value)
        proc_read_some(process->pid, value + process->runtime->layout.string_val, setting.text,
                       sizeof(setting.text) - 1);
    return setting;
}

/* As zend_ini_parse_bool() has it. */
static bool is_on(struct setting setting)
{
    return !strcasecmp(setting.text, "on") || !strcasecmp(setting.text, "yes") ||
           !strcasecmp(setting.text, "true") || strtol(setting.text, NULL, 10);
}

static struct php_table copy_directives(const struct php_process *process)
{
    const struct php_runtime *php = process->runtime;
    if (php->layout.eg_objects_buckets == ABSENT || php->layout.bucket_hash == ABSENT)
        return (struct php_table){0};
    uint64_t objects =
        php_any_globals(process, php->engine.executor_globals) + php->layout.eg_objects_buckets;
    return php_table_copy(process,
                          proc_read_word(process->pid, objects - DIRECTIVES_BEFORE_OBJECTS));
}

/* A script can have -S among its own arguments, but the cli turns on implicit_flush for it. */
static bool is_built_in_server(const struct php_process *process,
                               const struct php_table *directives)
{
    struct buffer line = {0};
    proc_read_file(process->pid, "cmdline", &line, MAX_COMMAND_LINE);
    bool has_option = line.size && memmem(line.data, line.size, "\0-S", 3);
    buffer_free(&line);
    return has_option && !is_on(read_setting(process, directives, "implicit_flush"));
}

/* XDEBUG_MODE overrides the setting, and FPM wipes its environment. So go by what Xdebug does. */
static bool has_xdebug(const struct php_process *process, const struct proc_maps *maps)
{
    uint64_t hook = process->runtime->addresses.execute_hook;
    const struct proc_mapping *mapping =
        hook ? proc_maps_find(maps, proc_read_word(process->pid, process->bias + hook)) : NULL;
    return mapping && text_starts_with(basename(mapping->path), "xdebug");
}

bool php_read_settings(const struct php_process *process, const struct proc_maps *maps,
                       struct php_settings *settings)
{
    if (php_check_started(process, NULL) < 0)
        return false;
    struct php_table directives = copy_directives(process);
    struct setting enable = read_setting(process, &directives, "opcache.enable");
    enum server server = process->runtime->engine.server;
    bool is_script = server == SERVER_BUILT_IN ? !is_built_in_server(process, &directives)
                                               : !strcmp(process->runtime->sapi, "phpdbg");
    *settings = (struct php_settings){
        .is_script = is_script,
        .is_server = server && !is_script,
        .is_opcache_loaded = enable.exists,
        .is_opcache_enabled = is_on(enable),
        .validates_timestamps =
            is_on(read_setting(process, &directives, "opcache.validate_timestamps")),
        .revalidate_s =
            strtol(read_setting(process, &directives, "opcache.revalidate_freq").text, NULL, 10),
        .has_xdebug = has_xdebug(process, maps),
    };
    /* Last, as a process that ended meanwhile would seem to lack the others. */
    settings->is_opcache_known = text_to_long(
        read_setting(process, &directives, KNOWN_SETTING).text, -1, INT32_MAX, &(long){0});
    free(directives.buckets);
    return php_check_started(process, NULL) == 0;
}
