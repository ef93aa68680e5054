/* ZTS: each thread has its own globals, which it reaches through the variable tsrm_ls_cache. */
#pragma once

#include "base/array.h"
#include "php/runtime.h"

struct php_thread {
    uint64_t cache;   /* its tsrm_ls_cache */
    uint64_t pthread; /* its pthread_t */
};

typedef ARRAY(struct php_thread) php_thread_list;

/* Fills in process->tls. False while the loader has yet to place the variable. */
bool php_find_tls(struct php_process *process);
/* The path to a place in the block of the loader's module of that number. */
struct tls_path php_dynamic_tls_path(const struct php_runtime *runtime, int32_t module,
                                     int32_t offset);
/* The threads that PHP knows of; none if its table is not found. Release with ARRAY_FREE(). */
php_thread_list php_list_threads(const struct php_process *process);
/* The number that it knows itself by, in its own PID namespace. */
pid_t php_thread_id(const struct php_process *process, const struct php_thread *thread);
/* The thread pointer from which process->tls leads to the thread's cache, or 0 if none does. */
uint64_t php_thread_pointer_of(const struct php_process *process, const struct php_thread *thread);
/* The run-time address of a struct, given its address in `struct engine`. NTS needs no cache. */
uint64_t php_globals_address(const struct php_process *process, uint64_t cache, uint64_t global);
