#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_set(struct error *error, const char *format, ...)
{
    if (!error)
        return;
    struct error fresh; /* the arguments may quote the old text */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh.text, sizeof(fresh.text), format, arguments);
    va_end(arguments);
    *error = fresh;
}

void error_prefix(struct error *error, const char *format, ...)
{
    if (!error)
        return;
    char context[sizeof(error->text)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof(context), format, arguments);
    va_end(arguments);
    error_set(error, "%s: %s", context, error->text);
}
