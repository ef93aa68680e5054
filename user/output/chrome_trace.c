/*
 * A request is a slice on its thread's track, with its frames as slices inside it. Times are whole
 * microseconds from the first request's start: readers add fractions inexactly, and a slice that
 * then ends after its parent is dropped.
 */
#include "output/chrome_trace.h"

#include <inttypes.h>

#include "output/flame.h"
#include "output/quoted.h"
#include "output/request_facts.h"
#include "output/script_json.h"
#include "output/timeline.h"
#include "request/facts.h"
#include "symbol/labels.h"

/* Above any id that Linux gives a thread. */
#define FIRST_SPARE_TRACK (1 << 22)

struct slice {
    int64_t start_us, end_us;
    uint32_t frame;                    /* of a function's slice */
    const struct request_event *event; /* of a wait or of a call's start; else NULL */
};

struct writer {
    FILE *out;
    const struct request_record *request;
    int64_t start_us, track; /* the request's */
    int64_t thread_free_us, spare_free_us, spare_track;
    struct timeline timeline;
    frame_list frames;
    ARRAY(struct slice) slices; /* each before those inside it */
    ARRAY(size_t) open;         /* by depth, an index in slices */
    struct buffer text;
};

static void write_text(struct writer *writer, const char *prefix, const char *text)
{
    buffer_clear(&writer->text);
    quoted_append(&writer->text, text);
    fprintf(writer->out, "%s%s", prefix, writer->text.data);
}

/* The caller adds fields and the closing brace. */
static void begin_event(struct writer *writer, char phase, const char *category, const char *name,
                        int64_t us)
{
    fprintf(writer->out,
            ",\n{\"ph\":\"%c\",\"cat\":\"%s\",\"pid\":%d,\"tid\":%" PRId64 ",\"ts\":%" PRId64,
            phase, category, writer->request->pid, writer->track, writer->start_us + us);
    write_text(writer, ",\"name\":", name);
}

static void name_track(struct writer *writer, const char *what, const char *name)
{
    begin_event(writer, 'M', "__metadata", what, 0);
    write_text(writer, ",\"args\":{\"name\":", name);
    fputs("}}", writer->out);
}

/* Slices of one track must nest, so a request that overlaps another gets a track beside it. */
static void choose_track(struct writer *writer, const struct request_record *before)
{
    const struct request_record *request = writer->request;
    int64_t end_us = writer->start_us + timeline_us(request->duration_ns);
    bool is_new_process = !before || before->pid != request->pid;
    bool is_new_track = is_new_process || before->tid != request->tid;
    if (is_new_track) {
        writer->thread_free_us = 0;
        writer->spare_free_us = INT64_MAX;
    }
    if (writer->start_us >= writer->thread_free_us) {
        writer->track = request->tid;
        writer->thread_free_us = end_us;
    } else {
        is_new_track = writer->start_us < writer->spare_free_us;
        writer->track = writer->spare_track += is_new_track;
        writer->spare_free_us = end_us;
    }
    if (is_new_process) {
        const char *pool =
            symbol_label_value(request->symbols, request->labels, label_key(LABEL_POOL));
        name_track(writer, "process_name", pool ?: "php");
    }
    if (is_new_track)
        name_track(writer, "thread_name", writer->track == request->tid ? "worker" : "overlapping");
}

static void write_request(struct writer *writer)
{
    const struct request_record *request = writer->request;
    begin_event(writer, 'X', "request", request_name(request), 0);
    fprintf(writer->out, ",\"dur\":%" PRId64, timeline_us(request->duration_ns));
    json_t *facts = request_rare_facts(request);
    json_object_update_new(facts, json_pack("{sI sI sI sI}", "start_epoch_us",
                                            (json_int_t)timeline_us(request->start_epoch_ns),
                                            "cpu_ns", (json_int_t)request->cpu_ns, "blocked_ns",
                                            (json_int_t)request->blocked_ns, "runnable_ns",
                                            (json_int_t)request->runnable_ns));
    if (request->status)
        json_object_set_new(facts, "status", json_integer(request->status));
    if (request->peak_bytes)
        json_object_set_new(facts, "peak_bytes", json_integer((json_int_t)request->peak_bytes));
    script_json_write(writer->out, ",\"args\":", facts);
    fputc('}', writer->out);
}

