#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/log.h"
#include "reqfile/reader.h"
#include "reqfile/writer.h"
#include "request/choice.h"
#include "request/collection.h"
#include "request/latest.h"
#include "request_sketch.h"

static const struct reqfile_header header = {.period_ns = 12345};

static void collect(void *collection, const struct request_record *request)
{
    request_collection_add(collection, request);
}

static struct request_collection read_back(const char *bytes, size_t size,
                                           struct reqfile_reader *reader)
{
    struct request_collection read = request_collection_new(COLLECTION_LIMITS);
    *reader = (struct reqfile_reader){.sink = {collect, &read}};
    struct error error;
    assert_int_equal(reqfile_read_bytes(reader, "file", bytes, size, &error), 0);
    return read;
}

/* In one store, the same names have the same ids. */
static void assert_same(const struct request_record *one, const struct request_record *other)
{
    struct request_store store = request_store_new();
    struct request_record a = request_store_copy(&store, one),
                          b = request_store_copy(&store, other);
#define SAME(field) assert_int_equal(a.field, b.field)
    SAME(endpoint), SAME(labels), SAME(pid), SAME(tid), SAME(start_epoch_ns), SAME(duration_ns);
    SAME(client_ns), SAME(cpu_ns), SAME(blocked_ns), SAME(runnable_ns), SAME(status);
    SAME(peak_bytes), SAME(failure), SAME(failure_class), SAME(failure_file), SAME(failure_line);
    SAME(last_stack), SAME(signal), SAME(is_unfinished), SAME(is_approximate);
    SAME(are_calls_exact), SAME(dropped_events), SAME(events.count);
    for (size_t i = 0; i < a.events.count; i++) {
        SAME(events.items[i].end_ns), SAME(events.items[i].ns), SAME(events.items[i].stack);
        SAME(events.items[i].state), SAME(events.items[i].is_call), SAME(events.items[i].thinning);
    }
    assert_string_equal(a.trace_id, b.trace_id);
    assert_string_equal(a.span_id, b.span_id);
    assert_string_equal(a.request_id, b.request_id);
    ARRAY_FREE(a.events);
    ARRAY_FREE(b.events);
    request_store_free(&store);
}

static struct request_record full_request(struct symbols *symbols, const char *endpoint)
{
    struct request_record request = sketch_request(symbols, endpoint, 93);
    request.labels = symbol_add_label(symbols, 0, "pool", endpoint);
    request.tid = 42;
    request.client_ns = 1, request.blocked_ns = 2, request.runnable_ns = 3;
    request.peak_bytes = UINT64_C(5) << 32;
    request.failure = FAILURE_KILLED, request.signal = 9, request.failure_line = 7;
    request.failure_class = symbol_intern_text(symbols, "Oops");
    request.failure_file = symbol_intern_text(symbols, "/app/\xc3\xa9.php");
    request.is_unfinished = request.is_approximate = true;
    request.dropped_events = 11;
    strcpy(request.trace_id, "4bf92f3577b34da6a3ce929d0e0e4736");
    strcpy(request.span_id, "00f067aa0ba902b7");
    memset(request.request_id, 'r', MAX_REQUEST_ID_BYTES);
    struct symbol_mapping mapping = {.start = 1,
                                     .limit = UINT64_MAX,
                                     .file_offset = 3,
                                     .file = request.failure_file,
                                     .build_id = request.endpoint};
    struct symbol_function function = {request.failure_class, 0, 5, FUNCTION_NATIVE};
    struct symbol_frame frame = {.function = symbol_intern_function(symbols, function),
                                 .address = UINT64_MAX - 1,
                                 .mapping = symbol_intern_mapping(symbols, mapping)};
    request.last_stack = symbol_intern_stack(symbols, request_stack(symbols, "main@/a.php@3"),
                                             symbol_intern_frame(symbols, frame));
    sketch_event(&request, THREAD_RUNNABLE, "main@/a.php@4", 2)->thinning = 3;
    sketch_calls(&request, 200, "main@/a.php@5|PDO::query|[sql SELECT ?]", 0.1);
    return request;
}

