/* From the ring's records to the profile. */
#include <stddef.h>
#include <string.h>

#include "base/clock.h"
#include "session/state.h"

#define TOUCH_INTERVAL_NS NS_PER_MS

void session_deliver(void *context, const struct observation *observation)
{
    struct session *session = context;
    struct session_sample sample = observation->sample;
    session->tally.counts[TALLY_KEPT] += sample.state == THREAD_RUNNING;
    sample.epoch_ns = observation->time + session->epoch_offset_ns;
    if (session->options->on_sample)
        session->options->on_sample(session->options->context, &sample);
    else
        profile_add_sample(session->profile, &(struct sample){.stack = sample.stack,
                                                              .labels = sample.labels,
                                                              .state = sample.state,
                                                              .ns = sample.ns});
}

void session_pass_on(void *context, const struct observation *observation)
{
    struct session *session = context;
    if (session->slow)
        slow_observe(session->slow, observation);
    else
        session_deliver(session, observation);
}

static void end_thread(struct session *session, pid_t tid)
{
    if (session->waits)
        waits_end(session->waits, tid, NO_WAIT, 0);
    if (session->slow)
        slow_forget_thread(session->slow, tid);
}

void session_dismiss(struct session *session, struct member *member)
{
    if (session->native)
        native_forget_process(session->native, member->pid);
    roster_remove(session->roster, member);
}

struct member *session_admit(struct session *session, const struct process_record *record)
{
    const struct known_runtime *runtime = runtimes_find(&session->runtimes, record->engine);
    if (!runtime)
        return NULL;
    session->runtimes.idle_sweeps[record->engine] = 0;
    struct member *member = roster_find_pid(session->roster, (pid_t)record->pid);
    if (member && member->serial != record->serial)
        session_dismiss(session, member);
    member = roster_add(session->roster, record, runtime->php);
    member->refused =
        !tracker_approve(&session->tracker, member->pid, record->serial, record->engine);
    return member->refused ? NULL : member;
}

