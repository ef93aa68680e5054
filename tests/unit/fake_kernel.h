/*
 * The real path of a record, from the decoder to a sink, fed by a script. The kernel's table of
 * processes and the examiner are stand-ins, so include this in one file of a program.
 */
#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <string.h>

#include "sampler/state.h"
#include "session/pipeline.h"
#include "symbol/frames.h"
#include "symbol/labels.h"

#define FAKE_PIDS 16
#define FAKE_ENGINE 1
#define FAKE_PERIOD_NS 10

static struct {
    struct sampler sampler;
    struct tracker tracker;
    struct php_runtime php;
    struct pipeline *pipeline;
    struct process processes[FAKE_PIDS]; /* a serial of 0: not in the table */
    ARRAY(struct examination) questions, answers;
    uint32_t last_id;
    struct buffer delivered; /* a line for each sample that reached the sink */
} fake;

static struct process *fake_entry(int map, const void *key)
{
    uint32_t pid = *(const uint32_t *)key;
    return map == MAP_PROCESSES && pid < FAKE_PIDS && fake.processes[pid].serial
               ? &fake.processes[pid]
               : NULL;
}

int bpf_map_lookup_elem(int fd, const void *key, void *value)
{
    const struct process *process = fake_entry(fd, key);
    if (process)
        memcpy(value, process, sizeof(*process));
    return process ? 0 : -ENOENT;
}

int bpf_map_update_elem(int fd, const void *key, const void *value, __u64 flags)
{
    struct process *process = fake_entry(fd, key);
    if (process)
        memcpy(process, value, sizeof(*process));
    return process || flags == BPF_ANY ? 0 : -ENOENT;
}

int ring_buffer__consume(struct ring_buffer *rb)
{
    (void)rb;
    return 0;
}

bool examiner_submit(struct examiner *examiner, const struct examination *examination)
{
    (void)examiner;
    ARRAY_PUSH(fake.questions, *examination);
    return true;
}

bool examiner_take(struct examiner *examiner, struct examination *examination)
{
    (void)examiner;
    if (!fake.answers.count)
        return false;
    *examination = fake.answers.items[--fake.answers.count];
    return true;
}

void examiner_run(struct examiner *examiner, struct examination *job)
{
    (void)examiner;
    job->result = -ESRCH;
}

struct php_finder *examiner_finder(struct examiner *examiner)
{
    (void)examiner;
    abort();
}

void examiner_free(struct examiner *examiner)
{
    (void)examiner;
}

/* Writes "REQUEST ENDPOINT STACK [STATE] NS". */
static bool fake_take(void *context, const struct sample *sample, const struct request *request)
{
    struct buffer *out = context;
    const char *endpoint = symbol_label_value(sample->symbols, sample->labels, "endpoint");
    buffer_printf(out, "#%d %s", request ? (int)request->id : 0, endpoint ?: "-");
    frame_list frames = {0};
    symbol_stack_frames(sample->symbols, sample->stack, &frames);
    ARRAY_FOR_EACH (frame, frames) {
        buffer_append_text(out, " ");
        symbol_append_frame_name(out, sample->symbols, *frame, false);
    }
    ARRAY_FREE(frames);
    if (sample->state != THREAD_RUNNING)
        buffer_printf(out, " %s", wait_frame_name(sample->state));
    buffer_printf(out, " %lld%s\n", (long long)sample->ns, sample->is_continued ? " more" : "");
    return true;
}

