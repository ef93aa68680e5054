#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glob.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/metrics.h"
#include "agent/narrowing.h"
#include "agent/recorder.h"
#include "base/outfile.h"
#include "push/folder.h"
#include "reqfile/reader.h"
#include "request_sketch.h"

#define START_NS (1000 * NS_PER_S)

struct fixture {
    struct symbols *symbols;
    struct keeper keeper; /* with the default settings, and a new folder */
    int64_t now_ns;
};

static int set_up(void **state)
{
    struct fixture *fixture = *state = xcalloc(1, sizeof(*fixture));
    struct agent_config *config = config_new(NULL);
    char folder[] = "/tmp/phpperf-XXXXXX";
    int result = config_set(config, SECTION_REQUESTS, "path", mkdtemp(folder), 0, NULL);
    *fixture = (struct fixture){symbols_new(), {config->recorder, .max_endpoints = 3}, START_NS};
    config_free(config);
    return result;
}

static glob_t files_in(const struct fixture *fixture)
{
    glob_t files = {0};
    char *pattern = xasprintf("%s/*", fixture->keeper.config.folder.address);
    glob(pattern, 0, NULL, &files);
    free(pattern);
    return files;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    glob_t files = files_in(fixture);
    for (size_t i = 0; i < files.gl_pathc; i++)
        unlink(files.gl_pathv[i]);
    globfree(&files);
    int result = rmdir(fixture->keeper.config.folder.address);
    keeper_forget(&fixture->keeper, INT64_MAX);
    symbols_release(fixture->symbols);
    free(fixture);
    return result;
}

/* Requests come at 1,000 a second. Returns how many were kept. */
static int offer(struct fixture *fixture, int count, const char *endpoint, double ms, int status)
{
    int kept = 0;
    while (count--) {
        struct request_record request = sketch_request(fixture->symbols, endpoint, ms);
        request.status = status;
        kept += keeper_take(&fixture->keeper, &request, fixture->now_ns += NS_PER_MS);
    }
    return kept;
}

static void the_slow_and_the_failed_are_kept_beside_a_few_others(void **state)
{
    struct fixture *fixture = *state;
    assert_int_equal(offer(fixture, 5000, "GET /fast", 10, 200), 3);
    assert_int_equal(offer(fixture, 5000, "GET /slow", 300, 404), 3);
    assert_int_equal(offer(fixture, 1, "GET /fast", 15, 200), 1);
    assert_int_equal(offer(fixture, 1, "GET /fast", 1, 502), 1);
    assert_int_equal(offer(fixture, 1, "GET /slow", 290, 200), 0);
    assert_int_equal(offer(fixture, 1, "GET /slow", 1000, 200), 1);
    assert_memory_equal(fixture->keeper.kept, ((uint64_t[]){1, 0, 1, 1, 6}), 5 * sizeof(uint64_t));
    fixture->now_ns += 300 * NS_PER_S;
    assert_int_equal(offer(fixture, 100, "GET /fast", 10, 200), 1);

    /* The p99 follows the endpoint as it slows down, and as it recovers. */
    offer(fixture, 1000, "GET /fast", 30, 200);
    assert_int_equal(offer(fixture, 1000, "GET /fast", 30, 200), 0);
    offer(fixture, 10000, "GET /fast", 10, 200);
    assert_int_equal(offer(fixture, 1, "GET /fast", 30, 200), 1);
}

static void a_flood_is_counted_and_leaves_room_for_the_rest(void **state)
{
    struct fixture *fixture = *state;
    offer(fixture, 200, "GET /a", 10, 200);
    /* 5 a second for an endpoint: for 10 s, and 30 s ahead. */
    int kept = offer(fixture, 10000, "GET /a", 10, 500);
    assert_in_range(kept, 199, 200);
    assert_int_equal(fixture->keeper.over_rate, 10000 - kept);
    assert_int_equal(fixture->keeper.endpoints->failures, 10000);
    assert_int_equal(offer(fixture, 1, "GET /b", 10, 500), 1);
    assert_int_equal(offer(fixture, 1, "GET /a", 100, 200), 1);
}

