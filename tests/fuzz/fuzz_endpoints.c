/* A route on the first line, then request lines. No query reaches an endpoint's name. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "request/endpoints.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buffer text = {0};
    buffer_append(&text, data, size);
    char *rest = text.data, *route = xstrdup(strsep(&rest, "\n"));
    struct endpoint_options options = {.routes = {.items = (const char **)&route, .count = 1}};
    struct endpoints *endpoints = endpoints_new(&options);
    while (rest) {
        char *line = xstrdup(strsep(&rest, "\n")); /* so that reading past its end shows */
        endpoints_name(endpoints, NULL, line);
        const char *name = endpoints_name(endpoints, "GET", line);
        if (strchr(name, '?') && strcmp(name + strlen("GET "), route) != 0)
            abort();
        free(line);
    }
    endpoints_free(endpoints);
    free(route);
    buffer_free(&text);
    return 0;
}
