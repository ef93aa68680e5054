/*
 * Libraries that only the agent uses. Linking libcurl and libmicrohttpd would add about 7 MB and
 * 7 ms to the start of every command.
 */
#pragma once

#include <dlfcn.h>

#include "base/error.h"

/*
 * The library stays loaded. `newest` is the latest addition to it that we call, so one that has
 * that function has them all. `package` is the one that the error says to install.
 */
int dynamic_load(const char *soname, const char *newest, const char *package, void **library,
                 struct error *error);

/* The library's function of that name, with the type that its header declares. */
#define DYNAMIC(library, function) ((__typeof__(function) *)dlsym(library, #function))
