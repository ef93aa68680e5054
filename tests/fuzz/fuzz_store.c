/* The reader of suspended fibers and generators, on a sound store that the input has edited. */
#include "tests/fuzz/damage.h"
#include "tests/unit/fake_store.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Two generators of which one waits for the other, and a fiber that runs a third. */
static void add_coroutines(struct world *world)
{
    struct fake_php *php = world->php;
    const struct php_layout *layout = &php->layout;
    php->vm_stack_top = fake_allocate(php, 6 * 96ULL);
    PUT(uint32_t, php->executor, layout->eg_objects_top, 8);
    char *generators[3], *rows = fake_function(php, "rows", "/a");
    for (size_t i = 0; i < COUNT_OF(generators); i++) {
        generators[i] = add_object(world, 1 + i, world->generator_class);
        PUT(char *, generators[i], layout->generator_execute_data, fake_call(php, rows, 2));
    }
    PUT(char *, generators[0], layout->generator_parent, generators[1]);
    char *leaf = add_fiber(world, 4);
    php->current = leaf - 96;
    char *placeholder = fake_enter(php, generators[2] + layout->generator_execute_fake, NULL, 0);
    PUT(char *, placeholder, layout->frame_this, generators[2]);
    PUT(char *, leaf, layout->frame_prev, placeholder);
}

static size_t count_stacks(struct world *world)
{
    size_t count = 0;
    open_store(world, INT64_MAX);
    ARRAY_FOR_EACH (one, world->store.coroutines) {
        int result = php_suspended_read(&world->store, one, &world->stack);
        if (!result && (!world->stack.frames.count || world->stack.frames.count > MAX_FRAMES))
            abort();
        count += php_suspended_holds_still(&world->store, &world->stack) && !result;
    }
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void *world;
    static uint64_t *words, *sound_words;
    static size_t count;
    if (!world) {
        set_up(&world);
        struct fake_php *php = ((struct world *)world)->php;
        target = php;
        words = (uint64_t *)php->heap_top;
        add_coroutines(world);
        count = (uint64_t *)php->heap_top - words;
        sound_words = xmemdup(words, count * sizeof(*words));
        if (count_stacks(world) != 3)
            abort();
    }
    memcpy(words, sound_words, count * sizeof(*words));
    damage(words, count, data, size);
    /* What the edits leave in the first words is also the store's other handles. */
    memcpy(((struct world *)world)->objects + 5, words, 3 * sizeof(*words));
    count_stacks(world);
    return 0;
}
