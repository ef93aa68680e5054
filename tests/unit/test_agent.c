#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/budget.h"
#include "agent/series.h"
#include "base/alloc.h"
#include "input/input.h"
#include "pprof/gzip.h"

struct fixture {
    struct agent_config *config;
    struct recent services;
};

static int set_up(void **state)
{
    struct fixture *fixture = *state = xcalloc(1, sizeof(*fixture));
    fixture->config = config_new(NULL);
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    recent_forget(&fixture->services, INT64_MAX);
    config_free(fixture->config);
    free(fixture);
    return 0;
}

static uint32_t labels_of(struct profile *profile, const char *const values[LABEL_COUNT])
{
    struct symbol_label labels[LABEL_COUNT];
    for (enum label label = 0; label < LABEL_COUNT; label++) {
        labels[label].key = symbol_intern_text(profile->symbols, label_key(label));
        labels[label].value =
            symbol_intern_text(profile->symbols, values[label] ? values[label] : "");
    }
    return symbol_intern_labels(profile->symbols, labels, LABEL_COUNT);
}

#define LABELS(profile, ...) labels_of(profile, (const char *[LABEL_COUNT]){__VA_ARGS__})
#define NAME_AT(fixture, now_ns, ...)                                                              \
    service_name(&(fixture)->services, (fixture)->config,                                          \
                 (const char *[LABEL_COUNT]){__VA_ARGS__}, "team", now_ns)
#define assert_service(name, ...) assert_string_equal(NAME_AT(fixture, 0, __VA_ARGS__), name)

static void a_service_comes_from_the_most_telling_label(void **state)
{
    struct fixture *fixture = *state;
    assert_service("shop", [LABEL_POD] = "shop-7d9c5b6f4-x2x4z", [LABEL_POOL] = "api");
    assert_service("night-job", [LABEL_POD] = "night-job-29031840-q7v2k");
    /* Cut at 58 characters: within the hash, and before it. */
#define LONG "payments-reconciliation-nightly-export-worker-europe"
    assert_service(LONG, [LABEL_POD] = (LONG "-7d9c5x2x4z"));
    assert_service(LONG "-centr", [LABEL_POD] = (LONG "-centrq7v2k"));
    assert_service("cache", [LABEL_POD] = "cache-12");
    assert_service("shop-admin", [LABEL_POD] = "shop-admin");
    assert_service("api", [LABEL_POOL] = "api", [LABEL_UNIT] = "php8.2-fpm.service");
    assert_service("3f2a", [LABEL_POOL] = "www", [LABEL_CONTAINER] = "3f2a");
    assert_service("php8.2-fpm", [LABEL_POOL] = "www", [LABEL_UNIT] = "php8.2-fpm.service");
    assert_service("worker", [LABEL_UNIT] = "worker@3.service", [LABEL_SCRIPT] = "/a/artisan");
    assert_service("www", [LABEL_POOL] = "www", [LABEL_SCRIPT] = "/a/index.php");
    assert_service("artisan", [LABEL_UNIT] = "session-4.scope", [LABEL_SCRIPT] = "/a/artisan");
    assert_service("php", NULL);
}

static void the_first_matching_rule_names_a_service(void **state)
{
    struct fixture *fixture = *state;
    config_set(fixture->config, SECTION_SERVICES, "admin", "endpoint * /admin/*", 0, NULL);
    config_set(fixture->config, SECTION_SERVICES, "shop", "script /srv/shop/*", 0, NULL);
    config_set(fixture->config, SECTION_SERVICES, "theirs", "pod other-team/web-*", 0, NULL);
    config_set(fixture->config, SECTION_SERVICES, "ours", "pod team/web-*", 0, NULL);
    config_set(fixture->config, SECTION_AGENT, "service", "rest", 0, NULL);
    assert_service("ours", [LABEL_POD] = "web-0");
    assert_service("admin", [LABEL_SCRIPT] = "/srv/shop/a.php", [LABEL_ENDPOINT] = "GET /admin/x");
    assert_service("shop", [LABEL_SCRIPT] = "/srv/shop/web/a.php", [LABEL_POD] = "other");
    assert_service("rest", [LABEL_SCRIPT] = "/srv/blog/a.php");
}

static void made_up_services_are_capped_until_forgotten(void **state)
{
    struct fixture *fixture = *state;
    for (int i = 0; i < 100; i++) {
        char *script = xasprintf("%d.php", i);
        assert_string_equal(NAME_AT(fixture, i, [LABEL_SCRIPT] = script), script);
        free(script);
    }
    assert_service("[other]", [LABEL_SCRIPT] = "new.php");
    recent_forget(&fixture->services, 1);
    assert_service("new.php", [LABEL_SCRIPT] = "new.php");
    assert_service("[other]", [LABEL_SCRIPT] = "0.php");
    assert_service("1.php", [LABEL_SCRIPT] = "1.php");
}