static void a_file_keeps_everything_across_generations(void **state)
{
    struct symbols *later = symbols_new();
    symbol_intern_text(later, "so that the ids differ");
    struct request_record written[] = {full_request(*state, "GET /a"),
                                       full_request(later, "GET /b"),
                                       sketch_request(*state, NULL, 0)};
    struct reqfile_writer *writer = reqfile_writer_new();
    struct buffer file = {0};
    for (size_t i = 0; i < COUNT_OF(written); i++)
        reqfile_write(writer, &header, &written[i], &file);
    struct reqfile_reader reader;
    struct request_collection read = read_back(file.data, file.size, &reader);
    assert_int_equal(read.requests.count, 3);
    assert_int_equal(reader.header.period_ns, 12345);
    assert_false(reader.has_selection || reader.damages);
    for (size_t i = 0; i < COUNT_OF(written); i++) {
        assert_same(&written[i], &read.requests.items[i]);
        ARRAY_FREE(written[i].events);
    }
    request_collection_free(&read);
    reqfile_writer_free(writer);
    buffer_free(&file);
    symbols_release(later);
}

static size_t count_read(const struct buffer *file)
{
    struct reqfile_reader reader;
    struct request_collection read = read_back(file->data, file->size, &reader);
    size_t count = read.requests.count;
    request_collection_free(&read);
    return count;
}

static void any_cut_leaves_the_whole_requests_and_what_is_appended(void **state)
{
    struct request_record request = full_request(*state, "GET /a");
    struct reqfile_writer *writer = reqfile_writer_new();
    struct buffer file = {0}, cut = {0};
    size_t ends[2];
    for (size_t i = 0; i < 2; i++) {
        reqfile_write(writer, &header, &request, &file);
        ends[i] = file.size;
    }
    log_hold();
    for (size_t size = 0; size <= file.size; size++) {
        size_t whole = (size >= ends[0]) + (size >= ends[1]);
        buffer_clear(&cut);
        buffer_append(&cut, file.data, size);
        assert_int_equal(count_read(&cut), whole);
        buffer_append(&cut, file.data, file.size);
        if (size >= REQFILE_MAGIC_SIZE)
            assert_int_equal(count_read(&cut), whole + 2);
    }
    file.data[ends[1] - 1] ^= 1;
    assert_int_equal(count_read(&file), 1);
    ARRAY_FREE(request.events);
    reqfile_writer_free(writer);
    buffer_free(&file);
    buffer_free(&cut);
}

static void a_request_with_endless_names_loses_events_and_counts_them(void **state)
{
    struct request_record request = sketch_request(*state, "GET /", 1);
    for (int i = 0; i < 400; i++) {
        char *name = xasprintf("%60000d", i);
        sketch_event(&request, THREAD_RUNNING, name, 1);
        free(name);
    }
    struct reqfile_writer *writer = reqfile_writer_new();
    struct buffer file = {0};
    reqfile_write(writer, &header, &request, &file);
    struct reqfile_reader reader;
    struct request_collection read = read_back(file.data, file.size, &reader);
    assert_int_equal(read.requests.items[0].events.count, 70); /* 4 MiB of them */
    assert_int_equal(read.requests.items[0].dropped_events, 330);
    request_collection_free(&read);
    ARRAY_FREE(request.events);
    reqfile_writer_free(writer);
    buffer_free(&file);
}

static void describe(void *text, const struct request_record *request)
{
    buffer_printf(text, "%s %d%s; ", symbol_string(request->symbols, request->endpoint),
                  (int)(request->duration_ns / NS_PER_S), request->is_unfinished ? "+" : "");
}

static void give(struct latest *latest, struct request_record request, int seconds, bool goes_on)
{
    request.duration_ns = seconds * NS_PER_S;
    request.is_unfinished = goes_on;
    latest_take(latest, &request);
}

static void only_the_latest_record_of_a_request_counts(void **state)
{
    struct buffer text = {0};
    struct latest *latest = latest_new((struct request_sink){describe, &text});
    struct symbols *passing = symbols_new();
    struct request_record ends = sketch_request(*state, "ends", 0),
                          hangs = sketch_request(passing, "hangs", 0);
    give(latest, ends, 3, true);
    give(latest, hangs, 3, true);
    give(latest, hangs, 9, true);
    give(latest, hangs, 6, true);
    symbols_release(passing);
    give(latest, ends, 7, false);
    give(latest, ends, 6, true);
    assert_string_equal(text.data, "ends 7; ");
    latest_finish(latest);
    assert_string_equal(text.data, "ends 7; hangs 9+; ");
    buffer_free(&text);
}

