/* What `phpperf heap` prints by default. */
#pragma once

#include "heap/capture.h"
#include "heap/holdings.h"
#include "output/output.h"

struct heap_report {
    const struct capture *capture;
    const struct holdings *holdings;
};

/* options->context is a struct heap_report. */
profile_writer heap_table_write;
/* One line: "99.8% of the 21.3 MiB in use is explained" */
struct amount_text heap_explained(const struct heap_report *report);
