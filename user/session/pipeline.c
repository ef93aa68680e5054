#include "session/pipeline.h"

#include "base/clock.h"

#define TOUCH_INTERVAL_NS NS_PER_MS
/* A smaller store is cheaper to keep than to fill again. */
#define RENEWED_PAST_BYTES (2U << 20)

struct pipeline *pipeline_new(const struct pipeline_options *options, struct tracker *tracker)
{
    struct pipeline *pipeline = xcalloc(1, sizeof(*pipeline));
    *pipeline = (struct pipeline){
        .options = *options, .tracker = tracker, .names = names_new(), .symbols = symbols_new()};
    pipeline->stacks = stacks_new(pipeline->names, options->max_depth, options->lines);
    pipeline->requests = requests_new(&options->requests, pipeline->names, &pipeline->tally);
    if (options->calls.rules)
        pipeline->calls = calls_new(&options->calls, pipeline->names, &pipeline->tally);
    if (options->jobs)
        pipeline->jobs =
            job_finder_new(options->jobs, pipeline->names, options->jobs_split_requests);
    symbols_set_limit(pipeline->symbols, options->max_symbol_bytes);
    return pipeline;
}

void pipeline_free(struct pipeline *pipeline)
{
    if (!pipeline)
        return;
    if (pipeline->native)
        native_symbolizer_free(pipeline->native);
    requests_free(pipeline->requests);
    calls_free(pipeline->calls);
    job_finder_free(pipeline->jobs);
    variables_free(pipeline->variables);
    stacks_free(pipeline->stacks);
    names_free(pipeline->names);
    symbols_release(pipeline->symbols);
    free(pipeline);
}

void pipeline_renew_symbols(struct pipeline *pipeline)
{
    struct symbols *old = pipeline->symbols;
    if (symbols_bytes(old) < MIN(RENEWED_PAST_BYTES, pipeline->options.max_symbol_bytes / 8))
        return;
    pipeline->symbols = symbols_new();
    symbols_set_limit(pipeline->symbols, pipeline->options.max_symbol_bytes);
    requests_move(pipeline->requests, pipeline->symbols, old);
    symbols_release(old);
}

static void count_flaws(struct tally *tally, unsigned flaws)
{
    tally->counts[TALLY_PARTIAL_UNREADABLE] += (flaws & FLAW_UNREADABLE) != 0;
    tally->counts[TALLY_PARTIAL_INVALID] += (flaws & FLAW_INVALID) != 0;
    tally->counts[TALLY_PARTIAL_TOO_DEEP] += (flaws & FLAW_TOO_DEEP) != 0;
    tally->counts[TALLY_PARTIAL_SWITCHING] += (flaws & FLAW_SWITCHING) != 0;
    tally->counts[TALLY_INEXACT_LINE] += (flaws & FLAW_INEXACT_LINE) != 0;
}

/* A BPF program cannot fault a page in, but a read from here does, for the samples to come. */
static void touch_page(struct pipeline *pipeline, const struct sample_header *header)
{
    if (!header->fault_address ||
        (int64_t)header->time - pipeline->last_touch_ns < TOUCH_INTERVAL_NS)
        return;
    pipeline->last_touch_ns = (int64_t)header->time;
    struct examination touch = {
        .kind = EXAMINE_TOUCH, .pid = (pid_t)header->pid, .address = header->fault_address};
    examiner_submit(pipeline->tracker->examiner, &touch);
}

static uint32_t build_stack(struct pipeline *pipeline, struct sampled_process *process,
                            const struct ring_record *record, const char *const *markers,
                            unsigned *flaws)
{
    bool has_jit_code =
        (record->sample->header.flags & (SAMPLE_MAYBE_JIT | SAMPLE_JIT)) == SAMPLE_MAYBE_JIT &&
        tracker_may_have_jit_code(pipeline->tracker, process);
    uint32_t stack = stacks_build(pipeline->stacks, pipeline->symbols, record->sample, has_jit_code,
                                  markers, flaws);
    if (!pipeline->native || (record->sample->header.flags & (SAMPLE_CALL | SAMPLE_FACTS)))
        return stack;
    const struct engine *engine = &process->runtime->engine;
    struct native_stack native = {
        .pid = process->pid,
        .lineage = process->lineage,
        .record = record->native,
        .interpreter_start = process->bias + engine->interpreter_start,
        .interpreter_end = process->bias + engine->interpreter_end,
    };
    return native_extend_stack(pipeline->native, pipeline->symbols, stack, &native);
}

