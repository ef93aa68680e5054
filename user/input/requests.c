#include "input/requests.h"

#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "input/reading.h"
#include "profile/slices.h"
#include "reqfile/reader.h"
#include "request/choice.h"
#include "request/facts.h"
#include "request/latest.h"
#include "request/store.h"
#include "symbol/labels.h"

struct summing {
    struct reading *reading;
    struct reqfile_reader reader;
    struct latest *latest;
    struct request_store store; /* it has the profile's symbols */
    uint64_t requests, partial, with_all_calls, dropped_events;
    int result;
};

static uint32_t add_number(struct symbols *symbols, uint32_t labels, const char *key, int number)
{
    char text[16];
    snprintf(text, sizeof(text), "%d", number);
    return number ? symbol_add_label(symbols, labels, key, text) : labels;
}

static uint32_t labels_of(const struct request_record *request)
{
    struct symbols *symbols = request->symbols;
    uint32_t labels = symbol_add_label(symbols, request->labels, label_key(LABEL_ENDPOINT),
                                       symbol_string(symbols, request->endpoint));
    labels = add_number(symbols, labels, label_key(LABEL_PID), request->pid);
    labels = add_number(symbols, labels, label_key(LABEL_THREAD), request->tid);
    return add_number(symbols, labels, STATUS_KEY, request->status);
}

static void extend_run(struct summing *summing, const struct request_record *request)
{
    struct profile_info *info = &summing->reading->profile->info;
    int64_t start_ns = request->start_epoch_ns, end_ns = start_ns + request->duration_ns;
    int64_t period_ns = summing->reader.header.period_ns;
    if (summing->requests++) {
        start_ns = MIN(start_ns, info->start_epoch_ns);
        end_ns = MAX(end_ns, info->start_epoch_ns + info->duration_ns);
        period_ns = MIN(period_ns, info->period_ns);
    }
    info->start_epoch_ns = start_ns;
    info->duration_ns = end_ns - start_ns;
    info->period_ns = period_ns;
}

static int add_events(struct reading *reading, const struct request_record *request)
{
    struct profile *profile = reading->profile;
    uint32_t labels = labels_of(request);
    int64_t start_ns = request->start_epoch_ns;
    profile_add_requests(profile, labels, 1);
    ARRAY_FOR_EACH (event, request->events) {
        struct profile_entry entry = {.stack = event->stack,
                                      .labels = labels,
                                      .state = event->state,
                                      .value = request_event_weight(event),
                                      .calls = event->is_call};
        if (entry.value > INT64_MAX / 2 - profile_total(profile))
            return FAIL(reading->error, EOVERFLOW, "its values add up to more than can be counted");
        if (!entry.stack)
            entry.stack = symbol_intern_stack(
                profile->symbols, 0,
                symbol_intern_named_frame(profile->symbols, UNKNOWN_FRAME_NAME, FUNCTION_MARKER));
        int64_t end_ns = MIN(MAX(event->end_ns, 0), request->duration_ns);
        int64_t waited_ns = event->state == THREAD_RUNNING ? 0 : MIN(event->ns, end_ns);
        slices_add(profile, entry, start_ns + end_ns - waited_ns, start_ns + end_ns);
    }
    if (symbols_bytes(profile->symbols) + profile->entries.bytes > reading->options->max_size)
        return FAIL(reading->error, EFBIG, "its profile takes more than %zu bytes",
                    reading->options->max_size);
    return 0;
}

static void add_request(void *context, const struct request_record *request)
{
    struct summing *summing = context;
    const struct input_options *options = summing->reading->options;
    struct request_choice window = {.since_epoch_ns = options->since_epoch_ns,
                                    .until_epoch_ns = options->until_epoch_ns};
    if (summing->result < 0 || !request_choice_keeps(&window, request))
        return;
    if (request->is_approximate || request->is_unfinished) {
        summing->partial++;
        if (options->whole_requests)
            return;
    }
    struct request_record copy = request_store_copy(&summing->store, request);
    extend_run(summing, &copy);
    summing->with_all_calls += request_has_all_calls(&copy);
    summing->dropped_events += copy.dropped_events;
    summing->result = add_events(summing->reading, &copy);
    summing->reader.should_stop = summing->result < 0;
    ARRAY_FREE(copy.events);
}