static enum jit_presence jit_of(struct session *session, struct member *member)
{
    struct process process;
    if (member->runtime->version[0] == '7')
        return JIT_ABSENT;
    if (member->jit == JIT_UNKNOWN &&
        sampler_get_process(session->sampler, member->pid, &process) &&
        process.serial == member->serial && (process.flags & PROCESS_PROBED))
        member->jit = process.flags & PROCESS_HAS_JIT ? JIT_PRESENT : JIT_ABSENT;
    return member->jit;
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
static void touch_page(struct session *session, const struct sample_header *header)
{
    if (!header->fault_address ||
        (int64_t)header->time - session->last_touch_ns < TOUCH_INTERVAL_NS)
        return;
    session->last_touch_ns = (int64_t)header->time;
    struct examination touch = {EXAMINE_TOUCH, (pid_t)header->pid,
                                .address = header->fault_address};
    examiner_submit(session->tracker.examiner, &touch);
}

static uint32_t build_stack(struct session *session, struct member *member,
                            const struct sample_record *sample)
{
    const struct sample_header *header = &sample->header;
    enum jit_presence jit =
        header->flags & SAMPLE_MAYBE_JIT ? jit_of(session, member) : JIT_UNKNOWN;
    unsigned flaws;
    uint32_t stack = stacks_build(session->stacks, session->profile->symbols, sample, jit, &flaws);
    count_flaws(&session->tally, flaws);
    if (flaws & FLAW_UNREADABLE)
        touch_page(session, header);
    if (!(header->flags & SAMPLE_NATIVE) || !session->native ||
        header->cpu >= sampler_spare_slot(session->sampler) || !session->native_by_cpu[header->cpu])
        return stack;
    const struct engine *engine = &member->runtime->engine;
    struct native_stack native = {
        .pid = member->pid,
        .lineage = member->lineage,
        .record = session->native_by_cpu[header->cpu],
        .interpreter_start = member->bias + engine->interpreter_start,
        .interpreter_end = member->bias + engine->interpreter_end,
    };
    return native_extend_stack(session->native, session->profile->symbols, stack, &native);
}

static int64_t request_epoch_ns(const struct sample_header *header)
{
    double seconds;
    memcpy(&seconds, &header->request_time, sizeof(seconds));
    const double year_2200 = 7.2e9;
    return seconds > 0 && seconds < year_2200 ? (int64_t)(seconds * 1e9) : 0;
}

struct observation session_observe(struct session *session, struct member *member,
                                   const struct sample_record *sample)
{
    const struct sample_header *header = &sample->header;
    struct observation observation = {
        .sample = {.ns = header->period_ns, .pid = member->pid, .tid = (pid_t)header->tid},
        .time = (int64_t)header->time,
        .request_epoch_ns = request_epoch_ns(header),
        .has_endpoint = header->path,
        .has_frames = header->frame_count,
    };
    if (!session->tally.first_sample_ns)
        session->tally.first_sample_ns = observation.time - clock_program_start_ns();
    if (!allowance_has_room(&session->allowance, session->profile, member->lineage)) {
        bool is_wait = header->flags & SAMPLE_WAIT;
        session->tally.counts[is_wait ? TALLY_LOST_WAITS : TALLY_LOST_PROFILE_FULL]++;
        observation.is_lost = true;
        return observation;
    }
    size_t before = (symbols_bytes(session->profile->symbols) + session->profile->entries.bytes);
    if (roster_label(session->roster, session->profile, member, header, &observation.sample.labels))
        observation.sample.stack = build_stack(session, member, sample);
    allowance_charge(&session->allowance, member->lineage,
                     (symbols_bytes(session->profile->symbols) + session->profile->entries.bytes) -
                         before);
    return observation;
}

void session_begin_wait(struct session *session, struct member *member,
                        const struct sample_record *sample, uint64_t since, int64_t from)
{
    struct wait wait = {session_observe(session, member, sample), since, from,
                        sample->header.thinning};
    struct session_sample *waiting = &wait.observation.sample;
    bool runnable = sample->header.flags & SAMPLE_RUNNABLE;
    waiting->state = runnable ? THREAD_RUNNABLE : THREAD_BLOCKED;
    waits_begin(session->waits, &wait);
}

static void on_sample(struct session *session, const struct sample_record *sample, size_t size)
{
    const struct sample_header *header = &sample->header;
    if (size < sizeof(*header) || header->frame_count > MAX_FRAMES ||
        size - sizeof(*header) < header->frame_count * sizeof(struct frame))
        return;
    struct member *member = roster_find(session->roster, (pid_t)header->pid, header->serial);
    bool is_wait = header->flags & SAMPLE_WAIT;
    if (!member || member->refused) {
        session->tally.counts[TALLY_LOST_REFUSED] += !is_wait;
    } else if (is_wait) {
        if (session->waits)
            session_begin_wait(session, member, sample, header->time, (int64_t)header->time);
    } else {
        struct observation observation = session_observe(session, member, sample);
        if (session->on_tick)
            session->on_tick(session->on_tick_context, &observation);
        else if (observation.sample.stack)
            session_pass_on(session, &observation);
        else
            session->tally.counts[TALLY_FILTERED] += !observation.is_lost;
    }
}

static void on_native(struct session *session, const struct native_record *record, size_t size)
{
    if (!session->native || size < offsetof(struct native_record, stack) ||
        size > sizeof(*record) || record->cpu >= sampler_spare_slot(session->sampler))
        return;
    struct native_record **kept = &session->native_by_cpu[record->cpu];
    if (!*kept)
        *kept = xcalloc(1, sizeof(**kept));
    memcpy(*kept, record, size);
}

static void on_thread(struct session *session, const struct thread_record *record)
{
    pid_t tid = (pid_t)record->tid;
    int64_t time = (int64_t)record->time;
    if (record->type == RECORD_THREAD_EXIT)
        end_thread(session, tid);
    else if (record->type == RECORD_WAKE && session->waits)
        waits_end(session->waits, tid, record->waiting_since, time);
    else if (record->type == RECORD_REQUEST_START && session->slow)
        slow_request_start(session->slow, tid, time);
    else if (record->type == RECORD_REQUEST_END && session->slow)
        slow_request_end(session->slow, tid, time);
}

static void on_process(struct session *session, const struct process_record *record)
{
    if (record->type == RECORD_PROCESS) {
        session_admit(session, record);
    } else if (record->type == RECORD_EXIT) {
        session->tracker.php_seen++;
        end_thread(session, (pid_t)record->tid);
        struct member *member = roster_find(session->roster, (pid_t)record->pid, record->serial);
        if (member)
            session_dismiss(session, member);
    } else {
        tracker_on_record(&session->tracker, record);
    }
}

void session_bound_names(struct session *session)
{
    if (!names_are_many(session->names))
        return;
    sampler_forget_names(session->sampler);
    names_retire(session->names);
    session->bytes_since_retiring = 0;
    /* The walker's ids wrap round in the end, so nothing may remember those that were dropped. */
    stacks_forget_profile(session->stacks);
}

static void on_definition(struct session *session, const void *record, size_t size)
{
    session->tally.counts[TALLY_NAMES_SENT]++;
    names_define(session->names, record, size);
    /* A target can keep the ring from ever being empty. */
    size_t ring_bytes = 4 * (size_t)sampler_config(session->sampler)->wake_bytes;
    if (session->bytes_since_retiring > ring_bytes)
        session_bound_names(session);
}

void session_on_record(void *context, const void *record, size_t size)
{
    struct session *session = context;
    session->bytes_since_retiring += size;
    switch (*(const uint16_t *)record) {
    case RECORD_SAMPLE:
        on_sample(session, record, size);
        break;
    case RECORD_STRING:
    case RECORD_FUNCTION:
        on_definition(session, record, size);
        break;
    case RECORD_NATIVE:
        on_native(session, record, size);
        break;
    case RECORD_WAKE:
    case RECORD_REQUEST_START:
    case RECORD_REQUEST_END:
    case RECORD_THREAD_EXIT:
        if (size >= sizeof(struct thread_record))
            on_thread(session, record);
        break;
    default:
        if (size >= sizeof(struct process_record))
            on_process(session, record);
    }
}