/* Returns false if the store has no room for them. */
static bool give_symbols(struct pipeline *pipeline, struct sampled_process *process,
                         const struct ring_record *record, const char *const *markers,
                         struct sample *sample)
{
    const struct sample_header *header = &record->sample->header;
    unsigned flaws;
    symbols_begin_sample(pipeline->symbols, process->lineage);
    sample->labels = sampled_labels(&pipeline->tracker->sampled, process, pipeline->names,
                                    pipeline->symbols, record->sample);
    if (pipeline->variables) {
        variables_take(pipeline->variables, record->variables, record->sample,
                       &process->runtime->layout);
        sample->labels =
            variables_add_labels(pipeline->variables, pipeline->symbols, sample->labels);
    }
    sample->stack = build_stack(pipeline, process, record, markers, &flaws);
    if (!symbols_end_sample(pipeline->symbols, process->lineage))
        return false;
    if (!(header->flags & (SAMPLE_CALL | SAMPLE_FACTS)))
        count_flaws(&pipeline->tally, flaws);
    if ((flaws & FLAW_UNREADABLE) || markers || record->variables || (header->flags & SAMPLE_JIT))
        touch_page(pipeline, header);
    return true;
}

/* A function with no name may have been one to count, or one that sets up a handle. */
static void pass_over_call(struct pipeline *pipeline, const struct sample_record *sample)
{
    if (!pipeline->calls || (sample->header.frame_count && sample->frames[0].function >= FIRST_ID))
        return;
    pipeline->tally.calls.lost++;
    pipeline->call_lost_ns = (int64_t)sample->header.time;
    requests_note_dropped(pipeline->requests, &sample->header);
    calls_forget_handles(pipeline->calls);
    touch_page(pipeline, &sample->header);
}

static void doubt_calls(struct pipeline *pipeline, pid_t pid, int64_t lost_ns)
{
    const struct probes *probes = &pipeline->tracker->runtimes.probes;
    bool is_lacking =
        probes->is_lacking || probes->resting || tracker_awaits_places(pipeline->tracker, pid);
    requests_doubt_calls(pipeline->requests,
                         is_lacking ? INT64_MAX : MAX(probes->last_gap_ns, lost_ns));
}

static struct request_thread *enter_job(struct pipeline *pipeline, const struct ring_record *record)
{
    const struct sample_header *header = &record->sample->header;
    /* A job has no outcome to say whether calls were lost, and this sample may end one. */
    bool is_in_job = pipeline->calls && requests_is_in_job(pipeline->requests, header);
    if (record->values || is_in_job) {
        uint64_t losses = record->values ? record->values->losses
                                         : sampler_call_losses(pipeline->tracker->sampler);
        if (losses > pipeline->call_losses)
            pipeline->call_lost_ns = record->values ? (int64_t)header->time : clock_now_ns();
        pipeline->call_losses = MAX(losses, pipeline->call_losses);
        doubt_calls(pipeline, (pid_t)header->pid,
                    pipeline->tracker->runtimes.probes.sampler ? pipeline->call_lost_ns
                                                               : INT64_MAX);
    }
    return requests_enter_job(pipeline->requests, header,
                              job_find(pipeline->jobs, record->sample, record->values));
}

static const char *const *find_markers(struct pipeline *pipeline, const struct ring_record *record)
{
    /* With only the rules of jobs, lines still hold the numbers of calls. */
    static const char *const none[MAX_MARKED_CALLS + 1];
    if (!record->values)
        return NULL;
    return pipeline->calls ? calls_take_sample(pipeline->calls, record->sample, record->values)
                           : none;
}

