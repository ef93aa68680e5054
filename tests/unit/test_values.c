/* The walker's way from a frame to the values that its rule names, with each PHP's layout. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "fake_values.h"

#define UNMAPPED ((char *)0x1000)
#define ACC_PRIVATE(version) ((version) < 70400 ? 0x400 : 0x4)

static uint32_t version;

/* The function f gets this text. */
static struct fake_php *start(void **state, const char *text)
{
    if (*state)
        fake_php_free(*state);
    struct fake_php *php = *state = fake_php_new(version, MAX_FRAMES);
    char *rules = xasprintf("[x]\nfunction = f, App\\Db::run\ntext = %s", text);
    fake_use_rules(php, rules, (struct call_options){.limit = 1000});
    free(rules);
    return php;
}

static int tear_down(void **state)
{
    fake_php_free(*state);
    return 0;
}

static void a_rule_fits_its_whole_name_in_any_case(void **state)
{
    struct fake_php *php = start(state, "$function");
    assert_string_equal(MARKER("F", TEXT("")), "[x F]");
    assert_string_equal(MARKER("app\\DB::Run", TEXT("")), "[x Run]");
    static const char *const others[] = {"run", "ff", "Db::run", "App\\Db::f", "App\\Db::runs"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_string_equal(MARKER(others[i], TEXT("")), others[i]);
    char longer[MAX_RULE_NAME_BYTES + 2] = "";
    memset(longer, 'f', MAX_RULE_NAME_BYTES + 1);
    assert_string_equal(MARKER(longer, TEXT("")), longer);
    php->config.flags &= ~CONFIG_CALLS;
    php->config.seed++;
    assert_string_equal(MARKER("f", TEXT("")), "f");
}

static void values_can_be_left_unread_under_a_web_server(void **state)
{
    struct fake_php *php = start(state, "$1");
    php->config.flags |= CONFIG_CLI_VALUES;
    php->engine.server = SERVER_BUILT_IN;
    assert_string_equal(MARKER("f", TEXT("a")), "[x a]");
    php->engine.server = SERVER_FASTCGI;
    assert_string_equal(MARKER("f", TEXT("a")), "[x]");
}

static void arguments_count_from_either_end(void **state)
{
    struct fake_php *php = start(state, "$1,$3,$-1,$-3");
    assert_string_equal(MARKER("f", TEXT("a"), TEXT("b"), TEXT("c"), TEXT("d")), "[x a,c,d,b]");
    /* What an earlier call left in the slots is no argument. */
    fake_store(php, fake_slot(php, INVOKE("f", TEXT("a"), TEXT("b")), 2), TEXT("stale"));
    assert_string_equal(fake_marker(php), "[x a,,b,]");
    fake_invoke(php, "f", NULL, 0);
    assert_string_equal(fake_marker(php), "[x ,,,]");
}

static void a_php_function_has_extra_arguments_after_its_variables(void **state)
{
    struct fake_php *php = start(state, "$1,$2,$3,$-1");
    char *func = fake_function(php, "f", "/a"), *frame = fake_allocate(php, 256);
    PUT(uint32_t, func, php->layout.func_num_args, 2);
    PUT(uint32_t, func, php->layout.func_last_var, 3);
    PUT(uint32_t, func, php->layout.func_temporaries, 1);
    struct fake_value slots[] = {TEXT("a"), TEXT("b"), TEXT("local"), TEXT("temporary"), TEXT("c")};
    fake_pass(php, fake_enter(php, frame, func, 2), slots, COUNT_OF(slots));
    PUT(uint32_t, frame, php->layout.frame_num_args, 3);
    assert_string_equal(fake_walk(php), "f (/a:2);[x a,b,c,c]");
    PUT(uint32_t, frame, php->layout.frame_num_args, 1); /* so "b" is a default */
    assert_string_equal(fake_marker(php), "[x a,b,,a]");
}

static void each_type_has_its_text(void **state)
{
    struct fake_php *php = start(state, "v$1");
    assert_string_equal(MARKER("f", fake_reference(php, TEXT("ar"))), "[x var]");
    assert_string_equal(MARKER("f", fake_long(php, 2)), "[x v2]");
    assert_string_equal(MARKER("f", fake_object(php, fake_class(php, "ote"), 1)), "[x vote]");
    assert_string_equal(MARKER("f", {.type = php->layout.is_null}), "[x v]");
    assert_string_equal(MARKER("f", fake_array(php, true)), "[x v]");
    assert_string_equal(MARKER("f", fake_stream(php, "/a")), "[x]");
}

static void what_is_no_live_string_gives_only_the_kind(void **state)
{
    struct fake_php *php = start(state, "v$1");
    struct fake_value freed = TEXT("a"), unended = TEXT("ab"), huge = TEXT("a");
    PUT(uint32_t, freed.address, php->layout.string_type_info, 0x7f12);
    PUT(uint64_t, unended.address, php->layout.string_len, 1);
    PUT(uint64_t, huge.address, php->layout.string_len, 1ULL << 40);
    struct fake_value loop = fake_reference(php, freed);
    fake_store(php, loop.address + php->layout.reference_val, loop);
    struct fake_value bad[] = {freed, unended, huge, loop, {freed.type, .address = UNMAPPED}};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_string_equal(MARKER("f", bad[i]), "[x]");
}

static const char *property(void **state, const char *path)
{
    struct fake_php *php = start(state, path);
    struct fake_value outer = fake_object(php, fake_class(php, "Outer"), 1);
    struct fake_value inner = fake_object(php, fake_class(php, "Inner"), 2);
    struct fake_value dynamic = fake_array(php, false);
    fake_declare(php, outer, "open", 0, TEXT("a"));
    fake_declare(php, outer, "closed", ACC_PRIVATE(version), TEXT("b"));
    fake_declare(php, outer, "shared", php->layout.acc_static, TEXT("wrong"));
    fake_declare(php, outer, "inner", 0, fake_reference(php, inner));
    fake_declare(php, inner, "open", 0, TEXT("c"));
    fake_set(php, dynamic, "added", TEXT("d"));
    PUT(char *, outer.address, php->layout.object_properties, dynamic.address);
    INVOKE("f", inner, TEXT("text"));
    fake_set_this(php, outer);
    return fake_marker(php);
}

static void properties_are_declared_or_dynamic(void **state)
{
    assert_string_equal(
        property(state, "$this->open,$this->closed,$this->inner->open,$this->added"),
        "[x a,b,c,d]");
    assert_string_equal(property(state, "$1->open,$this"), "[x c,Outer]");
    static const char *const none[] = {"v$this->shared", "v$this->missing", "v$this->Open",
                                       "v$1->added",     "v$2->open",       "v$this['open']"};
    for (size_t i = 0; i < COUNT_OF(none); i++)
        assert_string_equal(property(state, none[i]), "[x]");
}

static void a_static_call_has_no_this(void **state)
{
    struct fake_php *php = start(state, "v$this");
    INVOKE("f", TEXT(""));
    fake_set_this(php, (struct fake_value){.type = php->layout.is_object});
    assert_string_equal(fake_marker(php), "[x]");
    INVOKE("f", TEXT(""));
    fake_set_this(
        php, (struct fake_value){.address = fake_object(php, fake_class(php, "A"), 1).address});
    assert_string_equal(fake_marker(php), "[x]");
}

static void packed_arrays_have_only_their_indexes(void **state)
{
    struct fake_php *php = start(state, "$1[0],$1['2'],$1[3],$1['a'],$1['-1']");
    struct fake_value list = fake_array(php, true);
    for (const char *text = "a\0b\0c\0stale\0"; *text; text += strlen(text) + 1)
        fake_append(php, list, TEXT(text));
    PUT(uint32_t, list.address, php->layout.array_used, 3);
    assert_string_equal(MARKER("f", list), "[x a,c,,,]");
}

static void keys_of_one_hash_are_told_apart(void **state)
{
    /* "Ez", "FY" and "G8" have one hash in PHP. */
    struct fake_php *php = start(state, "$1['Ez'],$1['FY'],$1['G8'],$1[7],$1['07'],$1['-7']");
    struct fake_value map = fake_array(php, false);
    assert_string_equal(MARKER("f", map), "[x ,,,,,]");
    fake_set(php, map, "Ez", TEXT("a"));
    fake_set(php, map, "FY", TEXT("b"));
    fake_insert(php, map.address, fake_hash("Ez"), NULL, TEXT("wrong"));
    fake_insert(php, map.address, 7, NULL, TEXT("c"));
    fake_insert(php, map.address, 7, "key", TEXT("wrong"));
    fake_set(php, map, "07", TEXT("d"));
    fake_insert(php, map.address, -7, NULL, TEXT("e"));
    assert_string_equal(MARKER("f", map), "[x a,b,,c,d,e]");
}

static void a_chain_is_followed_for_twelve_entries(void **state)
{
    struct fake_php *php = start(state, "v$1[0]");
    struct fake_value map = fake_array(php, false);
    for (uint64_t index = 0; index < 24; index += 2)
        fake_insert(php, map.address, index, NULL, TEXT(index ? "wrong" : "ery"));
    assert_string_equal(MARKER("f", map), "[x very]");
    fake_insert(php, map.address, 24, NULL, TEXT("wrong"));
    assert_string_equal(MARKER("f", map), "[x]");
}

static void only_a_stream_has_a_path(void **state)
{
    struct fake_php *php = start(state, "path($1)");
    struct fake_value stream = fake_stream(php, "/a/b");
    assert_string_equal(MARKER("f", stream), "[x /a/b]");
    assert_string_equal(
        MARKER("f", fake_resource(php, fake_pointer_at(stream.address, php->layout.resource_ptr))),
        "[x]");
    assert_string_equal(MARKER("f", fake_resource(php, NULL)), "[x]");
    assert_string_equal(MARKER("f", TEXT("/a/b")), "[x]");
    php->layout.stream_path = ABSENT;
    assert_string_equal(MARKER("f", stream), "[x]");
}

/* A statement of that size, which spaces fill. */
static const char *padded(size_t size)
{
    static char text[MAX_VALUE_TEXT + 2];
    snprintf(text, sizeof(text), "%-*s'hunter2'", (int)size - 9, "SELECT");
    return text;
}

static void a_text_past_the_limit_is_cut(void **state)
{
    struct fake_php *php = start(state, "$1 FROM t\nshape = sql");
    assert_string_equal(MARKER("f", TEXT(padded(MAX_VALUE_TEXT))), "[x SELECT ? FROM t]");
    assert_string_equal(MARKER("f", TEXT(padded(MAX_VALUE_TEXT + 1))), "[x SELECT ?...]");
    php = start(state, "path($1)\nshape = sql");
    assert_string_equal(MARKER("f", fake_stream(php, padded(MAX_VALUE_TEXT))), "[x SELECT ?]");
    assert_string_equal(MARKER("f", fake_stream(php, padded(MAX_VALUE_TEXT + 1))),
                        "[x SELECT ?...]");
}

static void calls_past_the_limits_lose_their_text_and_then_their_marker(void **state)
{
    struct fake_php *php = start(state, "$1\nshape = sql");
    struct buffer wanted = {0};
    for (int depth = MAX_MARKED_CALLS + 2; depth > 0; depth--) {
        char name[16];
        snprintf(name, sizeof(name), "t%d", depth);
        INVOKE("f", TEXT(name));
        if (depth <= MAX_CALLS_WITH_VALUES)
            buffer_printf(&wanted, ";f;[x %s]", name);
        else
            buffer_append_text(&wanted, depth <= MAX_MARKED_CALLS ? ";f;[x]" : ";f");
    }
    assert_string_equal(fake_walk(php), wanted.data + 1);
    buffer_free(&wanted);

    php->current = NULL;
    for (int i = 0; i < 3; i++)
        INVOKE("f", TEXT(padded(MAX_VALUE_TEXT)));
    assert_string_equal(fake_walk(php), "f;[x];f;[x SELECT ?];f;[x SELECT ?]");
}

static void a_cached_call_site_reads_its_value_anew(void **state)
{
    struct fake_php *php = start(state, "$1");
    char *from = php->heap_top;
    char *func = fake_function(php, "f", "/a"), *leaf = fake_function(php, "usleep", NULL);
    PUT(uint32_t, func, php->layout.func_num_args, 1);
    fake_opcache(php, from);
    char *frame = fake_call(php, func, 2);
    php->vm_stack_top += php->layout.zval_size;
    fake_call(php, leaf, 0);
    for (char text[] = "a"; *text < 'd'; ++*text) {
        char wanted[32];
        snprintf(wanted, sizeof(wanted), "f (/a:2);[x %s];usleep", text);
        fake_store(php, fake_slot(php, frame, 0), TEXT(text));
        assert_string_equal(fake_walk(php), wanted);
    }
}

static void delegating_generators_keep_their_own_values(void **state)
{
    struct fake_php *php = start(state, "$1");
    const struct php_layout *layout = &php->layout;
    static const char *const texts[] = {"outer", "second", "third", "inner"};
    char *func = fake_function(php, "f", "/g"), *generators[COUNT_OF(texts) + 1] = {0};
    PUT(uint32_t, func, layout->func_num_args, 1);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        generators[i] = fake_allocate(php, 512);
    char *resumer = INVOKE("f", TEXT("resumer"));
    char *placeholder = generators[0] + layout->generator_execute_fake;
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        php->current = i + 1 < COUNT_OF(texts) ? UNMAPPED : placeholder;
        char *frame = fake_enter(php, fake_allocate(php, 160), func, 1);
        fake_store(php, fake_slot(php, frame, 0), TEXT(texts[i]));
        PUT(uint32_t, frame, layout->frame_call_info, php->engine.layout.call_generator);
        PUT(char *, frame, layout->frame_return_value, generators[i]);
        PUT(char *, generators[i], layout->generator_execute_data, frame);
        PUT(char *, generators[i], layout->generator_parent, generators[i + 1]);
        PUT(uint8_t, generators[i], layout->generator_flags, layout->generator_running);
    }
    PUT(char *, placeholder, layout->frame_this, generators[0]);
    PUT(char *, placeholder, layout->frame_prev, resumer);
    assert_string_equal(fake_walk(php), "f;[x resumer];f (/g:1);[x outer];f (/g:1);[x second];"
                                        "f (/g:1);[x third];f (/g:1);[x inner]");
}

#define TEST(name) cmocka_unit_test_teardown(name, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_rule_fits_its_whole_name_in_any_case),
        TEST(values_can_be_left_unread_under_a_web_server),
        TEST(arguments_count_from_either_end),
        TEST(a_php_function_has_extra_arguments_after_its_variables),
        TEST(each_type_has_its_text),
        TEST(what_is_no_live_string_gives_only_the_kind),
        TEST(properties_are_declared_or_dynamic),
        TEST(a_static_call_has_no_this),
        TEST(packed_arrays_have_only_their_indexes),
        TEST(keys_of_one_hash_are_told_apart),
        TEST(a_chain_is_followed_for_twelve_entries),
        TEST(only_a_stream_has_a_path),
        TEST(a_text_past_the_limit_is_cut),
        TEST(calls_past_the_limits_lose_their_text_and_then_their_marker),
        TEST(a_cached_call_site_reads_its_value_anew),
        TEST(delegating_generators_keep_their_own_values),
    };
    static const uint32_t versions[] = {70000, 70400, 80200, 80600};
    int failed = 0;
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        version = versions[i];
        print_message("PHP %u\n", version);
        failed += cmocka_run_group_tests(tests, NULL, NULL);
    }
    return failed != 0;
}
