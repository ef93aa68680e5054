#include "output/writers.h"
#include "pprof/encode.h"

void pprof_write(FILE *out, const struct profile *profile, const struct output_options *options)
{
    (void)options; /* it always holds lines and labels, and its readers choose */
    size_t count;
    const struct profile_entry *entries = profile_entries(profile, &count);
    struct buffer gzipped = {0};
    pprof_encode(profile, entries, count, &gzipped);
    fwrite(gzipped.data, 1, gzipped.size, out);
    buffer_free(&gzipped);
}
