#include "input/trace.h"

#include <stdio.h>

#include "base/log.h"
#include "profile/slices.h"
#include "profile/trace_format.h"
#include "symbol/labels.h"

void trace_end(struct reading *reading)
{
    struct profile_info *info = &reading->profile->info;
    if (reading->calls_await_statement)
        info->calls = MAX(info->calls, CALLS_AT_LEAST);
    reading->calls_await_statement = false;
}

int trace_take_header(struct reading *reading, const struct trace_header *header)
{
    struct profile_info *info = &reading->profile->info;
    bool first = !profile_is_time(info);
    enum profile_mode mode;
    if (header->version > TRACE_FORMAT_VERSION)
        return FAIL(reading->error, ENOTSUP,
                    "this trace has format version %lld, and we read up to %d; upgrade phpperf",
                    header->version, TRACE_FORMAT_VERSION);
    if (header->version < 1 || header->period_ns < 1 || !header->mode ||
        !profile_mode_parse(header->mode, &mode))
        return FAIL(reading->error, EBADMSG,
                    "a trace's header needs version, mode and period_ns; restore the line");
    if (!first && mode != info->mode)
        return FAIL(reading->error, EINVAL, "a %s trace follows a %s one; keep them in two files",
                    header->mode, profile_mode_name(info->mode));
    trace_end(reading);
    if (first && reading->options->slices)
        slices_begin(reading->profile);
    info->whole_runs =
        header->whole_runs == 1 && (first || info->whole_runs) ? info->whole_runs + 1 : 0;
    profile_set_time(info, mode,
                     first ? header->period_ns : MIN(info->period_ns, header->period_ns));
    return 0;
}

static void push_id(struct reading *reading, enum label label, long long id)
{
    char text[24];
    snprintf(text, sizeof(text), "%lld", id);
    if (id)
        reading_push_label(reading, label_key(label), text);
}

static void extend_run(struct profile_info *info, int64_t start_ns, int64_t end_ns)
{
    if (info->start_epoch_ns) {
        end_ns = MAX(end_ns, info->start_epoch_ns + info->duration_ns);
        start_ns = MIN(start_ns, info->start_epoch_ns);
    }
    info->start_epoch_ns = start_ns;
    info->duration_ns = end_ns - start_ns;
}

int trace_take_sample(struct reading *reading, const struct trace_fields *fields)
{
    struct profile_info *info = &reading->profile->info;
    int64_t end_ns;
    if (!profile_is_time(info))
        return FAIL(reading->error, EBADMSG,
                    "a sample comes before the trace's header; put back the trace's first line");
    if (!trace_time_parse(fields->time, &end_ns))
        return reading_reject(reading, fields->time,
                              "a sample's time must be like 2026-03-01T14:05:09.123456Z");
    if (fields->weight_ns < 0 || fields->weight_ns >= end_ns)
        return FAIL(reading->error, EBADMSG,
                    "a sample's weight_ns is missing or out of range; correct or remove it");
    if (fields->calls < 0)
        return FAIL(reading->error, EBADMSG,
                    "a sample's calls must be a number from 0; correct or remove it");
    reading->calls = fields->calls;
    reading->calls_await_statement |= fields->calls > 0;
    if (fields->call_counts) {
        enum call_counts stated = call_counts_parse(fields->call_counts);
        info->calls = MAX(info->calls, stated);
        reading->calls_await_statement &= stated == CALLS_NOT_ASKED;
    }
    int64_t start_ns = end_ns - fields->weight_ns;
    if (fields->call_counts || !reading_wants(reading, start_ns, end_ns)) {
        reading_forget_sample(reading);
        return 0;
    }
    extend_run(info, start_ns, end_ns);
    push_id(reading, LABEL_PID, fields->pid);
    push_id(reading, LABEL_THREAD, fields->tid);
    ARRAY_PUSH(reading->parts,
               (struct timed_part){fields->weight_ns, fields->calls, start_ns, end_ns});
    return reading_add_sample(reading, LEAF_FIRST, fields->weight_ns);
}

int trace_drop_last_sample(struct reading *reading)
{
    log_warning("%s:%zu: the last sample is cut short, and is left out", reading->name,
                reading->line_number);
    reading_forget_sample(reading);
    return 0;
}
