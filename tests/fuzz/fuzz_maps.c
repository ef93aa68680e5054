/* The text of /proc/PID/maps, whose paths a target chooses. */
#include <string.h>

#include "proc/maps.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct proc_maps maps = {0};
    buffer_append(&maps.text, data, size);
    proc_maps_parse(&maps);
    ARRAY_FOR_EACH (mapping, maps.mappings) {
        if (strchr(mapping->path, '\n'))
            abort();
        proc_maps_find(&maps, mapping->start);
    }
    proc_maps_free(&maps);
    return 0;
}
