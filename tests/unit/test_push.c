#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/base64.h"
#include "base/clock.h"
#include "push/folder.h"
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

    queue_end_attempt(&queue, ATTEMPT_RETRY, 0, 0);
    assert_ptr_equal(queue_take(&queue), first);
    queue_finish_taken(&queue, UPLOAD_DELIVERED);
    queue_finish_rest(&queue, UPLOAD_ABANDONED);
    assert_int_equal(queue.counts.finished[UPLOAD_ABANDONED].profiled_ns, 1100);
    assert_memory_equal(&queue.counts.waiting, &(struct amount){0}, sizeof(struct amount));
}

/* Makes the next attempt when it is due, and returns the wait after it. */
static int64_t wait_after(struct queue *queue, enum attempt_result result, int64_t retry_after_ns)
{
    int64_t now_ns = queue_due_ns(queue);
    queue_take(queue);
    queue_end_attempt(queue, result, now_ns, retry_after_ns);
    return MAX(queue_due_ns(queue) - now_ns, 0);
}

static void waits_double_with_jitter_up_to_ten_seconds_and_nothing_is_lost(void **state)
{
    (void)state;
    struct queue queue = {.limit = SIZE_MAX};
    queue_add(&queue, upload_of("a", 1));
    queue_add(&queue, upload_of("b", 10));
    const int64_t first_ms[] = {250, 500, 1000, 2000, 4000, 8000};
    for (size_t i = 0; i < COUNT_OF(first_ms); i++)
        assert_in_range(wait_after(&queue, ATTEMPT_RETRY, 0), first_ms[i] * NS_PER_MS / 2,
                        first_ms[i] * NS_PER_MS);
    int64_t least_ns = NEVER, most_ns = 0;
    for (int i = 0; i < 1000; i++) {
        int64_t wait_ns = wait_after(&queue, ATTEMPT_RETRY, 0);
        least_ns = MIN(least_ns, wait_ns);
        most_ns = MAX(most_ns, wait_ns);
    }
    assert_in_range(least_ns, 5 * NS_PER_S, 6 * NS_PER_S);
    assert_in_range(most_ns, 9 * NS_PER_S, 10 * NS_PER_S);
    assert_int_equal(wait_after(&queue, ATTEMPT_RETRY, 60 * NS_PER_S), 60 * NS_PER_S);

    assert_int_equal(wait_after(&queue, ATTEMPT_DELIVERED, 0), 0);
    assert_int_equal(queue.counts.finished[UPLOAD_DELIVERED].profiled_ns, 1);
    assert_in_range(wait_after(&queue, ATTEMPT_RETRY, 0), 125 * NS_PER_MS, 250 * NS_PER_MS);
    queue_hurry(&queue);
    assert_int_equal(queue_due_ns(&queue), 0);
    wait_after(&queue, ATTEMPT_DELIVERED, 0);
    assert_int_equal(queue.counts.finished[UPLOAD_DELIVERED].profiled_ns, 11);
    assert_int_equal(queue.counts.retries, 1008);
    assert_int_equal(queue_due_ns(&queue), NEVER);
}

