#include "push/queue.h"

#include <utlist.h>

const char *fate_name(enum fate fate)
{
    static const char *const names[FATES] = {"delivered", "queue_full", "expired", "rejected",
                                             "abandoned"};
    return names[fate];
}

static void settle(struct queue *queue, struct parcel *parcel, enum fate fate)
{
    struct amount *waiting = &queue->ledger.waiting, *settled = &queue->ledger.settled[fate];
    waiting->profiles--;
    waiting->bytes -= parcel_size(parcel);
    waiting->profiled_ns -= parcel->profiled_ns;
    settled->profiles++;
    settled->bytes += parcel->payload.size;
    settled->profiled_ns += parcel->profiled_ns;
    parcel_free(parcel);
}

static struct parcel *remove_first(struct queue *queue)
{
    struct parcel *first = queue->parcels;
    if (first)
        DL_DELETE(queue->parcels, first);
    return first;
}

void queue_add(struct queue *queue, struct parcel *parcel)
{
    struct amount *waiting = &queue->ledger.waiting;
    waiting->profiles++;
    waiting->bytes += parcel_size(parcel);
    waiting->profiled_ns += parcel->profiled_ns;
    /* One that can never fit must not push out those that do. */
    if (parcel_size(parcel) + (queue->taken ? parcel_size(queue->taken) : 0) > queue->limit) {
        settle(queue, parcel, FATE_QUEUE_FULL);
        return;
    }
    while (waiting->bytes > queue->limit && queue->parcels)
        settle(queue, remove_first(queue), FATE_QUEUE_FULL);
    DL_APPEND(queue->parcels, parcel);
}

const struct parcel *queue_take(struct queue *queue)
{
    queue->taken = remove_first(queue);
    return queue->taken;
}

void queue_settle_taken(struct queue *queue, enum fate fate)
{
    settle(queue, queue->taken, fate);
    queue->taken = NULL;
}

void queue_return_taken(struct queue *queue, bool last)
{
    if (last)
        DL_APPEND(queue->parcels, queue->taken);
    else
        DL_PREPEND(queue->parcels, queue->taken);
    queue->taken = NULL;
}

void queue_settle_rest(struct queue *queue, enum fate fate)
{
    while (queue->parcels)
        settle(queue, remove_first(queue), fate);
}
