/* What the fuzzers of profile readers share. */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "answers.h"
#include "base/text.h"
#include "input/input.h"
#include "output/output.h"
#include "pprof/gzip.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void write_and_read_back(const struct profile *profile,
                                       const struct input_options *options)
{
    size_t count;
    const struct output_format *formats = output_formats(&count);
    for (const struct output_format *format = formats; format < formats + count; format++) {
        struct buffer written = {0};
        struct error error;
        FILE *out = open_memstream(&written.data, &written.size);
        format->write(out, profile, &(struct output_options){.lines = true});
        fclose(out);
        if (!strcmp(format->name, "pprof")) {
            struct input again;
            if (gzip_expand(&written, options->max_size, &error) < 0 ||
                input_parse("again", &written, options, &again, &error) < 0)
                abort();
            if (profile_is_time(&profile->info) &&
                profile_total(again.profile) != profile_total(profile))
                abort();
            if (again.profile->total_calls != profile->total_calls &&
                !profile_is_calls(&profile->info))
                abort();
            profile_free(again.profile);
        }
        buffer_free(&written);
    }
}

/*
 * `start` makes the input a file of one format. It must be refused with an error that names the
 * file, or give a profile that every format can write and that pprof holds whole.
 */
static inline int fuzz_reader(const char *start, size_t start_size, const uint8_t *data,
                              size_t size)
{
    struct buffer content = {0};
    buffer_append(&content, start, start_size);
    buffer_append(&content, data, size);
    struct input input;
    struct error error;
    if (input_parse("input", &content, &(struct input_options){.max_size = 1 << 20, .slices = true},
                    &input, &error) == 0) {
        write_and_read_back(input.profile,
                            &(struct input_options){.max_size = 64 << 20, .slices = true});
        give_answers(input.profile);
        profile_free(input.profile);
    } else if (!text_starts_with(error.text, "input:")) {
        abort();
    }
    buffer_free(&content);
    return 0;
}

#define FUZZ_READER(start, data, size) fuzz_reader(start, sizeof(start) - 1, data, size)
