/* What the doctor prints: a line for each check, and under it the fix. */
#pragma once

#include <stdio.h>

enum verdict {
    VERDICT_OK,
    VERDICT_WARNING, /* sampling works, with something missing */
    VERDICT_FAILURE,
    VERDICTS
};

struct checks {
    FILE *out;
    int counts[VERDICTS];
};

/* Like every error, the text is "what is wrong; what to do". The second part gets its own line. */
void checks_add(struct checks *checks, enum verdict verdict, const char *topic, const char *format,
                ...) __attribute__((format(printf, 4, 5)));
void checks_conclude(const struct checks *checks);
