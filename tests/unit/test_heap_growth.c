/* What raised a heap's peak, from the looks that a scripted allocator gives. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "request/heap_growth.h"
#include "symbol/frames.h"

#define KB 1024L
#define MB (1024 * KB)
#define AT_FIRST (300 * KB)

static struct {
    struct symbols *symbols;
    struct heap_growth growth;
    uint64_t size, peak;
    ARRAY(struct sample) charged;
} heap;

static int start(void **state)
{
    (void)state;
    memset(&heap, 0, sizeof(heap));
    heap.symbols = symbols_new();
    heap.size = heap.peak = AT_FIRST;
    return 0;
}

static int finish(void **state)
{
    (void)state;
    heap_growth_free(&heap.growth);
    ARRAY_FREE(heap.charged);
    symbols_release(heap.symbols);
    return 0;
}

/* Each letter is a function, the root first. */
static uint32_t stack_of(const char *calls)
{
    uint32_t stack = 0;
    for (; *calls; calls++) {
        const char *name = *calls == '*' ? IN_PLACE_FRAME : (char[]){*calls, '\0'};
        enum function_kind kind = *calls == '*' ? FUNCTION_MARKER : FUNCTION_PHP;
        stack = symbol_intern_stack(heap.symbols, stack,
                                    symbol_intern_named_frame(heap.symbols, name, kind));
    }
    return stack;
}

static void take(void *context, const struct sample *sample)
{
    (void)context;
    ARRAY_PUSH(heap.charged, *sample);
}

/* `calls` is NULL if the stack is not walked. */
static void look(const char *calls, uint64_t wanted, uint64_t stands_for, bool is_for_slots)
{
    struct sample sample = {.symbols = heap.symbols, .stack = calls ? stack_of(calls) : 0};
    struct heap_look seen = {heap.size, heap.peak, wanted, is_for_slots, calls ? &sample : NULL,
                             stands_for};
    heap_growth_look(&heap.growth, &seen, take, NULL);
}

static void resize(int64_t change)
{
    heap.size += change;
    heap.peak = MAX(heap.peak, heap.size);
}

static void take_block(const char *calls, int64_t bytes)
{
    look(calls, bytes, calls ? bytes : 0, false);
    resize(bytes);
}

/* After a last look, as at the end of a request. */
static int64_t charged_to(const char *calls)
{
    look(NULL, 0, 0, false);
    int64_t bytes = 0;
    ARRAY_FOR_EACH (sample, heap.charged)
        bytes += sample->stack == stack_of(calls) ? sample->ns : 0;
    return bytes;
}

static void a_block_that_is_freed_and_taken_again_counts_once(void **state)
{
    (void)state;
    for (int i = 0; i < 100; i++) {
        take_block("mt", MB);
        take_block("mu", MB);
        resize(-2 * MB);
    }
    assert_int_equal(charged_to("mt"), MB);
    assert_int_equal(charged_to("mu"), MB);
}

static void a_leak_is_charged_and_not_the_block_that_tops_it(void **state)
{
    (void)state;
    for (int i = 0; i < 100; i++) {
        take_block("ml", 20 * KB);
        take_block("mt", 5 * MB);
        resize(-5 * MB);
    }
    assert_int_equal(charged_to("ml"), 100 * 20 * KB);
    assert_int_equal(charged_to("mt"), 5 * MB);
}

static void what_made_the_last_peak_is_charged_even_if_freed(void **state)
{
    (void)state;
    take_block("mt", 30 * MB);
    resize(-30 * MB);
    take_block("mr", 30 * MB);
    for (int i = 0; i < 20; i++)
        take_block("mf", MB);
    resize(-15 * MB);
    for (int i = 0; i < 15; i++) /* this raises nothing */
        take_block("mf", MB);
    look(NULL, 0, 0, false);
    for (int twice = 0; twice < 2; twice++)
        heap_growth_end(&heap.growth, take, NULL);
    assert_int_equal(charged_to("mt"), 30 * MB);
    assert_int_equal(charged_to("mf"), 20 * MB);
}

static void a_block_that_moves_counts_by_what_it_gains(void **state)
{
    (void)state;
    for (int64_t size = 4 * MB; size <= 64 * MB; size += 4 * MB) {
        look("ma", size, size, false);
        resize(4 * MB);
    }
    assert_int_equal(charged_to("ma"), 64 * MB);
}

