#include "output/timeline.h"

#include "base/clock.h"

/* For a request with no tick to tell its period. */
#define USUAL_PERIOD_NS (NS_PER_S / 99)

int64_t timeline_us(int64_t ns)
{
    return ns > 0 ? ns / 1000 + (ns % 1000 >= 500) : 0;
}

static bool is_wait(const struct request_event *event)
{
    return event->state != THREAD_RUNNING;
}

/* A wait is measured and a tick is not, so the pieces since the last wait give way. */
static void clear_from(struct timeline *timeline, int64_t start_us)
{
    for (size_t i = timeline->pieces.count; i-- && !is_wait(timeline->pieces.items[i].event);) {
        struct timeline_piece *piece = &timeline->pieces.items[i];
        piece->start_us = MIN(piece->start_us, start_us);
        piece->end_us = MIN(piece->end_us, start_us);
    }
}

static void place_events(struct timeline *timeline, const struct request_record *request)
{
    int64_t last_us = timeline_us(request->duration_ns), free_us = 0, after_waits_us = 0;
    ARRAY_FOR_EACH (event, request->events) {
        int64_t least_us = is_wait(event) ? after_waits_us : free_us;
        int64_t start_ns = MAX(event->end_ns, 0) - MAX(event->ns, 0);
        struct timeline_piece piece = {
            .event = event,
            .start_us = MIN(MAX(timeline_us(start_ns), least_us), last_us),
            .end_us = MIN(MAX(timeline_us(event->end_ns), least_us), last_us),
        };
        if (is_wait(event)) {
            clear_from(timeline, piece.start_us);
            after_waits_us = piece.end_us;
        }
        free_us = piece.end_us;
        ARRAY_PUSH(timeline->pieces, piece);
    }
}

/* A function that has moved to another line goes on, but what it had called has returned. */
static uint32_t count_continued(const struct symbols *symbols, const frame_list *earlier,
                                const frame_list *later)
{
    uint32_t count = 0, most = MIN(earlier->count, later->count);
    while (count < most && earlier->items[count] == later->items[count])
        count++;
    return count + (count < most && symbol_frame(symbols, earlier->items[count])->function ==
                                        symbol_frame(symbols, later->items[count])->function);
}

static int64_t period_us(const struct request_record *request)
{
    ARRAY_FOR_EACH (event, request->events)
        if (!is_wait(event) && !event->is_call)
            return timeline_us(event->ns);
    return timeline_us(USUAL_PERIOD_NS);
}

static void join_pieces(struct timeline *timeline, const struct request_record *request)
{
    /* A thread that ran for longer would have had a tick, so there something was lost. */
    int64_t longest_gap_us = 2 * period_us(request), free_us = 0;
    timeline->frames.count = 0;
    ARRAY_FOR_EACH (piece, timeline->pieces) {
        frame_list earlier = timeline->frames;
        timeline->frames = timeline->earlier_frames;
        timeline->earlier_frames = earlier;
        symbol_stack_frames(request->symbols, piece->event->stack, &timeline->frames);
        if (piece->start_us - free_us <= longest_gap_us)
            piece->continued = count_continued(request->symbols, &earlier, &timeline->frames);
        /* The marker and the called function start here. */
        if (piece->event->is_call)
            piece->continued = MIN(piece->continued, MAX(timeline->frames.count, 2) - 2);
        free_us = piece->end_us;
    }
}

void timeline_lay_out(struct timeline *timeline, const struct request_record *request)
{
    timeline->pieces.count = 0;
    place_events(timeline, request);
    join_pieces(timeline, request);
}

void timeline_free(struct timeline *timeline)
{
    ARRAY_FREE(timeline->pieces);
    ARRAY_FREE(timeline->frames);
    ARRAY_FREE(timeline->earlier_frames);
}
