/* The settings that bear on speed, as a live process has them: with its pool's and ini_set()'s. */
#pragma once

#include "php/runtime.h"
#include "proc/maps.h"

struct php_settings {
    bool is_server, is_script; /* neither, if a host embeds it */
    bool is_opcache_known;     /* else the next four say nothing */
    bool is_opcache_loaded, is_opcache_enabled, validates_timestamps;
    int64_t revalidate_s;
    bool has_xdebug; /* at work, as it is not with xdebug.mode=off */
};

/* False while PHP starts, and once it has gone. */
bool php_read_settings(const struct php_process *process, const struct proc_maps *maps,
                       struct php_settings *settings);
