#include "request/choice.h"

#include <string.h>

#include "base/text.h"
#include "request/endpoints.h"
#include "request/facts.h"

bool request_choice_parse_status(struct request_choice *choice, const char *text)
{
    long status;
    bool is_class = *text >= '1' && *text <= '9' && !strcasecmp(text + 1, "xx");
    if (is_class)
        status = (*text - '0') * 100;
    else if (!text_to_long(text, 100, 999, &status))
        return false;
    choice->least_status = (int)status;
    choice->most_status = (int)status + (is_class ? 99 : 0);
    return true;
}

static bool has_id(const struct request_record *request, const char *id)
{
    if (*request->request_id && !strcasecmp(id, request->request_id))
        return true;
    size_t size = strlen(id), version_size = strlen("00-");
    if (size > version_size + TRACE_ID_DIGITS && id[version_size - 1] == '-' &&
        id[version_size + TRACE_ID_DIGITS] == '-') {
        id += version_size;
        size = TRACE_ID_DIGITS;
    }
    /* Tempo and Jaeger show a trace id without its leading zeros. */
    size_t zeros = strspn(request->trace_id, "0"), whole = strlen(request->trace_id);
    return size && size <= whole && whole - size <= zeros &&
           !strncasecmp(id, request->trace_id + whole - size, size);
}

bool request_choice_keeps(const struct request_choice *choice, const struct request_record *request)
{
    /* An unfinished request's status may still change. */
    if (choice->most_status && (request->is_unfinished || request->status < choice->least_status ||
                                request->status > choice->most_status))
        return false;
    return request->duration_ns >= choice->slower_than_ns &&
           request->start_epoch_ns + request->duration_ns >= choice->since_epoch_ns &&
           (!choice->until_epoch_ns || request->start_epoch_ns < choice->until_epoch_ns) &&
           (!choice->id || has_id(request, choice->id)) &&
           (!choice->endpoint || endpoint_matches(choice->endpoint, request_name(request)));
}

bool request_choice_is_biased(const struct request_choice *choice)
{
    return choice->id || choice->slower_than_ns || choice->most_status;
}
