#include "agent/recorder.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "push/folder.h"

/* Requests of one batch share their names and stacks. */
#define BATCH_NS (500 * NS_PER_MS)
#define MAX_BATCH_BYTES (256 << 10)
/* A batch must also be a small part of the queue and of the folder. */
#define BATCH_SHARE_DIVISOR 8
#define REPEAT_WARNINGS_NS (60 * NS_PER_S)

struct recorder *recorder_new(const struct recorder_config *config, size_t max_endpoints,
                              int64_t period_ns)
{
    struct recorder *recorder = xcalloc(1, sizeof(*recorder));
    recorder->keeper.max_endpoints = max_endpoints;
    recorder->header = (struct reqfile_header){.period_ns = period_ns, .is_selection = true};
    recorder->writer = reqfile_writer_new();
    recorder->sender = sender_new(&folder_of_requests);
    recorder_configure(recorder, config);
    return recorder;
}

void recorder_configure(struct recorder *recorder, const struct recorder_config *config)
{
    recorder->keeper.config = *config;
    sender_configure(recorder->sender, &config->folder);
}

int64_t recorder_deadline_ns(const struct recorder *recorder)
{
    return recorder && recorder->batch ? recorder->batch_due_ns : NEVER;
}

void recorder_flush(struct recorder *recorder)
{
    if (recorder->batch)
        sender_send(recorder->sender, recorder->batch);
    recorder->batch = NULL;
    /* Any batch may be dropped, and any may start a file. */
    reqfile_end_part(recorder->writer);
}

static void warn_of_rate(struct recorder *recorder, int64_t now_ns)
{
    if (now_ns < recorder->next_warning_ns)
        return;
    recorder->next_warning_ns = now_ns + REPEAT_WARNINGS_NS;
    log_warning("too many requests fail, hang or are slow to keep them all (%" PRIu64
                " dropped so far); a larger max_rate in [requests] keeps more",
                recorder->keeper.over_rate);
}

void recorder_take(void *context, const struct request_record *request)
{
    struct recorder *recorder = context;
    int64_t now_ns = clock_now_ns();
    uint64_t over_rate = recorder->keeper.over_rate;
    if (!keeper_take(&recorder->keeper, request, now_ns)) {
        if (recorder->keeper.over_rate > over_rate)
            warn_of_rate(recorder, now_ns);
        return;
    }
    if (!recorder->batch) {
        recorder->batch = upload_new();
        recorder->batch->start_epoch_ns = clock_epoch_ns();
        recorder->batch_due_ns = now_ns + BATCH_NS;
    }
    /* The cap is for series. Whoever opens a slow request needs to know which page it was. */
    struct request_record named = request_uncapped(request);
    reqfile_write(recorder->writer, &recorder->header, &named, &recorder->batch->payload);
    recorder->batch->requests++;
    const struct destination_config *folder = &recorder->keeper.config.folder;
    int64_t most = MIN(folder->queue_size, folder->max_size) / BATCH_SHARE_DIVISOR;
    if ((int64_t)recorder->batch->payload.size >= MIN(most, MAX_BATCH_BYTES))
        recorder_flush(recorder);
}

void recorder_finish(struct recorder *recorder, int64_t deadline_ns)
{
    recorder_flush(recorder);
    sender_finish(recorder->sender, deadline_ns);
    struct queue_counts counts = sender_free(recorder->sender);
    uint64_t dropped = recorder->keeper.over_rate + counts.waiting.requests;
    for (enum upload_outcome outcome = UPLOAD_DELIVERED + 1; outcome < UPLOAD_OUTCOMES; outcome++)
        dropped += counts.finished[outcome].requests;
    log_message(dropped ? LOG_LEVEL_WARNING : LOG_LEVEL_NOTE,
                "requests for %s: %" PRIu64 " written, %" PRIu64 " dropped",
                recorder->keeper.config.folder.address, counts.finished[UPLOAD_DELIVERED].requests,
                dropped);
    keeper_forget(&recorder->keeper, INT64_MAX);
    reqfile_writer_free(recorder->writer);
    free(recorder);
}
