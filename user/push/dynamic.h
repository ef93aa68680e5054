/*
 * Libraries that only the agent uses. Linking libcurl and libmicrohttpd would add about 7 MB and
 * 7 ms to the start of every command.
 */
#pragma once

#include <stddef.h>

#include "base/error.h"

struct dynamic_function {
    const char *name;
    void *pointer; /* the address of the function pointer to set */
};

/* The library stays loaded. `package` is the one that the error says to install. */
int dynamic_load(const char *soname, const char *package, const struct dynamic_function *functions,
                 size_t count, struct error *error);
