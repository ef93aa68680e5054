/* The host's build of the walker, on memory that real PHP has only for an instant, or never. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "base/text.h"
#include "bpf/walker/walk.h"
#include "fake_php.h"
#include "request/endpoints.h"

#define UNMAPPED ((char *)0x1000)

static int set_up(void **state)
{
    struct fake_php *php = fake_php_new(80200, 1024);
    fake_call(php, fake_function(php, NULL, "/a"), 1);
    *state = php;
    return 0;
}

static int tear_down(void **state)
{
    fake_php_free(*state);
    return 0;
}

static void every_table_gives_the_same_stack(void **state)
{
    (void)state;
    for (uint32_t version = 70000; version <= 80600; version += version == 70400 ? 9600 : 100) {
        struct fake_php *php = fake_php_new(version, 1024);
        fake_call(php, fake_function(php, NULL, "/a"), 3);
        fake_call(php, NULL, 0);
        fake_call(php, fake_function(php, "f", "/b"), 2);
        fake_call(php, fake_function(php, "usleep", NULL), 0);
        assert_string_equal(fake_walk(php), "/a (/a:3);f (/b:2);usleep");
        fake_php_free(php);
    }
}

static void names_are_sent_once_until_the_seed_changes(void **state)
{
    struct fake_php *php = *state;
    fake_call(php, fake_function(php, "f", "/a"), 2);
    fake_walk(php);
    fake_walk(php);
    assert_int_equal(php->definitions, 4); /* "/a" and "f", and the two functions */
    php->config.seed++;
    assert_string_equal(fake_walk(php), "/a (/a:1);f (/a:2)");
    assert_int_equal(php->definitions, 8);
}

static void opcache_is_trusted_only_until_it_restarts(void **state)
{
    struct fake_php *php = *state;
    char *start = php->heap_top, *func = fake_function(php, "old", "/a");
    uint64_t *globals = fake_opcache(php, start);
    fake_call(php, func, 2);
    fake_call(php, fake_function(php, "usleep", NULL), 0);
    fake_walk(php);

    php->heap_top = start;
    fake_function(php, "new", "/a");
    assert_string_equal(fake_walk(php), "/a (/a:1);old (/a:2);usleep"); /* from the cache */
    globals[2]++;
    assert_string_equal(fake_walk(php), "/a (/a:1);new (/a:2);usleep");

    php->heap_top = start;
    fake_function(php, "3rd", "/a");
    globals[3]++; /* another opcache at the same address */
    assert_string_equal(fake_walk(php), "/a (/a:1);3rd (/a:2);usleep");
}

static void without_lines_all_sites_of_a_shared_function_are_one(void **state)
{
    struct fake_php *php = *state;
    char *start = php->heap_top, *func = fake_function(php, "f", "/a");
    fake_opcache(php, start);
    php->config.flags = 0;
    fake_call(php, func, 1);
    assert_string_equal(fake_walk(php), "/a (/a);f (/a)");
    PUT(uint8_t, func, php->engine.layout.func_type, 99); /* so that reading it would show */
    fake_call(php, func, 2);
    fake_call(php, func, 3);
    assert_string_equal(fake_walk(php), "/a (/a);f (/a);f (/a);f (/a)");
}

/* As Closure::call() does before PHP 8.1, on the C stack. */
static void copies_at_one_address_keep_their_own_names(void **state)
{
    struct fake_php *php = *state;
    static const char *const names[] = {"first", "second"};
    char *start = php->heap_top, *caller = php->current;
    char *funcs[] = {fake_function(php, names[0], "/a"), fake_function(php, names[1], "/a")};
    fake_opcache(php, start);
    char *copy = fake_allocate(php, 256);
    php->config.flags = 0;
    fake_walk(php);
    struct walk *walk = (struct walk *)php->outside; /* it stays in the same request */
    for (size_t i = 0; i < COUNT_OF(funcs); i++) {
        php->current = caller;
        fake_call(php, memcpy(copy, funcs[i], 256), 1);
        for (size_t depth = 0; depth < 2; depth++) {
            assert_int_equal(walk_stack(walk), WALK_DONE);
            assert_string_equal(
                names_bare_function(php->names, walk->sample.frames[depth].function), names[i]);
            fake_call(php, fake_function(php, "usleep", NULL), 0);
        }
    }
}