uint32_t pipeline_stack_of(struct pipeline *pipeline, const struct ring_record *record,
                           uint64_t lineage)
{
    const char *const *markers = find_markers(pipeline, record);
    unsigned flaws;
    symbols_begin_sample(pipeline->symbols, lineage);
    uint32_t stack =
        stacks_build(pipeline->stacks, pipeline->symbols, record->sample, false, markers, &flaws);
    return symbols_end_sample(pipeline->symbols, lineage) ? stack : 0;
}

static void on_sample(struct pipeline *pipeline, const struct ring_record *record)
{
    const struct sample_header *header = &record->sample->header;
    uint64_t *counts = pipeline->tally.counts;
    bool is_tick = !(header->flags & (SAMPLE_WAIT | SAMPLE_CALL | SAMPLE_FACTS));
    bool is_call = header->flags & SAMPLE_CALL;
    struct sampled_process *process = sampled_find(&pipeline->tracker->sampled, (pid_t)header->pid);
    if (!process || process->serial != header->serial || process->refused) {
        counts[TALLY_LOST_REFUSED] += is_tick;
        return;
    }
    if ((header->flags & SAMPLE_WAIT) && !pipeline->options.waits)
        return;
    /* In memory mode the timer only finds PHP that is loaded late. */
    if (is_tick && header->period_ns && pipeline->options.requests.read_heap)
        return;
    if (!tracker_wants(pipeline->tracker, process, (int64_t)header->time)) {
        counts[TALLY_FILTERED] += is_tick;
        return;
    }
    const char *const *markers = find_markers(pipeline, record);
    if (is_call && !(markers && pipeline->calls &&
                     calls_is_counted(pipeline->calls, record->sample, record->values))) {
        pass_over_call(pipeline, record->sample);
        return;
    }
    if (!pipeline->tally.first_sample_ns)
        pipeline->tally.first_sample_ns = (int64_t)header->time - clock_program_start_ns();
    enum thread_state waiting = header->flags & SAMPLE_RUNNABLE ? THREAD_RUNNABLE : THREAD_BLOCKED;
    struct sample sample = {
        .symbols = pipeline->symbols,
        .state = header->flags & SAMPLE_WAIT ? waiting : THREAD_RUNNING,
        .is_call = is_call,
        .ns = is_call ? 0 : record->tick_ns,
        .time_ns = (int64_t)header->time,
        .pid = process->pid,
        .tid = (pid_t)header->tid,
        .lineage = process->lineage,
    };
    struct request_thread *thread =
        pipeline->jobs ? enter_job(pipeline, record) : requests_enter(pipeline->requests, header);
    if (!thread) {
        counts[TALLY_FILTERED] += is_tick;
        return;
    }
    bool has_symbols = give_symbols(pipeline, process, record, markers, &sample);
    if (header->flags & SAMPLE_FACTS) {
        requests_take_facts(pipeline->requests, thread, &sample, record->values);
    } else if (has_symbols) {
        requests_add(pipeline->requests, thread, sample, header->thinning);
    } else {
        requests_lose(pipeline->requests, &sample, TALLY_LOST_PROFILE_FULL);
        requests_note_dropped(pipeline->requests, header);
    }
}

static void on_name(struct pipeline *pipeline, const struct ring_record *record)
{
    pipeline->tally.counts[TALLY_NAMES_SENT]++;
    names_define(pipeline->names, record->bytes, record->size);
    if (names_are_many(pipeline->names) && sampler_has_only_new_names(pipeline->tracker->sampler)) {
        sampler_forget_names(pipeline->tracker->sampler);
        names_retire(pipeline->names);
    }
}

