/* Where a probe may go, and that it does not outlive its file's code. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "binfile/functions.h"
#include "sampler/state.h"
#include "sampler/uprobes.h"
#include "target/probes.h"

/* Stands in for the kernel. */
int uprobe_open(int program, bool as_link, int file, uint64_t offset, struct error *error)
{
    (void)program, (void)as_link, (void)offset, (void)error;
    return dup(file);
}

void uprobe_close_soon(int probe)
{
    close(probe);
}

void uprobes_wait(void)
{
}

bool uprobes_have_links(void)
{
    return false;
}

bool uprobes_may_sleep(void)
{
    return false;
}

static void only_the_first_byte_of_a_function_starts_it(void **state)
{
    (void)state;
    struct binfile *file;
    assert_int_equal(binfile_open_path("/proc/self/exe", &file, NULL), 0);
    uintptr_t bias = getauxval(AT_ENTRY) - file->header.e_entry;
    const uintptr_t functions[] = {(uintptr_t)only_the_first_byte_of_a_function_starts_it,
                                   (uintptr_t)binfile_open_path, (uintptr_t)probes_add,
                                   (uintptr_t)binfile_starts_function};
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        assert_true(binfile_starts_function(file, functions[i] - bias));
        assert_false(binfile_starts_function(file, functions[i] - bias + 4));
        assert_false(binfile_starts_function(file, functions[i] - bias + (1ULL << 32)));
    }
    assert_false(binfile_starts_function(file, 0));

    ARRAY_FOR_EACH (segment, file->segments)
        if (segment->p_type == PT_GNU_EH_FRAME)
            segment->p_vaddr += 4; /* so it is no index */
    assert_false(binfile_starts_function(file, functions[0] - bias));
    ARRAY_FOR_EACH (segment, file->segments)
        if (segment->p_type == PT_GNU_EH_FRAME)
            segment->p_type = PT_NULL;
    assert_false(binfile_starts_function(file, functions[0] - bias));
    binfile_close(file);
}

static void a_file_that_changes_loses_its_probes(void **state)
{
    (void)state;
    static struct sampler sampler;
    struct probes probes = {.sampler = &sampler};
    struct place place = {.kind = PROBE_CALL, .offset = 16};
    int file = memfd_create("extension", MFD_CLOEXEC);
    assert_int_equal(probes_add(&probes, file, 0, &place, NULL), 1);
    assert_int_equal(probes_add(&probes, file, 0, &place, NULL), 0);
    assert_false(probes_sweep(&probes));
    assert_false(probes.is_lacking);

    assert_int_equal(futimens(file, (struct timespec[]){{.tv_sec = 1}, {.tv_sec = 1}}), 0);
    assert_int_equal(probes_add(&probes, file, 0, &place, NULL), 1);
    assert_int_equal(probes.count, 1);

    assert_int_equal(write(file, "new", 3), 3);
    assert_true(probes_sweep(&probes));
    assert_int_equal(probes.count, 0);
    assert_true(probes.is_lacking && probes.lacks_setup);
    probes_free(&probes);
    close(file);
}

#define TEST cmocka_unit_test

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(only_the_first_byte_of_a_function_starts_it),
        TEST(a_file_that_changes_loses_its_probes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
