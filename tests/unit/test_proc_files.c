/* A child of this test, chrooted into a folder of its own, stands for the target. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proc/files.h"
#include "proc/memory.h"

static char folder[] = "/tmp/phpperf-files-XXXXXX";
static pid_t target;
static const char *mapped;

static void write_file(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0644);
    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
    close(fd);
}

static void assert_holds(int fd, const char *expected)
{
    char text[16] = "";
    assert_true(read(fd, text, sizeof(text) - 1) > 0);
    assert_string_equal(text, expected);
    close(fd);
}

static int start_target(void **state)
{
    (void)state;
    if (!mkdtemp(folder) || chdir(folder) < 0 || mkdir("root", 0755) < 0)
        return -1;
    write_file("file", "outside");
    write_file("root/file", "inside");
    write_file("mapped", "original");
    int fd = open("mapped", O_RDONLY), ready[2];
    mapped = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    if (pipe(ready) < 0)
        return -1;
    target = fork();
    if (target == 0) {
        bool jailed = chroot("root") == 0 || (unshare(CLONE_NEWUSER) == 0 && chroot("root") == 0);
        if (write(ready[1], &jailed, 1) == 1)
            pause();
        _exit(0);
    }
    static bool jailed;
    *state = &jailed;
    return read(ready[0], &jailed, 1) == 1 ? 0 : -1;
}

static int stop_target(void **state)
{
    (void)state;
    kill(target, SIGKILL);
    waitpid(target, NULL, 0);
    const char *made[] = {"root/file", "root/up", "root/absolute", "root/fifo",
                          "root",      "file",    "mapped",        folder};
    for (size_t i = 0; i < COUNT_OF(made); i++)
        remove(made[i]);
    return 0;
}

static void require_jail(void **state)
{
    if (!*(bool *)*state) {
        print_message("chroot() needs root or user namespaces\n");
        skip();
    }
}

static void paths_stay_in_the_root(void **state)
{
    require_jail(state);
    char outside[sizeof(folder) + 16];
    snprintf(outside, sizeof(outside), "%s/file", folder);
    assert_int_equal(symlink("../file", "root/up"), 0);
    assert_int_equal(symlink(outside, "root/absolute"), 0);
    assert_holds(proc_open_in_root(target, "/../file"), "inside");
    assert_holds(proc_open_in_root(target, "/up"), "inside");
    assert_int_equal(proc_open_in_root(target, "/absolute"), -ENOENT);

    snprintf(outside, sizeof(outside), "%s/root/file", folder);
    assert_string_equal(proc_path_in_root(target, outside), "/file");
    assert_string_equal(proc_path_in_root(getpid(), outside), outside);
}

static void only_stored_files_open(void **state)
{
    require_jail(state);
    assert_int_equal(mkfifo("root/fifo", 0644), 0);
    assert_int_equal(proc_open_in_root(target, "/fifo"), -EINVAL);
    assert_int_equal(proc_open_in_root(target, "/"), -EINVAL);
    assert_int_equal(proc_open_in_root(getpid(), "/dev/null"), -EINVAL);
    assert_int_equal(proc_open_in_root(getpid(), "/proc/self/status"), -EINVAL);
    assert_int_equal(proc_open_in_root(getpid(), "/proc/self/exe"), -ELOOP);
}

static void a_mapping_never_gives_another_file(void **state)
{
    (void)state;
    struct proc_maps maps;
    assert_int_equal(proc_maps_read(target, &maps), 0);
    struct proc_mapping mapping = *proc_maps_find(&maps, (uintptr_t)mapped);
    struct proc_mapping without_map_files = mapping;
    without_map_files.end++;
    assert_holds(proc_open_mapped(target, &without_map_files), "original");

    assert_int_equal(unlink("mapped"), 0);
    write_file("mapped", "impostor");
    assert_true(proc_open_mapped(target, &without_map_files) < 0);
    int fd = proc_open_mapped(target, &mapping);
    if (fd >= 0) /* it takes CAP_SYS_ADMIN */
        assert_holds(fd, "original");
    proc_maps_free(&maps);
}

static void memory_is_read_whole_or_not_at_all(void **state)
{
    (void)state;
    size_t page = sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(pages + page, page, PROT_NONE), 0);
    pages[page - 8] = 7;
    char bytes[16];
    assert_int_equal(proc_read_word(getpid(), (uintptr_t)pages + page - 8), 7);
    assert_int_equal(proc_read_memory(getpid(), (uintptr_t)pages + page - 8, bytes, 16), -EFAULT);
    munmap(pages, 2 * page);
}

static void maps_keep_odd_paths(void **state)
{
    (void)state;
    struct proc_maps maps = {0};
    buffer_append_text(&maps.text, "1000-3000 r-xp 00002000 fe:10 77     /a b/php (deleted)\n"
                                   "not a mapping\n"
                                   "5000-6000 rw-s 00000000 00:00 0 \n");
    proc_maps_parse(&maps);
    assert_int_equal(maps.mappings.count, 2);
    const struct proc_mapping *code = proc_maps_find(&maps, 0x2fff);
    assert_string_equal(code->path, "/a b/php");
    assert_true(code->deleted && code->executable && !code->writable && !code->shared);
    assert_true(code->file_offset == 0x2000 && code->device == makedev(254, 16));
    assert_int_equal(code->inode, 77);
    assert_null(proc_maps_find(&maps, 0x3000));
    assert_string_equal(proc_maps_find(&maps, 0x5000)->path, "");
    proc_maps_free(&maps);
    assert_int_equal(proc_maps_read(INT32_MAX, &maps), -ESRCH);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_stay_in_the_root),
        cmocka_unit_test(only_stored_files_open),
        cmocka_unit_test(a_mapping_never_gives_another_file),
        cmocka_unit_test(memory_is_read_whole_or_not_at_all),
        cmocka_unit_test(maps_keep_odd_paths),
    };
    return cmocka_run_group_tests(tests, start_target, stop_target);
}
