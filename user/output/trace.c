#include "output/trace.h"

#include <inttypes.h>

#include "output/quoted.h"
#include "profile/trace_format.h"
#include "symbol/frames.h"
#include "symbol/labels.h"

void trace_write_header(FILE *out, bool json, const struct profile_info *info)
{
    fprintf(out,
            json ? "{\"format\":\"%s\",\"version\":%d,\"mode\":\"%s\",\"period_ns\":%" PRId64 "}\n"
                 : "# %s version=%d mode=%s period_ns=%" PRId64 "\n",
            TRACE_FORMAT_NAME, TRACE_FORMAT_VERSION, profile_mode_name(info->mode),
            info->period_ns);
}

static void append_labels(struct buffer *out, bool json, const struct profile *profile,
                          uint32_t set)
{
    size_t count;
    const struct symbol_label *labels = symbol_labels(profile->symbols, set, &count);
    const char *comma = "";
    for (size_t i = 0; i < count; i++) {
        const char *key = symbol_string(profile->symbols, labels[i].key);
        if (label_by_key(key) == LABEL_PID || label_by_key(key) == LABEL_THREAD)
            continue; /* every sample has those as fields */
        if (json)
            buffer_printf(out, "%s\"%s\":", comma, key);
        else
            buffer_printf(out, " %s=", key);
        quoted_append(out, symbol_string(profile->symbols, labels[i].value));
        comma = ",";
    }
}

static void append_text(struct buffer *out, const struct profile *profile,
                        const struct trace_sample *sample, const frame_list *frames)
{
    buffer_printf(out, "%s pid=%d tid=%d state=%s weight_ns=%" PRId64 " frames=%zu",
                  trace_time_format(sample->epoch_ns).text, sample->pid, sample->tid, sample->state,
                  sample->ns, frames->count);
    append_labels(out, false, profile, sample->labels);
    for (size_t i = frames->count; i-- > 0;) {
        buffer_append_text(out, "\n    ");
        symbol_append_frame_name(out, profile->symbols, frames->items[i], true);
    }
    buffer_append_text(out, "\n\n");
}

static void append_json_frame(struct buffer *out, const struct profile *profile, uint32_t frame)
{
    const struct symbol_function *function = symbol_frame_function(profile->symbols, frame);
    buffer_append_text(out, "{\"name\":");
    quoted_append(out, function->name ? symbol_string(profile->symbols, function->name)
                                      : UNKNOWN_FRAME_NAME);
    if (function->file) {
        buffer_append_text(out, ",\"file\":");
        quoted_append(out, symbol_string(profile->symbols, function->file));
    }
    uint32_t line = symbol_frame(profile->symbols, frame)->line;
    if (line)
        buffer_printf(out, ",\"line\":%u", line);
    buffer_printf(out, ",\"kind\":\"%s\"}", trace_kind_name(function->kind));
}

static void append_json(struct buffer *out, const struct profile *profile,
                        const struct trace_sample *sample, const frame_list *frames)
{
    buffer_printf(out,
                  "{\"time\":\"%s\",\"pid\":%d,\"tid\":%d,\"state\":\"%s\",\"weight_ns\":%" PRId64
                  ",\"labels\":{",
                  trace_time_format(sample->epoch_ns).text, sample->pid, sample->tid, sample->state,
                  sample->ns);
    append_labels(out, true, profile, sample->labels);
    buffer_append_text(out, "},\"frames\":[");
    for (size_t i = frames->count; i-- > 0;) {
        append_json_frame(out, profile, frames->items[i]);
        buffer_append_text(out, i ? "," : "");
    }
    buffer_append_text(out, "]}\n");
}

void trace_write_sample(FILE *out, bool json, const struct profile *profile,
                        const struct trace_sample *sample)
{
    struct buffer text = {0};
    frame_list frames = {0};
    symbol_stack_frames(profile->symbols, sample->stack, &frames);
    (json ? append_json : append_text)(&text, profile, sample, &frames);
    fwrite(text.data, 1, text.size, out);
    ARRAY_FREE(frames);
    buffer_free(&text);
}
