/* The text of /proc/PID/cgroup, whose paths a container may choose. */
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "proc/cgroup.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buffer text = {0};
    buffer_append(&text, data, size);
    struct workload workload;
    workload_parse(text.data, &workload);
    if (!strstr(text.data, workload.container) || !strstr(text.data, workload.unit) ||
        strpbrk(workload.pod, "/\n_"))
        abort();
    buffer_free(&text);
    return 0;
}