static void take_record(void *summing, const struct request_record *request)
{
    latest_take(((struct summing *)summing)->latest, request);
}

static void take_conditions(void *summing, const struct conditions *conditions)
{
    const struct reading *reading = ((struct summing *)summing)->reading;
    const struct input_options *options = reading->options;
    if (conditions_touch(conditions, options->since_epoch_ns, options->until_epoch_ns))
        conditions_add(&reading->profile->conditions, conditions);
}

static void begin(struct summing *summing, struct reading *reading)
{
    *summing = (struct summing){.reading = reading,
                                .reader = {.sink = {take_record, summing},
                                           .take_conditions = take_conditions,
                                           .max_bytes = reading->options->max_size},
                                .latest = latest_new((struct request_sink){add_request, summing}),
                                .store = {.symbols = symbols_retain(reading->profile->symbols)}};
    profile_set_time(&reading->profile->info, MODE_WALL, 1);
    if (reading->options->slices)
        slices_begin(reading->profile);
}

static enum request_counts judge_requests(const struct summing *summing)
{
    if (summing->reader.has_selection)
        return REQUESTS_NOT_COUNTED;
    if (!summing->partial || summing->reading->options->whole_requests)
        return REQUESTS_WHOLE;
    /* Without probes all are approximate, and those too short for a sample are missing. */
    return summing->partial < summing->requests / 2 ? REQUESTS_STARTED : REQUESTS_NOT_COUNTED;
}

static int finish(struct summing *summing, int result)
{
    struct reading *reading = summing->reading;
    struct profile *profile = reading->profile;
    summing->result = summing->result ?: result;
    latest_finish(summing->latest);
    request_store_free(&summing->store);
    if (summing->result < 0)
        return summing->result;
    bool counts_any = summing->with_all_calls || profile->total_calls;
    profile->info.calls = summing->with_all_calls == summing->requests ? CALLS_EXACT
                          : counts_any                                 ? CALLS_AT_LEAST
                                                                       : CALLS_UNKNOWN;
    profile->info.requests = judge_requests(summing);
    if (summing->reader.has_selection)
        log_note("these requests were chosen by how they went, so the profile is not that of all "
                 "traffic");
    if (summing->dropped_events)
        log_warning("the requests lack %llu samples and calls, which were dropped",
                    (unsigned long long)summing->dropped_events);
    const char *value = reading->options->value;
    if (!value || !strcmp(value, profile->info.column.name))
        return 0;
    if (strcmp(value, CALLS_COLUMN.name) != 0)
        return FAIL(reading->error, EINVAL,
                    "requests have no column '%s'; give --value wall or calls", value);
    reading->profile = profile_of_calls(profile);
    profile_free(profile);
    return 0;
}

int read_requests(struct reading *reading)
{
    struct summing summing;
    begin(&summing, reading);
    return finish(&summing,
                  reqfile_read_bytes(&summing.reader, reading->name, reading->content->data,
                                     reading->content->size, reading->error));
}

int input_read_requests(char *const *paths, size_t count, const struct input_options *options,
                        struct input *input, struct error *error)
{
    struct reading reading = {
        .options = options, .error = error, .profile = profile_new(MODE_WALL, 1)};
    struct summing summing;
    begin(&summing, &reading);
    int result = 0;
    const char *path = NULL;
    for (size_t i = 0; i < count && result == 0 && summing.result == 0; i++)
        result = reqfile_read_path(&summing.reader, path = paths[i], error);
    bool names_the_file = result < 0;
    result = finish(&summing, result);
    if (result == 0) {
        *input = (struct input){.profile = reading.profile};
        return 0;
    }
    profile_free(reading.profile);
    return input_explain(names_the_file ? NULL : path, result, error);
}
