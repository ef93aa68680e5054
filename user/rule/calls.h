/* From the values that the kernel read to the markers of a sample's calls. Raw text ends here. */
#pragma once

#include "base/tally.h"
#include "rule/rules.h"
#include "symbol/names.h"

#define DEFAULT_MAX_MARKERS 1000

struct call_options {
    const struct rules *rules; /* NULL without --calls */
    int limit;                 /* of distinct markers of one kind */
    int64_t memory_ns;         /* one that is unused for this long gives up its place; 0: never */
};

struct calls;

struct calls *calls_new(const struct call_options *options, const struct names *names,
                        struct tally *tally);
void calls_free(struct calls *calls);

/*
 * Takes every sample with values, in order, also one that is then left out. Returns the markers'
 * names by call, which last until the next call of this.
 */
const char *const *calls_take_sample(struct calls *calls, const struct sample_record *sample,
                                     const struct values_record *values);
/* Whether the leaf of a SAMPLE_CALL counts. Other probes only serve to remember. */
bool calls_is_counted(const struct calls *calls, const struct sample_record *sample,
                      const struct values_record *values);
void calls_take_curl_option(struct calls *calls, const struct curl_record *record);
void calls_forget_handles(struct calls *calls);
/* While a probe that sets up handles is missing, what is remembered of them may be wrong. */
void calls_set_remembering(struct calls *calls, bool is_on);
