#pragma once

#include "php/runtime.h"
#include "proc/maps.h"

/* Fills in process->opcache and has_jit, or leaves them zero. */
void php_find_opcache(const struct proc_maps *maps, struct php_process *process);
/* 1 if the JIT has compiled anything, 0 if not, or a negative errno. */
int php_jit_has_code(pid_t pid, const struct opcache *opcache);
