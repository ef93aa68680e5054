/* The C function behind an internal PHP function, which its entry in PHP's tables points to. */
#pragma once

#include "php/runtime.h"

struct php_handler {
    const char *class_name, *name; /* in lower case; "" for no class */
    uint64_t address;              /* 0 if the process has no such internal function */
};

/* Fills in the addresses. -EAGAIN while PHP starts, -ENOTSUP if its layout lacks what this needs.
 */
int php_find_handlers(const struct php_process *process, struct php_handler *handlers,
                      size_t count);
/* Whether the process is known never to have run a script, and to have no workers that may have. */
bool php_is_unused(const struct php_process *process);
/* Whether its php.ini turns on opcache.huge_code_pages. PHP must have started. */
bool php_moves_its_code(const struct php_process *process);