static void a_full_collection_drops_the_detail_and_then_the_place_of_fast_requests(void **state)
{
    struct request_collection kept = request_collection_new(
        (struct collection_limits){.requests = 100, .events = 40, .symbol_bytes = 1 << 20});
    for (int i = 0; i < 1000; i++) {
        struct request_record request =
            sketch_request(*state, "GET /", i == 7 ? 5000 : 10 + i % 50);
        request.status = i == 3 ? 503 : 200;
        sketch_calls(&request, 2, "main@/a.php@5|PDO::query|[sql SELECT ?]", 1);
        request_collection_add(&kept, &request);
        ARRAY_FREE(request.events);
        assert_true(kept.requests.count <= 100 && kept.events <= 40);
    }
    assert_int_equal(kept.requests.count + kept.left_out, 1000);
    request_collection_sort(&kept);
    assert_int_equal(kept.requests.items[0].status, 503);
    assert_int_equal(kept.requests.items[1].duration_ns, MS(5000));
    assert_int_equal(kept.requests.items[0].events.count + kept.requests.items[1].events.count, 8);
    ARRAY_FOR_EACH (request, kept.requests) {
        assert_ptr_equal(request->symbols, kept.store.symbols);
        assert_int_equal(request->events.count + request->dropped_events, 4);
    }
    request_collection_free(&kept);
}

static void requests_are_chosen_by_id_status_time_and_endpoint(void **state)
{
    struct request_record request = sketch_request(*state, "GET /orders/{id}", 100);
    strcpy(request.trace_id, "00f92f3577b34da6a3ce929d0e0e4736");
    strcpy(request.request_id, "Req-7");
#define KEEPS(...) request_choice_keeps(&(struct request_choice){__VA_ARGS__}, &request)
    assert_true(KEEPS(.id = "00F92F3577B34DA6A3CE929D0E0E4736"));
    assert_true(KEEPS(.id = "f92f3577b34da6a3ce929d0e0e4736"));
    assert_true(KEEPS(.id = "00-00f92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"));
    assert_true(KEEPS(.id = "Req-7"));
    assert_false(KEEPS(.id = "92f3577b34da6a3ce929d0e0e4736") || KEEPS(.id = "Req"));
    assert_true(KEEPS(.endpoint = "/orders/*", .slower_than_ns = MS(100)));
    assert_false(KEEPS(.endpoint = "POST *") || KEEPS(.slower_than_ns = MS(101)));
    int64_t start_ns = request.start_epoch_ns;
    assert_true(KEEPS(.since_epoch_ns = start_ns + MS(50), .until_epoch_ns = start_ns + MS(60)));
    assert_false(KEEPS(.since_epoch_ns = start_ns + MS(101)) || KEEPS(.until_epoch_ns = start_ns));

    struct request_choice choice = {0};
    assert_false(request_choice_parse_status(&choice, "50") ||
                 request_choice_parse_status(&choice, "5x"));
    assert_true(request_choice_parse_status(&choice, "5XX"));
    for (request.status = 499; request.status <= 600; request.status++)
        assert_int_equal(request_choice_keeps(&choice, &request), request.status / 100 == 5);
    request.endpoint = symbol_intern_text(*state, "no-method");
    assert_false(KEEPS(.endpoint = "/*"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        REQUEST_TEST(a_file_keeps_everything_across_generations),
        REQUEST_TEST(any_cut_leaves_the_whole_requests_and_what_is_appended),
        REQUEST_TEST(a_request_with_endless_names_loses_events_and_counts_them),
        REQUEST_TEST(only_the_latest_record_of_a_request_counts),
        REQUEST_TEST(a_full_collection_drops_the_detail_and_then_the_place_of_fast_requests),
        REQUEST_TEST(requests_are_chosen_by_id_status_time_and_endpoint),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