static void on_process(struct pipeline *pipeline, const struct process_record *record)
{
    struct tracker *tracker = pipeline->tracker;
    struct sampled_process *known = sampled_find(&tracker->sampled, (pid_t)record->pid);
    bool is_exit = record->type == RECORD_EXIT, is_same = known && known->serial == record->serial;
    /* A new holder of a PID shows that the last one has ended. */
    if (is_exit ? is_same || !known : known && !is_same) {
        requests_end_process(pipeline->requests, (pid_t)record->pid);
        if (pipeline->native)
            native_forget_process(pipeline->native, (pid_t)record->pid);
        if (known)
            sampled_remove(&tracker->sampled, known);
    }
    if (is_exit)
        tracker->php_seen++;
    else
        tracker_admit(tracker, record);
}

void pipeline_review_probes(struct pipeline *pipeline, int64_t now_ns)
{
    struct probes *probes = &pipeline->tracker->runtimes.probes;
    probes_revive(probes, now_ns);
    if (probes->has_lost_marks)
        requests_lose_marks(pipeline->requests);
    probes->has_lost_marks = false;
    if (pipeline->calls)
        calls_set_remembering(pipeline->calls, !probes->resting_setup && !probes->lacks_setup);
}

static void on_probe_record(struct pipeline *pipeline, const struct ring_record *record)
{
    struct tracker *tracker = pipeline->tracker;
    if (record->type == RECORD_CURL_OPTION && pipeline->calls) {
        calls_take_curl_option(pipeline->calls, record->curl);
    } else if (record->type == RECORD_TOO_FREQUENT) {
        probes_drop(&tracker->runtimes.probes, record->probe, clock_now_ns());
        if (tracker->runtimes.probes.resting_setup)
            calls_set_remembering(pipeline->calls, false);
    } else if (record->type == RECORD_HUGE_PAGES) {
        probes_take_huge_pages(&tracker->runtimes.probes, record->probe);
    } else if (record->type == RECORD_STARTED) {
        tracker_find_places(tracker, (pid_t)record->process->pid, record->process->lineage,
                            IN_BACKGROUND);
    } else if (record->type == RECORD_HELD) {
        tracker_find_places(tracker, (pid_t)record->process->pid, record->process->lineage,
                            WHILE_HELD);
        launch_resume(pipeline->options.launch);
    }
}

static void on_outcome(struct pipeline *pipeline, const struct outcome_record *outcome)
{
    doubt_calls(pipeline, (pid_t)outcome->pid, 0);
    requests_on_outcome(pipeline->requests, outcome);
}

static void on_heap(struct pipeline *pipeline, const struct heap_record *record)
{
    struct sampled_process *process = sampled_find(&pipeline->tracker->sampled, (pid_t)record->pid);
    if (!process || process->refused || !pipeline->options.requests.read_heap)
        return;
    const struct php_slow_paths *paths = &process->runtime->addresses.slow_paths;
    struct code_range slots = {(uint32_t)(process->bias + paths->slots_start),
                               (uint32_t)(paths->slots_end - paths->slots_start)};
    requests_on_heap(pipeline->requests, record, slots);
}

void pipeline_take(void *context, const struct ring_record *record)
{
    struct pipeline *pipeline = context;
    if (pipeline->tracker->runtimes.probes.has_second_starts)
        requests_expect_second_starts(pipeline->requests);
    switch (record->type) {
    case RECORD_SAMPLE:
        on_sample(pipeline, record);
        break;
    case RECORD_STRING:
    case RECORD_FUNCTION:
        on_name(pipeline, record);
        break;
    case RECORD_WAKE ... RECORD_THREAD_EXIT:
    case RECORD_FORK:
        requests_on_record(pipeline->requests, record->thread);
        break;
    case RECORD_PROCESS:
    case RECORD_EXIT:
        on_process(pipeline, record->process);
        break;
    case RECORD_EXAMINE:
    case RECORD_PROBE:
        tracker_on_record(pipeline->tracker, record->process);
        break;
    case RECORD_HEAP:
        on_heap(pipeline, record->heap);
        break;
    case RECORD_OUTCOME:
        on_outcome(pipeline, record->outcome);
        break;
    case RECORD_STARTED ... RECORD_HUGE_PAGES:
        on_probe_record(pipeline, record);
        break;
    default:
        pipeline->tally.counts[TALLY_UNKNOWN_RECORDS]++;
    }
}