static void a_limited_service_holds_up_no_other(void **state)
{
    (void)state;
    struct queue queue = {.limit = SIZE_MAX};
    for (int i = 0; i < 5; i++) {
        struct upload *upload = upload_of("a", i);
        upload->service = i == 4;
        queue_add(&queue, upload);
    }
    wait_after(&queue, ATTEMPT_LIMITED, 0);
    assert_int_equal(queue.uploads->service, 1);
    wait_after(&queue, ATTEMPT_DELIVERED, 0);
    assert_int_equal(queue.uploads->profiled_ns, 0);
    assert_int_equal(queue.counts.waiting.profiles, 4);
    queue_finish_rest(&queue, UPLOAD_ABANDONED);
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

static void each_protocol_retries_its_own_statuses(void **state)
{
    (void)state;
    for (long status = 300; status < 600; status++) {
        bool usual = status == 408 || status == 429 || status / 100 == 5;
        bool by_otlp = status == 429 || status == 502 || status == 503 || status == 504;
        assert_int_equal(destinations[DESTINATION_PYROSCOPE].is_transient(status), usual);
        assert_int_equal(destinations[DESTINATION_PARCA].is_transient(status), usual);
        assert_int_equal(destinations[DESTINATION_OTLP].is_transient(status), by_otlp);
    }
}

static void the_folder_keeps_its_limits_and_other_files(void **state)
{
    (void)state;
    /* A file stays for so many of the three checks below. */
    const struct {
        const char *name;
        int size, age_s, stays;
    } files[] = {
        {"phpperf-20200101T000000.000Z-00000000.pb.gz", 1, 0, 2},
        {"phpperf-20200102T000000.000Z-00000000.pb.gz", 15000, 0, 2},
        {"phpperf-20200103T000000.000Z-00000000.pb.gz", 1, 7200, 0},
        {"phpperf-20200104T000000.000Z-00000000.pb.gz", 1, 0, 3},
        {"phpperf-baseline.pb.gz", 99000, 7200, 3},
        {".phpperf-0123.tmp", 1, 7200, 0},
        {".phpperf-4567.tmp", 1, 0, 3},
    };
    struct destination_config config = {
        .address = "/tmp/phpperf-XXXXXX", .max_age_ns = 3600 * NS_PER_S, .max_size = 16000};
    int directory = open(mkdtemp(config.address), O_RDONLY | O_CLOEXEC);
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        int fd = openat(directory, files[i].name, O_CREAT | O_WRONLY | O_CLOEXEC, 0600);
        struct timespec made = {.tv_sec = time(NULL) - files[i].age_s};
        assert_int_equal(ftruncate(fd, files[i].size), 0);
        assert_int_equal(futimens(fd, (struct timespec[]){made, made}), 0);
        close(fd);
    }
    char *payload = xasprintf("%900s", "");
    struct upload *upload = upload_of(payload, 1);
    upload->start_epoch_ns = 1767225599999 * NS_PER_MS;
    struct attempt attempt = {.config = &config, .upload = upload};
    void *folder = folder_open(&destinations[DESTINATION_FOLDER], &config);
    folder_clean_up(folder, &config);
    for (int step = 0; step < 3; step++) {
        if (step)
            assert_int_equal(folder_deliver(folder, &attempt), ATTEMPT_DELIVERED);
        for (size_t i = 0; i < COUNT_OF(files); i++)
            assert_int_equal(faccessat(directory, files[i].name, F_OK, 0) == 0,
                             step < files[i].stays);
    }
    char *written = xasprintf("phpperf-20251231T235959.999Z-%.8s.pb.gz", upload_uuid(upload).text);
    assert_int_equal(unlinkat(directory, written, 0), 0);
    config.max_size = 899;
    assert_int_equal(folder_deliver(folder, &attempt), ATTEMPT_REJECTED);

    for (size_t i = 0; i < COUNT_OF(files); i++)
        unlinkat(directory, files[i].name, 0);
    assert_int_equal(rmdir(config.address), 0);
    close(directory);
    upload_free(upload);
    free(folder);
    free(payload);
    free(written);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(base64_gives_the_vectors_of_rfc_4648),
        cmocka_unit_test(a_full_queue_drops_the_oldest_that_is_not_being_sent),
        cmocka_unit_test(waits_double_with_jitter_up_to_ten_seconds_and_nothing_is_lost),
        cmocka_unit_test(a_limited_service_holds_up_no_other),
        cmocka_unit_test(stale_and_poisoned_uploads_do_not_hold_up_the_rest),
        cmocka_unit_test(each_protocol_retries_its_own_statuses),
        cmocka_unit_test(the_folder_keeps_its_limits_and_other_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