static void a_hanging_request_is_kept_ever_more_seldom_and_counted_once(void **state)
{
    struct fixture *fixture = *state;
    struct request_record request = sketch_request(fixture->symbols, "GET /", 0);
    struct buffer times = {0};
    request.is_unfinished = true;
    for (int seconds = 3; seconds <= 60; seconds += 3) {
        request.duration_ns = seconds * NS_PER_S;
        if (keeper_take(&fixture->keeper, &request, START_NS + request.duration_ns))
            buffer_printf(&times, "%d ", seconds);
    }
    assert_string_equal(times.data, "3 6 9 15 24 36 54 ");
    buffer_free(&times);
    fixture->now_ns += request.duration_ns;
    offer(fixture, 1000, "GET /", 2000, 200);
    request.is_unfinished = false;
    assert_true(keeper_take(&fixture->keeper, &request, fixture->now_ns));
    assert_int_equal(fixture->keeper.endpoints->requests, 1001);
    assert_null(fixture->keeper.hanging);
}

static void count_request(void *count, const struct request_record *request)
{
    (void)request;
    ++*(int *)count;
}

static int requests_in(const struct fixture *fixture)
{
    int count = 0;
    struct reqfile_reader reader = {.sink = {count_request, &count}};
    struct error error;
    assert_int_equal(reqfile_read_path(&reader, fixture->keeper.config.folder.address, &error), 0);
    assert_true(reader.has_selection && !reader.damages);
    return count;
}

static void record(struct recorder *recorder, struct fixture *fixture, const char *endpoint,
                   double ms, int status)
{
    struct request_record request = sketch_request(fixture->symbols, endpoint, ms);
    request.status = status;
    recorder_take(recorder, &request);
}

static void metrics_count_every_request_under_the_cap_on_endpoints(void **state)
{
    struct fixture *fixture = *state;
    struct recorder *recorder = recorder_new(&fixture->keeper.config, 1, 1000);
    record(recorder, fixture, "GET /\"a\\", 10, 200);
    record(recorder, fixture, "GET /\"a\\", 11, 500);
    record(recorder, fixture, "GET /b", 70000, 200);
    record(recorder, fixture, "GET /c", 500, 200);
    struct buffer page = {0};
    metrics_write_requests(recorder, &page);
    const char *lines[] = {
        "_seconds_bucket{le=\"0.005\",endpoint=\"GET /\\\"a\\\\\"} 0\n",
        "_seconds_bucket{le=\"0.01\",endpoint=\"GET /\\\"a\\\\\"} 1\n",
        "_seconds_bucket{le=\"0.025\",endpoint=\"GET /\\\"a\\\\\"} 2\n",
        "_failures_total{endpoint=\"GET /\\\"a\\\\\"} 1\n",
        "_seconds_bucket{le=\"60\",endpoint=\"[other endpoints]\"} 1\n",
        "_seconds_bucket{le=\"+Inf\",endpoint=\"[other endpoints]\"} 2\n",
        "_seconds_sum{endpoint=\"[other endpoints]\"} 70.5\n",
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        assert_non_null(strstr(page.data, lines[i]));
    buffer_free(&page);
    recorder_finish(recorder, clock_now_ns() + 60 * NS_PER_S);
    assert_int_equal(requests_in(fixture), 4);
}

static void a_folder_that_takes_nothing_costs_no_more_than_its_queue(void **state)
{
    struct fixture *fixture = *state;
    struct recorder_config config = fixture->keeper.config;
    strcpy(config.folder.address, "/dev/null/requests");
    config.folder.queue_size = 16384;
    config.max_rate = 10000;
    struct recorder *recorder = recorder_new(&config, 1, 1000);
    for (int i = 0; i < 5000; i++)
        record(recorder, fixture, "GET /", 10, 500);
    recorder_flush(recorder);
    struct queue_counts counts = sender_counts(recorder->sender);
    assert_in_range(counts.waiting.bytes, 1, 16384);
    assert_int_equal(counts.waiting.requests + counts.finished[UPLOAD_QUEUE_FULL].requests, 5000);
    recorder_configure(recorder, &fixture->keeper.config);
    recorder_finish(recorder, clock_now_ns() + 60 * NS_PER_S);
    assert_int_equal(requests_in(fixture), counts.waiting.requests);
}

static enum attempt_result deliver_one(struct fixture *fixture, void *folder)
{
    struct upload *upload = upload_new();
    upload->start_epoch_ns = SKETCH_EPOCH_NS + (fixture->now_ns += NS_PER_S);
    struct request_record request = sketch_request(fixture->symbols, "GET /", 1);
    struct reqfile_writer *writer = reqfile_writer_new();
    reqfile_write(writer, &(struct reqfile_header){1000, true}, &request, &upload->payload);
    reqfile_writer_free(writer);
    struct attempt attempt = {.config = &fixture->keeper.config.folder, .upload = upload};
    enum attempt_result result = folder_of_requests.deliver(folder, &attempt);
    upload_free(upload);
    return result;
}

static void the_folder_keeps_to_its_size_and_spares_other_files(void **state)
{
    struct fixture *fixture = *state;
    struct destination_config *config = &fixture->keeper.config.folder;
    config->max_size = 20000;
    char *profile = xasprintf("%s/phpperf-20200101T000000.000Z-1a2b3c4d.pb.gz", config->address);
    assert_int_equal(outfile_write(profile, "", 0, NULL), 0);
    void *folder = folder_of_requests.open(&folder_of_requests, config);
    for (int i = 0; i < 1000; i++)
        assert_int_equal(deliver_one(fixture, folder), ATTEMPT_DELIVERED);
    folder_of_requests.close(folder);
    glob_t files = files_in(fixture);
    struct stat status;
    int64_t size = 0;
    for (size_t i = 0; i < files.gl_pathc && stat(files.gl_pathv[i], &status) == 0; i++)
        size += status.st_size;
    assert_in_range(size, 17000, 20000);
    assert_in_range(files.gl_pathc, 15, 21);
    assert_string_equal(files.gl_pathv[0], profile);
    globfree(&files);
    free(profile);
}

static void a_write_that_fails_halfway_leaves_no_damage(void **state)
{
    struct fixture *fixture = *state;
    void *folder = folder_of_requests.open(&folder_of_requests, &fixture->keeper.config.folder);
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){150, before.rlim_max});
    enum attempt_result first = deliver_one(fixture, folder), second = deliver_one(fixture, folder);
    setrlimit(RLIMIT_FSIZE, &before);
    assert_true(first == ATTEMPT_DELIVERED && second == ATTEMPT_RETRY);
    assert_int_equal(deliver_one(fixture, folder), ATTEMPT_DELIVERED);
    folder_of_requests.close(folder);
    assert_int_equal(requests_in(fixture), 2);
}

