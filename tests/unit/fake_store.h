/* A store of objects, with fibers and generators, in a fake PHP. */
#pragma once

#include "base/zend_hash.h"
#include "fake_php.h"
#include "php/suspended.h"

#define HANDLES 2048

struct world {
    struct fake_php *php;
    struct php_runtime runtime;
    struct php_process process;
    struct php_store store;
    struct php_suspended stack;
    char *fiber_class, *generator_class, **objects;
};

static inline char *add_class(struct fake_php *php, char *bucket, const char *name)
{
    char *class = fake_allocate(php, 8);
    PUT(char *, bucket, php->layout.bucket_val, class);
    PUT(char *, bucket, php->layout.bucket_key, fake_string(php, name));
    PUT(uint64_t, bucket, php->layout.bucket_hash, zend_hash(name, strlen(name)));
    return class;
}

static inline int set_up(void **state)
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

static inline int tear_down(void **state)
{
    struct world *world = *state;
    php_store_free(&world->store);
    php_suspended_free(&world->stack);
    fake_php_free(world->php);
    free(world);
    return 0;
}

static inline char *add_object(struct world *world, size_t handle, char *class)
{
    char *object = world->objects[handle] = fake_allocate(world->php, 512);
    PUT(char *, object, world->php->layout.object_class, class);
    PUT(uint32_t, object, world->php->layout.object_handle, handle);
    return object;
}

/* Returns the leaf of its two frames. */
static inline char *add_fiber(struct world *world, size_t handle)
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

static inline int open_store(struct world *world, int64_t deadline_ns)
{
    php_store_free(&world->store);
    return php_store_open(&world->process, 0, deadline_ns, &world->store);
}
