#include "push/dynamic.h"

int dynamic_load(const char *soname, const char *newest, const char *package, void **library,
                 struct error *error)
{
    *library = dlopen(soname, RTLD_LAZY | RTLD_LOCAL);
    if (!*library)
        return FAIL(error, ELIBACC, "%s; install the package %s", dlerror(), package);
    if (!dlsym(*library, newest))
        return FAIL(error, ELIBBAD, "%s; upgrade the package %s", dlerror(), package);
    return 0;
}