static void profiles_get_no_waits_or_calls_that_only_the_recorder_wants(void **state)
{
    struct symbols *symbols = *state;
    struct narrowing narrowing = {.drops_waits = true, .drops_calls = true};
    struct sample tick = {.symbols = symbols,
                          .stack = request_stack(symbols, "a|[hook x]|b|[sql SELECT ?]|[gc]")};
    struct sample wait = {.symbols = symbols, .state = THREAD_BLOCKED},
                  call = {.symbols = symbols, .is_call = true};
    assert_true(narrow_sample(&narrowing, &tick));
    assert_int_equal(tick.stack, request_stack(symbols, "a|b|[gc]"));
    assert_false(narrow_sample(&narrowing, &wait) || narrow_sample(&narrowing, &call));
    struct profile_info info = {.mode = MODE_WALL, .calls = CALLS_EXACT};
    narrow_info(&narrowing, &info);
    assert_true(info.mode == MODE_CPU && info.calls == CALLS_NOT_ASKED);
    narrowing.drops_waits = narrowing.drops_calls = false;
    assert_true(narrow_sample(&narrowing, &wait) && narrow_sample(&narrowing, &call));
    narrowing_free(&narrowing);
}

int main(void)
{
#define WITH_FIXTURE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        WITH_FIXTURE(the_slow_and_the_failed_are_kept_beside_a_few_others),
        WITH_FIXTURE(a_flood_is_counted_and_leaves_room_for_the_rest),
        WITH_FIXTURE(a_hanging_request_is_kept_ever_more_seldom_and_counted_once),
        WITH_FIXTURE(metrics_count_every_request_under_the_cap_on_endpoints),
        WITH_FIXTURE(a_folder_that_takes_nothing_costs_no_more_than_its_queue),
        WITH_FIXTURE(the_folder_keeps_to_its_size_and_spares_other_files),
        WITH_FIXTURE(a_write_that_fails_halfway_leaves_no_damage),
        REQUEST_TEST(profiles_get_no_waits_or_calls_that_only_the_recorder_wants),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