static void close_slices(struct writer *writer, size_t depth, int64_t end_us)
{
    while (writer->open.count > depth)
        writer->slices.items[writer->open.items[--writer->open.count]].end_us = end_us;
}

static void cut_slices(struct writer *writer)
{
    int64_t free_us = 0;
    writer->slices.count = 0;
    timeline_lay_out(&writer->timeline, writer->request);
    ARRAY_FOR_EACH (piece, writer->timeline.pieces) {
        const struct request_event *event = piece->event;
        close_slices(writer, piece->continued, free_us);
        symbol_stack_frames(writer->request->symbols, event->stack, &writer->frames);
        for (size_t depth = piece->continued; depth < writer->frames.count; depth++) {
            ARRAY_PUSH(writer->open, writer->slices.count);
            ARRAY_PUSH(writer->slices, (struct slice){.start_us = piece->start_us,
                                                      .frame = writer->frames.items[depth]});
        }
        if (event->is_call || event->state != THREAD_RUNNING)
            ARRAY_PUSH(writer->slices, (struct slice){piece->start_us, piece->end_us, 0, event});
        free_us = piece->end_us;
    }
    close_slices(writer, 0, free_us);
}

static void write_slice(struct writer *writer, const struct slice *slice)
{
    const struct symbols *symbols = writer->request->symbols;
    const struct request_event *event = slice->event;
    bool is_call = event && event->is_call;
    uint32_t frame = is_call ? symbol_stack(symbols, event->stack)->frame : slice->frame;
    const struct symbol_function *function = symbol_frame_function(symbols, frame);
    const char *name = function->name ? symbol_string(symbols, function->name) : UNKNOWN_FRAME_NAME;
    if (is_call) {
        begin_event(writer, 'i', "call", name, slice->start_us);
        fputs(",\"s\":\"t\"}", writer->out);
        return;
    }
    if (slice->start_us == slice->end_us)
        return;
    begin_event(writer, 'X', flame_kind_key(event ? FUNCTION_WAIT : function->kind),
                event ? wait_frame_name(event->state) : name, slice->start_us);
    fprintf(writer->out, ",\"dur\":%" PRId64, slice->end_us - slice->start_us);
    /* Others have no arguments, which speedscope would add to their names. */
    if (event && event->thinning)
        fprintf(writer->out, ",\"args\":{\"stands_for_ns\":%" PRId64 "}",
                request_event_weight(event));
    fputc('}', writer->out);
}

static int by_thread_and_start(const void *left, const void *right)
{
    const struct request_record *a = left, *b = right;
    return ORDER(a->pid, b->pid) ?: ORDER(a->tid, b->tid) ?: ORDER(a->start_epoch_ns, b->start_epoch_ns);
}

void chrome_trace_write(FILE *out, const struct request_record *requests, size_t count)
{
    struct writer writer = {.out = out, .spare_track = FIRST_SPARE_TRACK};
    ARRAY(struct request_record) sorted = {0};
    int64_t origin_us = INT64_MAX;
    for (size_t i = 0; i < count; i++) {
        ARRAY_PUSH(sorted, requests[i]);
        origin_us = MIN(origin_us, timeline_us(requests[i].start_epoch_ns));
    }
    ARRAY_SORT(sorted, by_thread_and_start);
    fputs("{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n"
          "{\"ph\":\"M\",\"cat\":\"__metadata\",\"pid\":0,\"tid\":0,\"ts\":0,\"name\":\"version\","
          "\"args\":{\"exporter\":\"phpperf " PHPPERF_VERSION "\"}}",
          out);
    ARRAY_FOR_EACH (request, sorted) {
        const struct request_record *before = writer.request;
        writer.request = request;
        writer.start_us = timeline_us(request->start_epoch_ns) - origin_us;
        choose_track(&writer, before);
        write_request(&writer);
        cut_slices(&writer);
        ARRAY_FOR_EACH (slice, writer.slices)
            write_slice(&writer, slice);
    }
    fputs("\n]}\n", out);
    timeline_free(&writer.timeline);
    ARRAY_FREE(writer.frames);
    ARRAY_FREE(writer.slices);
    ARRAY_FREE(writer.open);
    ARRAY_FREE(sorted);
    buffer_free(&writer.text);
}