static void a_known_leaf_still_shows_the_compiler_and_the_jit(void **state)
{
    struct fake_php *php = *state;
    const struct zend_layout *zend = &php->engine.layout;
    const struct sample_header *header = &((struct walk *)php->outside)->sample.header;
    char *start = php->heap_top, *func = fake_function(php, "f", "/a"), *opcodes;
    fake_opcache(php, start);
    memcpy(&opcodes, func + zend->func_opcodes, sizeof(opcodes));
    PUT(uint8_t, opcodes + zend->op_size, zend->op_opcode, zend->opcode_include);
    char *compiler = fake_allocate(php, 512);
    php->engine.compiler_globals = (uintptr_t)compiler;
    php->config.flags = 0;
    char *frame = fake_call(php, func, 1);
    assert_string_equal(fake_walk(php), "/a (/a);f (/a)");
    PUT(uint8_t, compiler, zend->cg_in_compilation, 1);
    assert_string_equal(fake_walk(php), "/a (/a);f (/a);[compile]");
    PUT(char *, frame, zend->frame_opline, opcodes); /* a handler that the compiler has called */
    assert_string_equal(fake_walk(php), "/a (/a);f (/a)");

    PUT(uint8_t, compiler, zend->cg_in_compilation, 0);
    const uint8_t flags[] = {0, PROCESS_PROBED | PROCESS_HAS_JIT, PROCESS_PROBED};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        php->process.flags = flags[i];
        fake_walk(php);
        assert_int_equal((header->flags & SAMPLE_MAYBE_JIT) != 0, flags[i] != PROCESS_PROBED);
    }
}

static void every_byte_of_a_name_tells_it_apart(void **state)
{
    struct fake_php *php = *state;
    char *caller = php->current;
    for (size_t size = 1; size <= 40; size++) {
        for (size_t changed = 0; changed <= size; changed++) {
            char name[48] = {0}, expected[64];
            memset(name, 'a', size);
            name[changed] = changed < size ? 'b' : '\0';
            php->current = caller;
            fake_call(php, fake_function(php, name, NULL), 0);
            snprintf(expected, sizeof(expected), "/a (/a:1);%s", name);
            assert_string_equal(fake_walk(php), expected);
        }
    }
}

static void a_failed_read_keeps_what_is_known(void **state)
{
    struct fake_php *php = *state;
    const struct zend_layout *zend = &php->engine.layout;
    char *nameless = fake_function(php, "f", "/a");
    PUT(char *, nameless, zend->func_name, UNMAPPED);
    char *frame = fake_call(php, nameless, 2);
    fake_call(php, fake_function(php, "g", "/a"), 3);
    assert_string_equal(fake_walk(php), "/a (/a:1);[unreadable frame];g (/a:3)");
    PUT(char *, frame, zend->frame_prev, UNMAPPED);
    assert_string_equal(fake_walk(php), "[unreadable callers];[unreadable frame];g (/a:3)");
    PUT(char *, frame, zend->frame_prev, frame + 1);
    assert_string_equal(fake_walk(php), "[invalid callers];[unreadable frame];g (/a:3)");
}

static void a_freed_name_is_never_shown(void **state)
{
    struct fake_php *php = *state;
    char *func = fake_function(php, NULL, "/b"), *file = fake_string(php, "/freed");
    PUT(char *, func, php->engine.layout.func_filename, file);
    PUT(uint64_t, file, 0, 0x00007f4600001000); /* the allocator's link, with a string's type */
    fake_call(php, func, 2);
    assert_string_equal(fake_walk(php), "/a (/a:1)");
    fake_call(php, fake_function(php, "g", "/a"), 3);
    assert_string_equal(fake_walk(php), "/a (/a:1);[invalid frame];g (/a:3)");
}

static void a_cycle_ends_at_the_limit(void **state)
{
    struct fake_php *php = *state;
    char *frame = fake_call(php, fake_function(php, "f", "/a"), 2);
    PUT(char *, frame, php->engine.layout.frame_prev, frame);
    const char *stack = fake_walk(php);
    assert_true(text_starts_with(stack, "[root not reached];f (/a:2);"));
    assert_non_null(strstr(stack, ";[3072 frames omitted];"));
    PUT(char *, frame, php->engine.layout.frame_func, NULL);
    assert_string_equal(fake_walk(php), "[root not reached]");
}

static void delegating_generators_come_in_order(void **state)
{
    struct fake_php *php = *state;
    const struct zend_layout *zend = &php->engine.layout;
    static const char *const names[] = {"outer", "second", "third", "fourth", "inner"};
    char *resumer = php->current, *generators[COUNT_OF(names) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        generators[i] = fake_allocate(php, 512);
    char *placeholder = generators[0] + zend->generator_execute_fake;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        php->current = i + 1 < COUNT_OF(names) ? UNMAPPED : placeholder;
        char *frame =
            fake_enter(php, fake_allocate(php, 96), fake_function(php, names[i], "/g"), 1);
        PUT(uint32_t, frame, zend->frame_call_info, zend->call_generator);
        PUT(char *, frame, zend->frame_return_value, generators[i]);
        PUT(char *, generators[i], zend->generator_execute_data, frame);
        PUT(char *, generators[i], zend->generator_parent, generators[i + 1]);
    }
    PUT(char *, placeholder, zend->frame_this, generators[0]);
    PUT(char *, placeholder, zend->frame_prev, resumer);
    assert_string_equal(fake_walk(php), "[switching];inner (/g:1)");
    PUT(uint8_t, generators[4], zend->generator_flags, zend->generator_running);
    assert_string_equal(fake_walk(php), "/a (/a:1);outer (/g:1);second (/g:1);third (/g:1);"
                                        "fourth (/g:1);inner (/g:1)");
}

