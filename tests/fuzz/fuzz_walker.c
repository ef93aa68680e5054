/*
 * The walker, its rules and the reader of arguments on a sound stack, after the input has
 * overwritten words of it with numbers and with pointers into it. Its first byte chooses the PHP
 * version.
 */
#include "php/arguments.h"
#include "tests/fuzz/damage.h"
#include "tests/unit/fake_values.h"

#define SOUND_STACK "/a (/a:1);Job::run (/b:2);[task a b];{closure:/b:0} (/b:3);sleep;[file /f]"
#define RULES                                                                                      \
    "[job]\nfunction = Job::run\ntext = $this->name $-1['k'][0]\nmarker = task\n"                  \
    "id = $_SERVER['a']\n"                                                                         \
    "[file]\nfunction = sleep\ntext = path($1)\nremember = $result\ndialect = pdo\n"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Returns the start of all that is worth changing. Frames are on the heap, to keep that small. */
static char *build_stack(struct fake_php *php)
{
    const struct zend_layout *zend = &php->engine.layout;
    char *start = php->heap_top;
    fake_enter(php, fake_allocate(php, 96), fake_function(php, NULL, "/a"), 1);
    char *class = fake_class(php, "Job"), *method = fake_function(php, "run", "/b");
    PUT(char *, method, zend->func_scope, class);
    struct fake_value job = fake_object(php, class, 1), map = fake_array(php, false),
                      list = fake_array(php, true);
    fake_declare(php, job, "name", 0, fake_reference(php, fake_text_value(php, "a")));
    fake_append(php, list, fake_text_value(php, "b"));
    fake_set(php, map, "k", list);
    fake_pass(php, fake_enter(php, fake_allocate(php, 160), method, 2), &map, 1);
    fake_set_this(php, job);
    char *generator = fake_allocate(php, 512);
    char *placeholder = fake_enter(php, generator + zend->generator_execute_fake, NULL, 0);
    PUT(char *, placeholder, zend->frame_this, generator);
    char *inner =
        fake_enter(php, fake_allocate(php, 160), fake_function(php, "{closure}", "/b"), 3);
    PUT(char *, generator, zend->generator_execute_data, inner);
    struct fake_value stream = fake_stream(php, "/f");
    fake_pass(php, fake_enter(php, fake_allocate(php, 160), fake_function(php, "sleep", NULL), 0),
              &stream, 1);
    fake_set_this(php, job);

    char *sapi = fake_allocate(php, 512), *uri = fake_string(php, "/a?b") + zend->string_val;
    php->engine.sapi_globals = (uintptr_t)sapi;
    PUT(char *, sapi, zend->sg_server_context, class);
    PUT(char *, sapi, zend->sg_request_method, uri);
    PUT(char *, sapi, zend->sg_request_uri, uri);
    PUT(char *, php->executor, zend->eg_vm_stack, start - 8);
    PUT(char *, php->executor, zend->eg_vm_stack_end, generator);
    php->config.flags |= CONFIG_SCRIPT | CONFIG_ENDPOINT;
    return start;
}

/* Building one takes far longer than a walk, so each is kept, with a copy to restore it from. */
struct subject {
    uint32_t version;
    struct fake_php *php;
    uint64_t *words, *sound_words;
    size_t count;
};

static void prepare(struct subject *subject)
{
    if (!subject->php) {
        subject->php = fake_php_new(subject->version, 16);
        fake_use_rules(subject->php, RULES, (struct call_options){.limit = 100});
        subject->words = (uint64_t *)build_stack(subject->php);
        subject->count = (uint64_t *)subject->php->heap_top - subject->words;
        subject->sound_words = xmemdup(subject->words, subject->count * sizeof(uint64_t));
        target = subject->php;
        if (strcmp(fake_walk(subject->php), SOUND_STACK) != 0)
            abort();
    }
    struct fake_php *php = subject->php;
    target = php;
    memcpy(subject->words, subject->sound_words, subject->count * sizeof(uint64_t));
    php->config.seed++;
    names_retire(php->names);
    symbols_release(php->symbols);
    php->symbols = symbols_new();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct subject subjects[] = {
        {.version = 70000}, {.version = 70400}, {.version = 80200}, {.version = 80400}};
    if (!size)
        return 0;
    struct subject *subject = &subjects[data[0] % COUNT_OF(subjects)];
    prepare(subject);
    struct fake_php *php = subject->php;
    php->engine.server = data[0] / COUNT_OF(subjects) % (SERVER_APACHE + 1);
    php->sample_flags = data[0] & 0x80 ? SAMPLE_CALL : 0;
    damage(subject->words, subject->count, data + 1, size - 1);
    if (!fake_walk(php))
        abort();

    argument_list arguments = {0};
    php_read_arguments(getpid(), &php->layout, (uintptr_t)php->current, &arguments);
    ARRAY_FOR_EACH (argument, arguments)
        free(*argument);
    ARRAY_FREE(arguments);
    return 0;
}
