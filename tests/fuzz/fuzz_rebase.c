/* Any pprof file, gzipped or not, rebased onto the fuzzer itself: what comes out must be whole. */
#include <stdlib.h>

#include "pprof/gzip.h"
#include "rebase/rebase.h"

#define MAX_SIZE (1 << 20)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int decode(struct buffer *content, size_t max_size, struct pprof_file *profile)
{
    struct error error;
    int result = gzip_detect(content) ? gzip_expand(content, max_size, &error) : 0;
    if (result == 0)
        result = pprof_file_decode(profile, content, max_size, &error);
    buffer_free(content);
    return result;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct binfile *binary;
    struct error error;
    if (!binary && binfile_open_path("/proc/self/exe", &binary, &error) < 0)
        abort();
    struct buffer content = {0};
    buffer_append(&content, data, size);
    struct pprof_file profile = {0};
    struct rebase_outcome outcome;
    struct rebase_options options = {.has_load_address = size % 2};
    if (decode(&content, MAX_SIZE, &profile) == 0 &&
        rebase(&profile, binary, &options, &outcome, &error) == 0) {
        pprof_file_encode(&profile, &content);
        pprof_file_free(&profile);
        if (decode(&content, (size_t)MAX_SIZE * 2, &profile) < 0)
            abort();
    }
    pprof_file_free(&profile);
    return 0;
}
