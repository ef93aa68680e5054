#include "analysis/findings.h"

#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "symbol/frames.h"

#define LEAST_SHARE 0.05
#define LEAST_SAMPLES 20

finding_list findings_of(const struct profile *profile, const struct traffic *traffic)
{
    (void)traffic;
    const struct symbols *symbols = profile->symbols;
    finding_list findings = {0};
    int64_t ns = 0;
    PROFILE_FOR_EACH (entry, profile) {
        uint32_t frame = symbol_stack(symbols, entry->stack)->frame;
        if (!strcmp(symbol_string(symbols, symbol_frame_function(symbols, frame)->name), "[gc]"))
            ns += entry->value;
    }
    double share = ns ? (double)ns / (double)profile_total(profile) : 0;
    if (profile_is_time(&profile->info) && share >= LEAST_SHARE &&
        profile_count(profile, ns) >= LEAST_SAMPLES)
        ARRAY_PUSH(findings,
                   (struct finding){
                       .id = "cycle_collector",
                       .title = "The cycle collector runs much",
                       .remedy = "Call gc_disable() around code that builds many objects.",
                       .share = share,
                       .ns = ns,
                       .evidence = xasprintf("%s in [gc].", duration_format(ns).text),
                       .search = xstrdup("[gc]"),
                   });
    return findings;
}

void findings_free(finding_list *findings)
{
    ARRAY_FOR_EACH (finding, *findings) {
        free(finding->evidence);
        free(finding->search);
    }
    ARRAY_FREE(*findings);
}

const char *share_bound_name(enum share_bound bound)
{
    static const char *const names[] = {[SHARE_MEASURED] = "measured",
                                        [SHARE_AT_LEAST] = "at_least",
                                        [SHARE_AT_MOST] = "at_most",
                                        [SHARE_UNKNOWN] = "unknown"};
    return names[bound];
}
