/* Stores of objects, fibers and generators that real PHP has only for an instant, or never. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/zend_hash.h"
#include "fake_php.h"
#include "php/suspended.h"

#define UNMAPPED ((char *)0x1000)
#define HANDLES 2048

struct world {
    struct fake_php *php;
    struct php_runtime runtime;
    struct php_process process;
    struct php_store store;
    struct php_suspended stack;
    char *fiber_class, *generator_class, **objects;
};

static char *add_class(struct fake_php *php, char *bucket, const char *name)
{
    char *class = fake_allocate(php, 8);
    PUT(char *, bucket, php->layout.bucket_val, class);
    PUT(char *, bucket, php->layout.bucket_key, fake_string(php, name));
    PUT(uint64_t, bucket, php->layout.bucket_hash, zend_hash(name, strlen(name)));
    return class;
}

static int set_up(void **state)
{
    struct world *world = *state = xcalloc(1, sizeof(*world));
    struct fake_php *php = world->php = fake_php_new(80200, 1024);
    const struct php_layout *layout = &php->layout;
    char *compiler = fake_allocate(php, 1024), *classes = fake_allocate(php, 64);
    char *buckets = fake_allocate(php, 2ULL * layout->bucket_size);
    PUT(char *, compiler, layout->cg_class_table, classes);
    PUT(char *, classes, layout->array_data, buckets);
    PUT(uint32_t, classes, layout->array_used, 2);
    world->fiber_class = add_class(php, buckets, "fiber");
    world->generator_class = add_class(php, buckets + layout->bucket_size, "generator");
    world->objects = (char **)fake_allocate(php, HANDLES * sizeof(char *));
    PUT(char **, php->executor, layout->eg_objects_buckets, world->objects);
    PUT(uint32_t, php->executor, layout->eg_objects_top, HANDLES);
    world->runtime = (struct php_runtime){.layout = *layout, .engine = php->engine};
    world->runtime.engine.compiler_globals = (uintptr_t)compiler;
    world->process = (struct php_process){.pid = getpid(), .runtime = &world->runtime};
    return 0;
}

static int tear_down(void **state)
{
    struct world *world = *state;
    php_store_free(&world->store);
    php_suspended_free(&world->stack);
    fake_php_free(world->php);
    free(world);
    return 0;
}

static char *add_object(struct world *world, size_t handle, char *class)
{
    char *object = world->objects[handle] = fake_allocate(world->php, 512);
    PUT(char *, object, world->php->layout.object_class, class);
    return object;
}

/* Returns the leaf of its two frames. */
static char *add_fiber(struct world *world, size_t handle)
{
    struct fake_php *php = world->php;
    char *fiber = add_object(world, handle, world->fiber_class);
    char *func = fake_function(php, "park", "/a");
    PUT(uint32_t, fiber, php->layout.fiber_status, php->layout.fiber_suspended);
    PUT(char *, fiber, php->layout.fiber_stack_bottom, fake_call(php, func, 1));
    fake_call(php, func, 2);
    PUT(char *, fiber, php->layout.fiber_execute_data, fake_call(php, func, 3));
    return php->current;
}

static int open_store(struct world *world, int64_t deadline_ns)
{
    php_store_free(&world->store);
    return php_store_open(&world->process, 0, deadline_ns, &world->store);
}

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
    assert_int_equal(world->store.coroutines.items[0].handle, 302);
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
        TEST(a_cycle_of_generators_ends),
        TEST(a_change_to_any_frame_or_to_the_fiber_is_noticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
