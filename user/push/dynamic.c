#include "push/dynamic.h"

#include <dlfcn.h>
#include <string.h>

int dynamic_load(const char *soname, const char *package, const struct dynamic_function *functions,
                 size_t count, struct error *error)
{
    void *library = dlopen(soname, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return FAIL(error, ELIBACC, "%s; install the package %s", dlerror(), package);
    for (size_t i = 0; i < count; i++) {
        void *address = dlsym(library, functions[i].name);
        if (!address)
            return FAIL(error, ELIBBAD, "%s; upgrade the package %s", dlerror(), package);
        memcpy(functions[i].pointer, (const void *)&address, sizeof(address));
    }
    return 0;
}
