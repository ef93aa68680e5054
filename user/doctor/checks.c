#include "doctor/checks.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

#define TOPIC_WIDTH 13

void checks_add(struct checks *checks, enum verdict verdict, const char *topic, const char *format,
                ...)
{
    static const char *const words[VERDICTS] = {"ok", "warn", "FAIL"};
    char *raw;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&raw, format, arguments);
    va_end(arguments);
    if (size < 0)
        out_of_memory();
    char *text = text_clean_copy(raw);
    free(raw);

    const char *fix = verdict == VERDICT_OK ? NULL : strstr(text, "; ");
    fprintf(checks->out, "%-5s %-*s %.*s\n", words[verdict], TOPIC_WIDTH, topic,
            (int)(fix ? (size_t)(fix - text) : strlen(text)), text);
    if (fix)
        fprintf(checks->out, "%-5s %-*s fix:%s\n", "", TOPIC_WIDTH, "", fix + 1);
    fflush(checks->out);
    checks->counts[verdict]++;
    free(text);
}

void checks_conclude(const struct checks *checks)
{
    int failures = checks->counts[VERDICT_FAILURE], warnings = checks->counts[VERDICT_WARNING];
    if (failures)
        fprintf(checks->out, "\n%d check%s failed.\n", failures, text_plural(failures));
    else if (warnings)
        fprintf(checks->out, "\nphpperf works here, with %d warning%s.\n", warnings,
                text_plural(warnings));
    else
        fputs("\nphpperf works here.\n", checks->out);
}