static void a_pods_name_comes_from_the_kubelets_folder(void **state)
{
    (void)state;
    char logs[] = "/tmp/phpperf-XXXXXX";
    char *folder = xasprintf("%s/default_shop-0_6f1c-42", mkdtemp(logs));
    assert_int_equal(mkdir(folder, 0700), 0);
    struct pod_name known = pod_name(logs, "6f1c-42"), unknown = pod_name(logs, "42");
    rmdir(folder);
    rmdir(logs);
    assert_string_equal(known.name, "shop-0");
    assert_string_equal(known.namespace, "default");
    assert_string_equal(unknown.name, "42");
    assert_null(unknown.namespace);
    free(known.name);
    free(known.namespace);
    free(unknown.name);
    free(folder);
}

static void keep_upload(void *context, struct upload *upload)
{
    struct upload **last = context;
    upload->prev = *last;
    *last = upload;
}

static void series_keep_to_the_limits_on_entries_and_labels(void **state)
{
    struct fixture *fixture = *state;
    struct profile *profile = profile_new(MODE_CPU, 1000);
    char *pool = xasprintf("%2047s\xc3\xa9", "");
    for (int i = 0; i < 16001; i++) {
        char *name = xasprintf("f%d", i);
        uint32_t frame = symbol_intern_named_frame(profile->symbols, name, FUNCTION_PHP);
        uint32_t stack = symbol_intern_stack(profile->symbols, 0, frame);
        /* Pyroscope gets no script, so these two are one entry. */
        profile_add(profile,
                    (struct profile_entry){
                        .stack = stack,
                        .labels = LABELS(profile, [LABEL_POOL] = pool, [LABEL_SCRIPT] = "a"),
                        .value = 1});
        profile_add(profile,
                    (struct profile_entry){
                        .stack = stack,
                        .labels = LABELS(profile, [LABEL_POOL] = pool, [LABEL_SCRIPT] = "b"),
                        .value = 2});
        free(name);
    }
    struct series *series = series_new(profile, fixture->config, &fixture->services);
    struct upload *last = NULL;
    series_pack(series, &destinations[DESTINATION_PYROSCOPE], keep_upload, (void *)&last);
    series_free(series);

    assert_int_equal(last->profiled_ns, 3);
    assert_int_equal(last->prev->profiled_ns, 3 * 16000);
    assert_null(last->prev->prev);
    assert_int_equal(last->start_epoch_ns - last->prev->start_epoch_ns, 1000000);
    size_t longest = 0;
    ARRAY_FOR_EACH (label, last->labels)
        longest = MAX(longest, strlen(label->value));
    assert_int_equal(longest, 2047);
    upload_free(last->prev);
    upload_free(last);
    free(pool);
}

/* Each upload as its name and its time, the last first. */
static void assert_uploads(struct series *series, enum destination_kind kind, const char *expected)
{
    struct upload *last = NULL;
    series_pack(series, &destinations[kind], keep_upload, (void *)&last);
    struct buffer text = {0};
    for (struct upload *before; last; last = before) {
        struct error error;
        buffer_printf(&text, "%s %d", last->labels.items[0].value, (int)last->profiled_ns);
        assert_int_equal(gzip_expand(&last->payload, 1 << 20, &error), 0);
        if (kind == DESTINATION_OTLP) {
            const struct buffer *body = &last->payload;
            buffer_printf(&text, "%s%s; ",
                          memmem(body->data, body->size, "calls", 5) ? " calls" : "",
                          memmem(body->data, body->size, "nanoseconds", 11) ? " ns" : "");
        } else {
            struct input input;
            assert_int_equal(input_parse("upload", &last->payload,
                                         &(struct input_options){.max_size = 1 << 20}, &input,
                                         &error),
                             0);
            const struct profile *read = input.profile;
            buffer_printf(&text, " %s=%d, %d %s; ", read->info.column.name,
                          (int)profile_total(read), (int)read->total_calls,
                          call_counts_name(read->info.calls));
            profile_free(input.profile);
        }
        before = last->prev;
        upload_free(last);
    }
    assert_string_equal(buffer_text(&text), expected);
    buffer_free(&text);
}

/* Whether the one upload has these bytes. No series may have a label for a trace. */
static bool sends(struct fixture *fixture, enum destination_kind kind, const char *bytes,
                  size_t size)
{
    struct profile *profile = profile_new(MODE_CPU, 1);
    uint32_t labels = LABELS(profile, [LABEL_ENDPOINT] = "GET /");
    labels =
        symbol_add_label(profile->symbols, labels, "trace_id", "4bf92f3577b34da6a3ce929d0e0e4736");
    labels = symbol_add_label(profile->symbols, labels, "span_id", "11f067aa0ba902b7");
    profile_add(profile, (struct profile_entry){.labels = labels, .value = 7});
    struct series *series = series_new(profile, fixture->config, &fixture->services);
    struct upload *upload = NULL;
    series_pack(series, &destinations[kind], keep_upload, (void *)&upload);
    series_free(series);
    assert_null(upload->prev);
    ARRAY_FOR_EACH (label, upload->labels)
        assert_null(strstr(label->name, "_id"));
    assert_int_equal(gzip_expand(&upload->payload, 1 << 20, NULL), 0);
    bool has_them = memmem(upload->payload.data, upload->payload.size, bytes, size);
    upload_free(upload);
    return has_them;
}