/* The path as it would leave the kernel. */
static const char *path_sent(struct fake_php *php)
{
    struct outside_thread thread = {
        .pid = getpid(), .tid = getpid(), .process = &php->process, .engine = &php->engine};
    struct sample_record *sample;
    php->config.flags |= CONFIG_ENDPOINT;
    assert_int_equal(outside_walk(php->outside, &php->config, &thread, &sample), 0);
    return names_string(php->names, sample->header.path, NULL);
}

static void set_request(struct fake_php *php, const char *uri)
{
    const struct zend_layout *zend = &php->engine.layout;
    PUT(uint64_t, php->sapi, zend->sg_server_context, 1);
    PUT(const char *, php->sapi, zend->sg_request_method, "GET");
    PUT(const char *, php->sapi, zend->sg_request_uri, uri);
}

static void only_named_parts_of_a_query_leave_the_walker(void **state)
{
    struct fake_php *php = *state;
    const char *route = "/?action=*&s";
    struct query_keys keys = {0};
    assert_int_equal(
        endpoints_query_keys(&(struct endpoint_options){.routes = {.items = &route, .count = 1}},
                             &keys, NULL),
        0);
    outside_free(php->outside);
    php->outside = outside_new(0, &keys, &php->rules, &php->decoder);
    set_request(php, "/a?action=x");
    assert_string_equal(path_sent(php), "/a");

    char *cut_in_a_key = xasprintf("/a?%02042d&secret", 0);
    const char *const cases[][2] = {
        {"/a?action=x", "/a?action=x"},
        {"/a&b?k=1&s=secret&ss=2&action=x?secret&actio=3", "/a&b?s?action=x"},
        {"/a?&&=&k=s&k=action=1&s", "/a?s"},
        {"GET /a?action=x HTTP/1.1", "GET /a?action=x"},
        {cut_in_a_key, "/a"},
    };
    php->config.flags |= CONFIG_QUERY;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        set_request(php, cases[i][0]);
        assert_string_equal(path_sent(php), cases[i][1]);
    }
    free(cut_in_a_key);
}

/* Returns where its value is. */
static size_t append_variable(struct buffer *packet, const char *name, const char *value)
{
    size_t name_size = strlen(name) + 1, size = strlen(value) + 1;
    buffer_append(packet, (uint8_t[]){0, name_size, size >> 8, size}, 4);
    buffer_append(packet, name, name_size);
    buffer_append(packet, value, size);
    return packet->size - size;
}

/* A request as LiteSpeed sends it: a header of 11 words, then two lists that end in a zero. */
static void litespeed_has_the_uri_in_its_packet(void **state)
{
    struct fake_php *php = *state;
    struct buffer packet = {0};
    uint32_t header[11] = {'L' | 'S' << 8 | 1 << 16};
    buffer_append(&packet, header, sizeof(header));
    append_variable(&packet, "\1\4memory_limit", "1G");
    buffer_append(&packet, &(uint32_t){0}, 4);
    char *filler = xasprintf("%0700d", 0);
    append_variable(&packet, "REDIRECT_URL", filler);
    header[5] = append_variable(&packet, "SCRIPT_NAME", "/index.php");
    size_t without_uri = packet.size;
    append_variable(&packet, "REQUEST_URI", "/orders/7?secret");
    header[1] = packet.size;
    memcpy(packet.data, header, sizeof(header));
    php->engine.server = SERVER_LITESPEED;
    set_request(php, packet.data + header[5]);
    assert_string_equal(path_sent(php), "/orders/7");

    /* What lies past the packet is an earlier request's. */
    PUT(uint32_t, packet.data, 4, without_uri);
    assert_null(path_sent(php));
    free(filler);
    buffer_free(&packet);
}

static void globals_that_do_not_point_at_themselves_give_no_sample(void **state)
{
    struct fake_php *php = *state;
    assert_non_null(fake_walk(php));
    PUT(char *, php->executor, php->engine.layout.eg_symtable_cache_limit, php->sapi);
    assert_null(fake_walk(php));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_table_gives_the_same_stack),
        TEST(names_are_sent_once_until_the_seed_changes),
        TEST(opcache_is_trusted_only_until_it_restarts),
        TEST(without_lines_all_sites_of_a_shared_function_are_one),
        TEST(copies_at_one_address_keep_their_own_names),
        TEST(a_known_leaf_still_shows_the_compiler_and_the_jit),
        TEST(every_byte_of_a_name_tells_it_apart),
        TEST(a_failed_read_keeps_what_is_known),
        TEST(a_freed_name_is_never_shown),
        TEST(a_cycle_ends_at_the_limit),
        TEST(delegating_generators_come_in_order),
        TEST(only_named_parts_of_a_query_leave_the_walker),
        TEST(litespeed_has_the_uri_in_its_packet),
        TEST(globals_that_do_not_point_at_themselves_give_no_sample),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
