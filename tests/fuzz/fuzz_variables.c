/*
 * The input's first line is a variable to parse and read. The rest damages the memory that it is
 * read from, and is also taken as a record of variables.
 */
#include "tests/fuzz/damage.h"
#include "tests/unit/fake_variables.h"
#include "variable/export.h"

#define SOUND_LOCALS                                                                               \
    "$map = array('k' => array(0 => 'b'));$job = \\Job::__set_state(array('name' => 'a'));$n = 7;"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void add_globals(struct fake_php *php, struct fake_value job, char *class)
{
    const struct php_layout *layout = &php->layout;
    char *globals = php->executor + layout->eg_symbol_table, *info = fake_allocate(php, 64);
    fake_table(php, globals, false);
    fake_insert(php, globals, fake_hash("job"), "job", job);
    struct fake_value classes = fake_array(php, false);
    fake_set(php, classes, "job", (struct fake_value){.address = class});
    PUT(char *, php->executor, layout->eg_class_table, classes.address);
    PUT(uint32_t, info, layout->property_flags, layout->acc_static);
    PUT(char *, info, layout->property_class, class);
    fake_insert(php, class + layout->class_properties_info, fake_hash("count"), "count",
                (struct fake_value){.address = info});
    char *statics = fake_allocate(php, 16);
    fake_store(php, statics, fake_long(php, 3));
    PUT(char *, class, layout->class_default_statics, statics);
}

static void build(struct fake_php *php)
{
    char *class = fake_class(php, "Job");
    struct fake_value job = fake_live(php, fake_object(php, class, 1));
    struct fake_value map = fake_array(php, false), list = fake_array(php, true);
    PUT(uint32_t, fake_pointer_at(job.address, php->layout.object_handlers),
        php->layout.handlers_offset, 0);
    PUT(uint32_t, class, php->layout.class_property_count, 1);
    fake_declare(php, job, "name", 0,
                 fake_live(php, fake_reference(php, fake_live(php, TEXT("a")))));
    fake_append(php, list, fake_live(php, TEXT("b")));
    fake_set(php, map, "k", fake_live(php, list));
    add_globals(php, job, class);
    fake_enter_with(php, "run", "map job n",
                    (struct fake_value[]){fake_live(php, map), job, fake_long(php, 7)});
}

static void require_clean(const struct buffer *text)
{
    if (!text_is_clean(buffer_text(text), text->size))
        abort();
}

static void export_as_record(const uint8_t *data, size_t size)
{
    size = MIN(size, MAX_ITEMS_BYTES);
    static struct variables_record record;
    record.size = size;
    memcpy(record.items, data, size);
    node_list nodes = {0};
    tree_build(&record, &nodes);
    struct buffer text = {0};
    ARRAY_FOR_EACH (node, nodes) {
        export_value(&text, node);
        export_briefly(&text, node);
    }
    require_clean(&text);
    buffer_free(&text);
    ARRAY_FREE(nodes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct fake_php *php;
    static uint64_t *words, *sound_words;
    static size_t count;
    struct variable_options options = {.use = VARIABLES_IN_SNAPSHOT, .has_locals = true};
    if (!php) {
        target = php = fake_php_new(80200, 16);
        words = (uint64_t *)php->heap_top;
        build(php);
        count = (uint64_t *)php->heap_top - words;
        sound_words = xmemdup(words, count * sizeof(*words));
        if (strcmp(fake_read(php, &options, NULL), SOUND_LOCALS) != 0)
            abort();
    }
    memcpy(words, sound_words, count * sizeof(*words));
    php->config.seed++;
    names_retire(php->names);
    symbols_release(php->symbols);
    php->symbols = symbols_new();

    const uint8_t *end = memchr(data, '\n', size) ?: data + size;
    char *line = xmemdup(data, end - data);
    struct error error;
    if (variable_options_add(&options, line, &error) < 0 && !*error.text)
        abort();
    free(line);
    end += end < data + size;
    size -= end - data;
    damage(words, count, end, size);
    options.use = size % (VARIABLES_IN_SNAPSHOT + 1);
    fake_read(php, &options, size % 2 ? words : NULL);
    require_clean(&php->text);
    export_as_record(end, size);
    variable_options_free(&options);
    return 0;
}
