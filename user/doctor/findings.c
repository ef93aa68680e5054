#include "doctor/findings.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

#define TOPIC_WIDTH 13

void findings_add(struct findings *findings, enum verdict verdict, const char *topic,
                  const char *format, ...)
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
    fprintf(findings->out, "%-5s %-*s %.*s\n", words[verdict], TOPIC_WIDTH, topic,
            (int)(fix ? (size_t)(fix - text) : strlen(text)), text);
    if (fix)
        fprintf(findings->out, "%-5s %-*s fix:%s\n", "", TOPIC_WIDTH, "", fix + 1);
    fflush(findings->out);
    findings->counts[verdict]++;
    free(text);
}

void findings_conclude(const struct findings *findings)
{
    int failures = findings->counts[VERDICT_FAILURE], warnings = findings->counts[VERDICT_WARNING];
    if (failures)
        fprintf(findings->out, "\n%d check%s failed.\n", failures, text_plural(failures));
    else if (warnings)
        fprintf(findings->out, "\nphpperf works here, with %d warning%s.\n", warnings,
                text_plural(warnings));
    else
        fputs("\nphpperf works here.\n", findings->out);
}