static void a_refused_block_does_not_count(void **state)
{
    (void)state;
    look("mr", 900 * MB, 900 * MB, false);
    assert_int_equal(charged_to("mr"), 0);
}

static void a_huge_block_may_first_need_pages_to_be_listed_in(void **state)
{
    (void)state;
    look("mh", 30 * MB, 30 * MB, false);
    resize(24);
    look("ms", 4 * KB, 4 * KB, true);
    resize(30 * MB);
    assert_int_equal(charged_to("mh"), 30 * MB);
}

static void small_blocks_that_take_turns_each_get_their_pages(void **state)
{
    (void)state;
    for (int i = 0; i < 6400; i++) {
        resize(320);
        if (i % 64 == 0)
            look("ma", 20 * KB, 20 * KB, true);
        resize(32);
        if (i % 128 == 0)
            look("mb", 4 * KB, 4 * KB, true);
        /* One that is borrowed all the time gets none of them. */
        look("mt", 8 * KB, 8 * KB, false);
    }
    assert_in_range(charged_to("ma"), 6400 * 320 - KB, 6400 * 320);
    assert_in_range(charged_to("mb"), 6400 * 32 - KB, 6400 * 32);
    assert_int_equal(charged_to("mt"), 0);
}

static void growth_in_place_is_under_the_calls_that_its_neighbours_share(void **state)
{
    (void)state;
    take_block("mfa", 4 * KB);
    resize(MB);
    take_block("mfb", 4 * KB);
    resize(2 * MB);
    assert_int_equal(charged_to("mf*"), MB);
    assert_int_equal(charged_to("*"), 2 * MB);
    assert_int_equal(charged_to("mfa"), 4 * KB);
}

static void a_thinned_stack_counts_for_those_that_were_passed_over(void **state)
{
    (void)state;
    for (int i = 0; i < 320; i++) {
        look(i % 32 ? NULL : "mp", 4 * KB, i % 32 ? 0 : 128 * KB, false);
        resize(4 * KB);
    }
    assert_int_equal(charged_to("mp"), 320 * 4 * KB);
}

static void each_request_starts_anew(void **state)
{
    (void)state;
    for (int i = 0; i < 3; i++) {
        heap.size = heap.peak = AT_FIRST;
        take_block("mq", (3 - i) * MB);
        look(NULL, 0, 0, false);
    }
    assert_int_equal(charged_to("mq"), 6 * MB);
}

static void a_peak_from_before_the_run_hides_nothing(void **state)
{
    (void)state;
    heap.peak = 100 * MB;
    take_block("mg", MB);
    assert_int_equal(charged_to("mg"), MB);
}

static void what_is_remembered_is_bounded_and_moves_with_the_symbols(void **state)
{
    (void)state;
    take_block("mt", 100 * MB);
    resize(-100 * MB);
    for (int i = 0; i < MAX_RISES + 10; i++)
        take_block(i % 2 ? "ma" : "mb", 4 * KB);
    assert_int_equal(charged_to("ma"), 0);
    assert_int_equal(heap.growth.forgotten, 10);

    struct symbols *old = heap.symbols;
    heap.symbols = symbols_new();
    stack_of("xyz");
    struct symbol_copier *copier = symbol_copier_new(heap.symbols, old);
    heap_growth_move(&heap.growth, heap.symbols, copier);
    symbol_copier_free(copier);
    symbols_release(old);
    heap.charged.count = 0;
    take_block("mt", 100 * MB);
    assert_int_equal(charged_to("ma"), MAX_RISES / 2 * 4 * KB);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, finish)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_block_that_is_freed_and_taken_again_counts_once),
        TEST(a_leak_is_charged_and_not_the_block_that_tops_it),
        TEST(what_made_the_last_peak_is_charged_even_if_freed),
        TEST(a_block_that_moves_counts_by_what_it_gains),
        TEST(a_refused_block_does_not_count),
        TEST(a_huge_block_may_first_need_pages_to_be_listed_in),
        TEST(small_blocks_that_take_turns_each_get_their_pages),
        TEST(growth_in_place_is_under_the_calls_that_its_neighbours_share),
        TEST(a_thinned_stack_counts_for_those_that_were_passed_over),
        TEST(each_request_starts_anew),
        TEST(a_peak_from_before_the_run_hides_nothing),
        TEST(what_is_remembered_is_bounded_and_moves_with_the_symbols),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
