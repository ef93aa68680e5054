/*
 * The walker and the reader of arguments on a sound stack, after the input has overwritten words of
 * it with numbers and with pointers into it. Its first byte chooses the PHP version.
 */
#include <errno.h>
#include <sys/uio.h>

#include "php/arguments.h"
#include "tests/unit/fake_php.h"

#define SOUND_STACK "/a (/a:1);Job::run (/b:2);{closure:/b:0} (/b:3);sleep"

struct edit {
    uint16_t word, value;
    uint8_t shift; /* past 63: `value` is a word to point at */
} __attribute__((packed));

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct fake_php *target;

/* Replaces the system call, which would take most of the time. Only the fake heap is mapped. */
ssize_t process_vm_readv(pid_t pid, const struct iovec *lvec, unsigned long liovcnt,
                         const struct iovec *rvec, unsigned long riovcnt, unsigned long flags)
{
    if (!pid || liovcnt != 1 || riovcnt != 1 || flags)
        abort();
    size_t mapped = target->heap_top - target->heap;
    size_t offset = (uintptr_t)rvec->iov_base - (uintptr_t)target->heap;
    if (offset >= mapped) {
        errno = EFAULT;
        return -1;
    }
    size_t size = MIN(lvec->iov_len, mapped - offset);
    memcpy(lvec->iov_base, rvec->iov_base, size);
    return (ssize_t)size;
}

/* Returns the start of all that is worth changing. Frames are on the heap, to keep that small. */
static char *build_stack(struct fake_php *php)
{
    const struct zend_layout *zend = &php->engine.layout;
    char *start = php->heap_top;
    fake_enter(php, fake_allocate(php, 96), fake_function(php, NULL, "/a"), 1);
    char *class = fake_allocate(php, 512), *method = fake_function(php, "run", "/b");
    PUT(char *, class, zend->class_name, fake_string(php, "Job"));
    PUT(char *, method, zend->func_scope, class);
    fake_enter(php, fake_allocate(php, 160), method, 2);
    char *generator = fake_allocate(php, 512);
    char *placeholder = fake_enter(php, generator + zend->generator_execute_fake, NULL, 0);
    PUT(char *, placeholder, zend->frame_this, generator);
    char *inner =
        fake_enter(php, fake_allocate(php, 160), fake_function(php, "{closure}", "/b"), 3);
    PUT(char *, generator, zend->generator_execute_data, inner);
    fake_enter(php, fake_allocate(php, 160), fake_function(php, "sleep", NULL), 0);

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
    struct php_layout layout;
    uint64_t *words, *sound_words;
    size_t count;
};

static void prepare(struct subject *subject)
{
    if (!subject->php) {
        php_layout_table(&(struct php_build){subject->version, EM_X86_64, false}, &subject->layout);
        subject->php = fake_php_new(subject->version, 16);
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
    for (size_t at = 1; at + sizeof(struct edit) <= size; at += sizeof(struct edit)) {
        const struct edit *edit = (const struct edit *)(data + at);
        subject->words[edit->word % subject->count] =
            edit->shift < 64 ? (uint64_t)edit->value << edit->shift
                             : (uintptr_t)&subject->words[edit->value % subject->count];
    }
    if (!fake_walk(php))
        abort();

    argument_list arguments = {0};
    php_read_arguments(getpid(), &subject->layout, (uintptr_t)php->current, &arguments);
    ARRAY_FOR_EACH (argument, arguments)
        free(*argument);
    ARRAY_FREE(arguments);
    return 0;
}
