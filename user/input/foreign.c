#include "input/foreign.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "base/array.h"

#define HEAD_BYTES 4096
#define SIGN(text) text, sizeof(text) - 1

#define OLD_TEXT "this is pprof's old text format; convert it with 'go tool pprof -proto FILE'"
#define OLD_BINARY                                                                                 \
    "this is pprof's old binary format, of gperftools; convert it with 'go tool pprof -proto "     \
    "PROGRAM FILE'"
#define CALLGRIND                                                                                  \
    "this is a callgrind file, which holds calls but no stacks; open it in KCachegrind"
#define SPEEDSCOPE                                                                                 \
    "this is a speedscope file, which is only for viewing; give the pprof, folded or phpspy file " \
    "that it was made from"
#define RELI "this is reli's output with opcodes; run reli with --template=phpspy"

static const struct sign {
    const char *bytes;
    size_t size;
    enum {
        AT_START,
        AT_A_LINE,
        IN_JSON
    } place;
    const char *what;
} signs[] = {
    {SIGN("creator: xdebug"), AT_A_LINE,
     "this is Xdebug's cachegrind file, which holds calls but no stacks; open it in KCachegrind"},
    {SIGN("# callgrind format"), AT_START, CALLGRIND},
    {SIGN("events: "), AT_A_LINE, CALLGRIND},
    {SIGN("speedscope.app/file-format"), IN_JSON, SPEEDSCOPE},
    {SIGN("speedscope.app\\/file-format"), IN_JSON, SPEEDSCOPE},
    {SIGN("\"shared\""), IN_JSON, SPEEDSCOPE},
    {SIGN("\"profiles\""), IN_JSON, SPEEDSCOPE},
    {SIGN("0 <VM>::ZEND_"), AT_A_LINE, RELI},
    {SIGN("heap profile: "), AT_START, OLD_TEXT},
    {SIGN("goroutine profile: "), AT_START, OLD_TEXT},
    {SIGN("threadcreate profile: "), AT_START, OLD_TEXT},
    {SIGN("--- "), AT_START, OLD_TEXT}, /* heapz, contention, mutex, threadz, symbol */
    {SIGN("\0\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0"), AT_START, OLD_BINARY},
    {SIGN("\0\0\0\0\3\0\0\0\0\0\0\0"), AT_START, OLD_BINARY},
    {SIGN("PERFILE2"), AT_START,
     "this is perf's own file; fold it with 'perf script' and stackcollapse-perf.pl"},
    {SIGN("<?xml"), AT_START,
     "this is a picture or other XML; give the profile that it was drawn from"},
    {SIGN("<svg"), AT_START, "this is a picture; give the profile that it was drawn from"},
};

const char *foreign_format(const struct buffer *content)
{
    const char *head = buffer_text(content), *end = head + MIN(content->size, HEAD_BYTES);
    head += strspn(head, "\xef\xbb\xbf \t\r\n");
    /* Our own JSON starts with its format, and may hold any name. */
    bool is_json = *head == '{' && head[1 + strspn(head + 1, " \r\n\t")] == '"' &&
                   !strstr(head, "\"period_ns\"") && !strstr(head, "\"weight_ns\"");
    const char *first_end = strchrnul(head, '\n'),
               *opcode = memmem(head, first_end - head, ":ZEND_", strlen(":ZEND_"));
    if (!strncmp(head, "0 ", 2) && opcode && isdigit((unsigned char)opcode[-1]))
        return RELI;
    for (const struct sign *sign = signs; sign < signs + COUNT_OF(signs); sign++) {
        const char *found = head < end ? memmem(head, end - head, sign->bytes, sign->size) : NULL;
        if (found && (sign->place == IN_JSON
                          ? is_json
                          : found == head || (sign->place == AT_A_LINE && found[-1] == '\n')))
            return sign->what;
    }
    return NULL;
}