static void trace_ids_are_labels_of_samples_or_links_but_never_series(void **state)
{
    struct fixture *fixture = *state;
#define SENDS(kind, text) sends(fixture, DESTINATION_##kind, text, sizeof(text) - 1)
    assert_true(SENDS(PYROSCOPE, "4bf92f3577b34da6a3ce929d0e0e4736") &&
                SENDS(PYROSCOPE, "span_id"));
    assert_true(SENDS(FOLDER, "11f067aa0ba902b7"));
    assert_false(SENDS(PARCA, "_id") || SENDS(OTLP, "_id"));
    /* Field 4 of the dictionary, a link; and a sample's link 1 before its value 7. */
    assert_true(SENDS(OTLP,
                      "\x22\x1c\x0a\x10\x4b\xf9\x2f\x35\x77\xb3\x4d\xa6\xa3\xce\x92\x9d\x0e\x0e"
                      "\x47\x36\x12\x08\x11\xf0\x67\xaa\x0b\xa9\x02\xb7"));
    assert_true(SENDS(OTLP, "\x18\x01\x22\x01\x07"));
    assert_int_equal(config_set(fixture->config, SECTION_REQUESTS, "drop_trace_ids", "on", 0, NULL),
                     0);
    assert_false(SENDS(PYROSCOPE, "_id"));
}

static void a_receiver_gets_counts_as_a_series_and_a_folder_as_a_column(void **state)
{
    struct fixture *fixture = *state;
    struct profile *profile = profile_new(MODE_WALL, 10);
    profile->info.calls = CALLS_EXACT;
    uint32_t stack = symbol_intern_stack(
        profile->symbols, 0, symbol_intern_named_frame(profile->symbols, "[sql]", FUNCTION_MARKER));
    uint32_t a = LABELS(profile, [LABEL_POOL] = "www", [LABEL_SCRIPT] = "a"),
             b = LABELS(profile, [LABEL_POOL] = "www", [LABEL_SCRIPT] = "b"),
             idle = LABELS(profile, [LABEL_POOL] = "idle");
    profile_add(profile, (struct profile_entry){stack, a, THREAD_RUNNING, .value = 10, .calls = 2});
    profile_add(profile, (struct profile_entry){stack, b, THREAD_RUNNING, .calls = 3});
    profile_add(profile, (struct profile_entry){stack, a, THREAD_BLOCKED, .value = 30});
    profile_add(profile, (struct profile_entry){stack, idle, THREAD_RUNNING, .calls = 1});
    struct series *series = series_new(profile, fixture->config, &fixture->services);
    const char *apart = "calls 0 calls=1, 1 exact; calls 0 calls=5, 5 exact; "
                        "process_cpu 10 cpu=10, 0 not_asked; wall 40 wall=40, 0 not_asked; ";
    assert_uploads(series, DESTINATION_PYROSCOPE, apart);
    assert_uploads(series, DESTINATION_PARCA, apart);
    assert_uploads(series, DESTINATION_OTLP,
                   "calls 0 calls; calls 0 calls; process_cpu 10 ns; wall 40 ns; ");
    assert_uploads(series, DESTINATION_FOLDER, "wall 40 wall=40, 6 exact; ");
    series_free(series);
}

static void review_often(struct budget *budget, double fixed_cost, double cost_of_a_hertz)
{
    for (int i = 0; i < 20; i++)
        budget->hz = budget_review(budget, fixed_cost + cost_of_a_hertz * budget->hz);
}

static void the_rate_settles_within_the_budget_and_comes_back(void **state)
{
    (void)state;
    struct budget budget = {.limit = 0.01, .wanted_hz = 1000, .hz = 1000};
    budget.hz = budget_review(&budget, 0.5);
    budget.hz = budget_review(&budget, 0.001);
    assert_int_equal(budget.hz, 1000);

    review_often(&budget, 0.002, 0.0001);
    int finished = budget.hz;
    assert_in_range(finished, 30, 80);
    budget.hz = budget_review(&budget, 0.002 + 0.0001 * finished);
    assert_int_equal(budget.hz, finished);

    review_often(&budget, 0.02, 0);
    assert_int_equal(budget.hz, 1);
    review_often(&budget, 0.001, 0.000001);
    assert_int_equal(budget.hz, 1000);
}

int main(void)
{
#define WITH_FIXTURE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        WITH_FIXTURE(a_service_comes_from_the_most_telling_label),
        WITH_FIXTURE(the_first_matching_rule_names_a_service),
        WITH_FIXTURE(made_up_services_are_capped_until_forgotten),
        cmocka_unit_test(a_pods_name_comes_from_the_kubelets_folder),
        WITH_FIXTURE(series_keep_to_the_limits_on_entries_and_labels),
        WITH_FIXTURE(trace_ids_are_labels_of_samples_or_links_but_never_series),
        WITH_FIXTURE(a_receiver_gets_counts_as_a_series_and_a_folder_as_a_column),
        cmocka_unit_test(the_rate_settles_within_the_budget_and_comes_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
