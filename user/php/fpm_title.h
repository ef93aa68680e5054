/* FPM writes each process's role over its command line. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define FPM_MAX_POOL 80
#define FPM_POOL_SIZE (FPM_MAX_POOL + sizeof("..."))

/* Sets `pool` if it finds one: in `title`, which is the first argument, or else in the process. */
void fpm_find_pool(pid_t pid, const char *title, size_t size, char pool[FPM_POOL_SIZE]);
bool fpm_is_master(pid_t pid);
