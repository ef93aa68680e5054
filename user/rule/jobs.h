/* From the values that the kernel read to the job that a sample is in. Raw text ends here. */
#pragma once

#include "rule/rules.h"
#include "symbol/names.h"

struct job_finder;

/* Without `splits_requests`, none is found inside a request that a server gave PHP. */
struct job_finder *job_finder_new(const struct rules *rules, const struct names *names,
                                  bool splits_requests);
void job_finder_free(struct job_finder *finder);
/* `values` may be NULL. The result lasts until the next call. */
const struct job_sighting *job_find(struct job_finder *finder, const struct sample_record *sample,
                                    const struct values_record *values);
