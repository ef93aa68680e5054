#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "push/base64.h"
#include "push/sender.h"

static struct upload *upload_of(const char *payload, int64_t profiled_ns)
{
    struct upload *upload = upload_new();
    buffer_append_text(&upload->payload, payload);
    upload->profiled_ns = profiled_ns;
    upload->start_epoch_ns = clock_epoch_ns();
    return upload;
}

static void base64_gives_the_vectors_of_rfc_4648(void **state)
{
    (void)state;
    const char *const expected[] = {"", "Zg==", "Zm8=", "Zm9v", "Zm9vYg==", "Zm9vYmE=", "Zm9vYmFy"};
    for (size_t size = 0; size < COUNT_OF(expected); size++) {
        struct buffer out = {0};
        base64_append(&out, "foobar", size);
        assert_string_equal(buffer_text(&out), expected[size]);
        buffer_free(&out);
    }
}

static void a_full_queue_drops_the_oldest_that_is_not_being_sent(void **state)
{
    (void)state;
    struct upload *first = upload_of("a", 1);
    struct queue queue = {.limit = SIZE_MAX};
    queue_add(&queue, first);
    queue.limit = 3 * queue.counts.waiting.bytes;
    assert_ptr_equal(queue_take(&queue), first);
    queue_add(&queue, upload_of("b", 10));
    queue_add(&queue, upload_of("c", 100));
    queue_add(&queue, upload_of("d", 1000));
    char *too_large = xasprintf("%*s", (int)queue.limit, "");
    queue_add(&queue, upload_of(too_large, 10000));
    free(too_large);
    assert_int_equal(queue.counts.finished[UPLOAD_QUEUE_FULL].profiled_ns, 10010);
    assert_int_equal(queue.counts.waiting.bytes, queue.limit);

    queue_return_taken(&queue, false);
    assert_ptr_equal(queue_take(&queue), first);
    queue_finish_taken(&queue, UPLOAD_DELIVERED);
    queue_finish_rest(&queue, UPLOAD_ABANDONED);
    assert_int_equal(queue.counts.finished[UPLOAD_ABANDONED].profiled_ns, 1100);
    assert_memory_equal(&queue.counts.waiting, &(struct amount){0}, sizeof(struct amount));
}

static void backoff_doubles_with_jitter_up_to_ten_seconds(void **state)
{
    (void)state;
    assert_int_equal(sender_backoff_ns(1, 0), 125 * NS_PER_MS);
    assert_int_equal(sender_backoff_ns(1, 1), 250 * NS_PER_MS);
    assert_int_equal(sender_backoff_ns(4, 1), 2 * NS_PER_S);
    assert_int_equal(sender_backoff_ns(100000, 0), 5 * NS_PER_S);
    assert_int_equal(sender_backoff_ns(100000, 1), 10 * NS_PER_S);
}

static void *open_choosy(const struct destination *destination,
                         const struct destination_config *config)
{
    (void)destination, (void)config;
    return xcalloc(1, 1);
}

static enum attempt_result deliver_all_but_poison(void *state, struct attempt *attempt)
{
    (void)state;
    return strcmp(attempt->upload->payload.data, "poison") ? ATTEMPT_DELIVERED
                                                           : ATTEMPT_RETRY_LATER;
}

static void stale_and_poisoned_uploads_do_not_hold_up_the_rest(void **state)
{
    (void)state;
    const struct destination choosy = {.name = "choosy",
                                       .expiry_ns = 600 * NS_PER_S,
                                       .open = open_choosy,
                                       .deliver = deliver_all_but_poison,
                                       .close = free};
    struct sender *sender = sender_new(&choosy);
    sender_configure(sender, &(struct destination_config){.enabled = true, .queue_size = 100000});
    struct upload *stale = upload_of("stale", 1);
    stale->start_epoch_ns -= 601 * NS_PER_S;
    sender_send(sender, stale);
    sender_send(sender, upload_of("poison", 10));
    sender_send(sender, upload_of("good", 100));
    for (int waits = 0; waits < 6000 && sender_counts(sender).waiting.profiles > 1; waits++)
        usleep(10000);

    sender_finish(sender, clock_now_ns());
    struct queue_counts counts = sender_free(sender);
    assert_int_equal(counts.finished[UPLOAD_EXPIRED].profiled_ns, 1);
    assert_int_equal(counts.finished[UPLOAD_ABANDONED].profiled_ns, 10);
    assert_int_equal(counts.finished[UPLOAD_DELIVERED].profiled_ns, 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(base64_gives_the_vectors_of_rfc_4648),
        cmocka_unit_test(a_full_queue_drops_the_oldest_that_is_not_being_sent),
        cmocka_unit_test(backoff_doubles_with_jitter_up_to_ten_seconds),
        cmocka_unit_test(stale_and_poisoned_uploads_do_not_hold_up_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
