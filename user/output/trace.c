#include "output/trace.h"

#include <inttypes.h>
#include <string.h>

#include "output/quoted.h"
#include "output/usage.h"
#include "profile/trace_format.h"
#include "symbol/frames.h"
#include "symbol/labels.h"

long trace_write_header(FILE *out, bool json, const struct profile_info *info)
{
    long size = fprintf(
        out,
        json ? "{\"format\":\"%s\",\"version\":%d,\"mode\":\"%s\",\"period_ns\":%" PRId64
             : "# %s version=%d mode=%s period_ns=%" PRId64,
        TRACE_FORMAT_NAME, TRACE_FORMAT_VERSION, profile_mode_name(info->mode), info->period_ns);
    if (info->whole_runs)
        size += fprintf(out, json ? ",\"whole_runs\":%u" : " whole_runs=%u", info->whole_runs);
    fputs(json ? "}\n" : "\n", out);
    return size - 1;
}

static void append_labels(struct buffer *out, bool json, const struct symbols *symbols,
                          uint32_t set)
{
    size_t count;
    const struct symbol_label *labels = symbol_labels(symbols, set, &count);
    const char *comma = "";
    for (size_t i = 0; i < count; i++) {
        const char *key = symbol_string(symbols, labels[i].key);
        if (label_by_key(key) == LABEL_PID || label_by_key(key) == LABEL_THREAD)
            continue; /* every sample has those as fields */
        buffer_append_text(out, json ? comma : " ");
        /* A variable's key may hold what would end a bare one. */
        if (json || strpbrk(key, " ="))
            quoted_append(out, key);
        else
            buffer_append_text(out, key);
        buffer_append_text(out, json ? ":" : "=");
        quoted_append(out, symbol_string(symbols, labels[i].value));
        comma = ",";
    }
}

static void append_json_frame(struct buffer *out, const struct symbols *symbols, uint32_t frame)
{
    const struct symbol_function *function = symbol_frame_function(symbols, frame);
    buffer_append_text(out, "{\"name\":");
    quoted_append(out,
                  function->name ? symbol_string(symbols, function->name) : UNKNOWN_FRAME_NAME);
    if (function->file) {
        buffer_append_text(out, ",\"file\":");
        quoted_append(out, symbol_string(symbols, function->file));
    }
    uint32_t line = symbol_frame(symbols, frame)->line;
    if (line)
        buffer_printf(out, ",\"line\":%u", line);
    buffer_printf(out, ",\"kind\":\"%s\"}", trace_kind_name(function->kind));
}

static void append_text(struct buffer *out, const struct sample *sample, const frame_list *frames)
{
    buffer_printf(out, " frames=%zu", frames->count);
    append_labels(out, false, sample->symbols, sample->labels);
    ARRAY_FOR_EACH (frame, *frames) {
        buffer_append_text(out, "\n    ");
        symbol_append_frame_name(out, sample->symbols, *frame, true);
    }
    buffer_append_text(out, "\n\n");
}

static void append_json(struct buffer *out, const struct sample *sample, const frame_list *frames)
{
    buffer_append_text(out, ",\"labels\":{");
    append_labels(out, true, sample->symbols, sample->labels);
    buffer_append_text(out, "},\"frames\":[");
    ARRAY_FOR_EACH (frame, *frames) {
        buffer_append_text(out, frame > frames->items ? "," : "");
        append_json_frame(out, sample->symbols, *frame);
    }
    buffer_append_text(out, "]}\n");
}

void trace_write_sample(FILE *out, bool json, const struct sample *sample,
                        const struct usage *usage, int64_t epoch_ns)
{
    static const char *const states[] = {
        [THREAD_RUNNING] = "running", [THREAD_RUNNABLE] = "runnable", [THREAD_BLOCKED] = "blocked"};
    struct buffer text = {0};
    buffer_printf(
        &text,
        json ? "{\"time\":\"%s\",\"pid\":%d,\"tid\":%d,\"state\":\"%s\",\"weight_ns\":%" PRId64
             : "%s pid=%d tid=%d state=%s weight_ns=%" PRId64,
        trace_time_format(epoch_ns).text, sample->pid, sample->tid, states[sample->state],
        sample->ns);
    if (sample->is_continued)
        buffer_append_text(&text, json ? ",\"continued\":true" : " continued=1");
    if (sample->is_call)
        buffer_append_text(&text, json ? ",\"calls\":1" : " calls=1");
    if (usage)
        usage_append_fields(&text, json, usage);
    frame_list frames = {0};
    if (sample->state != THREAD_RUNNING)
        ARRAY_PUSH(frames, symbol_intern_wait_frame(sample->symbols, sample->state));
    for (uint32_t id = sample->stack; id; id = symbol_stack(sample->symbols, id)->caller)
        ARRAY_PUSH(frames, symbol_stack(sample->symbols, id)->frame);
    (json ? append_json : append_text)(&text, sample, &frames);
    fwrite(text.data, 1, text.size, out);
    ARRAY_FREE(frames);
    buffer_free(&text);
}

/* It has the form of a sample with no weight, which readers that know no counts pass over. */
void trace_write_call_counts(FILE *out, bool json, enum call_counts counts, int64_t epoch_ns)
{
    if (counts != CALLS_NOT_ASKED)
        fprintf(out,
                json ? "{\"time\":\"%s\",\"weight_ns\":0,\"call_counts\":\"%s\",\"frames\":[]}\n"
                     : "%s weight_ns=0 call_counts=%s frames=0\n",
                trace_time_format(epoch_ns).text, call_counts_name(counts));
}
