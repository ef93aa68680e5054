/* Stores of objects, fibers and generators that real PHP has only for an instant, or never. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "fake_store.h"

#define UNMAPPED ((char *)0x1000)

static int read_first(struct world *world)
{
    assert_int_equal(open_store(world, INT64_MAX), 0);
    assert_int_equal(world->store.coroutines.count, 1);
    return php_suspended_read(&world->store, world->store.coroutines.items, &world->stack);
}

static void what_cannot_be_read_is_counted(void **state)
{
    struct world *world = *state;
    const struct php_layout *layout = &world->php->layout;
    world->objects[1] = world->objects[300] = world->objects[301] = UNMAPPED;
    world->objects[2] = UNMAPPED + 1; /* a free handle */
    add_fiber(world, 302);
    assert_int_equal(read_first(world), 0);
    assert_int_equal(world->stack.handle, 302);
    assert_int_equal(world->store.unread, 3);

    assert_int_equal(open_store(world, 0), 0);
    assert_int_equal(world->store.unread, HANDLES - 1);

    PUT(uint32_t, world->php->executor, layout->eg_objects_top, UINT32_MAX);
    PUT(char *, world->php->executor, layout->eg_objects_buckets, UNMAPPED);
    assert_int_equal(open_store(world, INT64_MAX), 0);
    assert_int_equal(world->store.unread, UINT32_MAX - 1);

    world->runtime.layout.fiber_caller = ABSENT;
    assert_int_equal(open_store(world, INT64_MAX), -ENOTSUP);
}

static void frames_must_lead_to_the_fibers_bottom(void **state)
{
    struct world *world = *state;
    const struct php_layout *layout = &world->php->layout;
    char *leaf = add_fiber(world, 1);
    assert_int_equal(read_first(world), 0);
    assert_int_equal(world->stack.frames.count, 2);
    PUT(char *, leaf, layout->frame_prev, NULL);
    assert_int_equal(read_first(world), -EFAULT);

    PUT(char *, leaf, layout->frame_prev, leaf);
    assert_int_equal(read_first(world), 0);
    assert_true(world->stack.is_cut);
    assert_int_equal(world->stack.frames.count, MAX_FRAMES);
    PUT(char *, leaf, layout->frame_func, NULL);
    assert_int_equal(read_first(world), -EFAULT);
}

static void an_address_that_is_used_again_is_one_fiber_with_its_own_id(void **state)
{
    struct world *world = *state;
    add_fiber(world, 1500);
    world->objects[1] = world->objects[1500];
    assert_int_equal(read_first(world), 0);
    assert_int_equal(world->stack.handle, 1500);
    PUT(uint32_t, world->objects[1], world->php->layout.object_handle, 7);
    assert_false(php_suspended_holds_still(&world->store, &world->stack));
}

static void a_cycle_of_generators_ends(void **state)
{
    struct world *world = *state;
    struct fake_php *php = world->php;
    char *frame = fake_call(php, fake_function(php, "rows", "/a"), 2);
    char *inner = add_object(world, 1, world->generator_class);
    char *outer = add_object(world, 2, world->generator_class);
    PUT(char *, inner, php->layout.generator_execute_data, frame);
    PUT(char *, outer, php->layout.generator_execute_data, frame);
    PUT(char *, outer, php->layout.generator_parent, inner);
    assert_int_equal(read_first(world), 0);
    assert_int_equal(world->stack.frames.count, 2);
    assert_int_equal(world->stack.handle, 2);
    PUT(char *, inner, php->layout.generator_parent, inner);
    assert_int_equal(read_first(world), -EFAULT);
}

static void a_change_to_any_frame_or_to_the_fiber_is_noticed(void **state)
{
    struct world *world = *state;
    const struct php_layout *layout = &world->php->layout;
    char *leaf = add_fiber(world, 1), *fiber = world->objects[1];
    assert_int_equal(read_first(world), 0);
    char *places[] = {leaf + layout->frame_func, leaf - 96 + layout->frame_opline,
                      fiber + layout->fiber_status, fiber + layout->fiber_execute_data};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        *places[i] ^= 8;
        assert_false(php_suspended_holds_still(&world->store, &world->stack));
        *places[i] ^= 8;
        ++*fiber; /* its count of references */
        assert_true(php_suspended_holds_still(&world->store, &world->stack));
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(what_cannot_be_read_is_counted),
        TEST(frames_must_lead_to_the_fibers_bottom),
        TEST(an_address_that_is_used_again_is_one_fiber_with_its_own_id),
        TEST(a_cycle_of_generators_ends),
        TEST(a_change_to_any_frame_or_to_the_fiber_is_noticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