static inline void fake_start(struct pipeline_options options)
{
    memset(&fake, 0, sizeof(fake));
    options.max_depth = options.max_depth ?: MAX_FRAMES;
    options.max_symbol_bytes = options.max_symbol_bytes ?: SIZE_MAX;
    options.requests.endpoints.limit = options.requests.endpoints.limit ?: 100;
    options.requests.label_endpoints = true;
    fake.pipeline = pipeline_new(&options, &fake.tracker);
    requests_connect(fake.pipeline->requests,
                     (struct sink){.take = fake_take, .context = &fake.delivered});
    for (int map = 0; map < MAP_COUNT; map++)
        fake.sampler.objects.maps[map] = map;
    fake.sampler.decoder = (struct decoder){
        .on_record = pipeline_take, .tick_ns = FAKE_PERIOD_NS, .context = fake.pipeline};
    fake.tracker.sampler = fake.tracker.runtimes.sampler = &fake.sampler;
    fake.php = (struct php_runtime){.version = "8.2.0", .sapi = "cli"};
    ARRAY_PUSH(fake.tracker.runtimes.known,
               (struct known_runtime){.php = &fake.php, .engine = FAKE_ENGINE, .checked = true});
    fake.last_id = FIRST_ID;
}

static inline void fake_finish(void)
{
    pipeline_free(fake.pipeline);
    tracker_free(&fake.tracker);
    decoder_free(&fake.sampler.decoder);
    ARRAY_FREE(fake.questions);
    ARRAY_FREE(fake.answers);
    buffer_free(&fake.delivered);
}

#define FAKE_COUNT(counter) (fake.pipeline->tally.counts[TALLY_##counter])
#define FAKE_SEND(record) sampler_emit(&fake.sampler, &(record), sizeof(record))

static inline void fake_process(enum record_type type, uint32_t pid, uint32_t serial)
{
    struct process_record record = {.type = type,
                                    .pid = pid,
                                    .tid = pid,
                                    .serial = serial,
                                    .engine = FAKE_ENGINE,
                                    .lineage = pid};
    if (type == RECORD_PROCESS)
        fake.processes[pid] =
            (struct process){.engine = FAKE_ENGINE, .serial = serial, .lineage = pid};
    FAKE_SEND(record);
}

static inline void fake_event(enum record_type type, uint32_t pid, int64_t time, int64_t since)
{
    struct thread_record record = {
        .type = type, .pid = pid, .tid = pid, .time = time, .waiting_since = since};
    FAKE_SEND(record);
}

static inline uint32_t fake_text(const char *text)
{
    if (!text)
        return ID_NONE;
    struct string_record record = {
        .type = RECORD_STRING, .size = strlen(text), .id = ++fake.last_id};
    memcpy(record.text, text, record.size);
    sampler_emit(&fake.sampler, &record, offsetof(struct string_record, text) + record.size);
    return record.id;
}

struct fake_sample {
    uint32_t pid, tid, serial; /* 0: 1, the PID, and the process's */
    int64_t time;
    const char *path, *function;
    double request_time;
    unsigned flags, thinning;
};

static inline void fake_sample(struct fake_sample script)
{
    uint32_t pid = script.pid ?: 1;
    struct {
        struct sample_header header;
        struct frame leaf;
    } record = {.header = {
                    .type = RECORD_SAMPLE,
                    .flags = script.flags,
                    .frame_count = script.function != NULL,
                    .thinning = script.thinning,
                    .pid = pid,
                    .tid = script.tid ?: pid,
                    .serial = script.serial ?: fake.processes[pid].serial,
                    .time = script.time,
                    .method = fake_text(script.path ? "GET" : NULL),
                    .path = fake_text(script.path),
                }};
    memcpy(&record.header.request_time, &script.request_time, sizeof(double));
    if (script.function) {
        struct function_record function = {
            .type = RECORD_FUNCTION, .internal = 1, .name = fake_text(script.function)};
        record.leaf.function = function.id = ++fake.last_id;
        FAKE_SEND(function);
    }
    FAKE_SEND(record);
}

#define TICK(...) fake_sample((struct fake_sample){__VA_ARGS__})
#define WAIT(...) fake_sample((struct fake_sample){.flags = SAMPLE_WAIT, __VA_ARGS__})

/* What has reached the sink since the last call. */
#define ASSERT_DELIVERED(lines)                                                                    \
    (assert_string_equal(buffer_text(&fake.delivered), lines), buffer_clear(&fake.delivered))
