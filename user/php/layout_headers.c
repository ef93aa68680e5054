/* A layout from PHP's headers: compiles offsets/probe.c against them, and reads its DWARF. */
#include "php/layout.h"

#include <elfutils/libdw.h>
#include <fcntl.h>
#include <gelf.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/embed.h"
#include "base/outfile.h"

#define COMMAND_NOT_FOUND 127

EMBEDDED(layout_probe);

/*
 * The shell splits CC and CFLAGS into words, as make does; paths go in as arguments. Linking
 * resolves the DWARF's relocations. -Og folds `static const` values, and compiles fastest.
 */
static const char compile_script[] =
    "exec ${CC:-cc} -D_GNU_SOURCE $CFLAGS -w -Og -g -fno-eliminate-unused-debug-types -fno-lto "
    "-fPIC -shared -nostdlib -I\"$1\" -I\"$1/main\" -I\"$1/Zend\" -I\"$1/TSRM\" "
    "-I\"$1/ext/date/lib\" \"$2\" -o \"$3\" >&2";

static int compile(const char *folder, const char *source, const char *object, struct error *error)
{
    const char *argv[] = {"sh", "-c", compile_script, "sh", folder, source, object, NULL};
    pid_t pid;
    int outcome;
    int failure = posix_spawn(&pid, "/bin/sh", NULL, NULL, (char **)argv, environ);

    if (!failure && waitpid(pid, &outcome, 0) < 0)
        failure = errno;
    if (failure)
        return FAIL(error, failure, "cannot run the compiler: %s", strerror(failure));
    if (WIFEXITED(outcome) && WEXITSTATUS(outcome) == COMMAND_NOT_FOUND)
        return FAIL(error, ENOENT, "no C compiler; install gcc or clang, or name one in CC");
    if (outcome != 0)
        return FAIL(error, ENOTSUP, "the headers in %s do not compile; the compiler says why above",
                    folder);
    return 0;
}

static int read_object(const char *object, const char *origin, struct php_layout *layout,
                       struct error *error)
{
    int fd = open(object, O_RDONLY | O_CLOEXEC);
    Dwarf *dwarf = fd < 0 ? NULL : dwarf_begin(fd, DWARF_C_READ);
    GElf_Ehdr header;
    int status;

    if (dwarf && gelf_getehdr(dwarf_getelf(dwarf), &header)) {
        struct php_build build = {
            .machine = header.e_ident[EI_CLASS] == ELFCLASS64 ? header.e_machine : EM_NONE};

        status = php_layout_from_dwarf(dwarf, &build, origin, layout, error);
        if (status < 0)
            error_prefix(error, "the compiled probe");
    } else {
        status = FAIL(error, ENODATA, "the compiler wrote no DWARF; check CC and CFLAGS");
    }
    dwarf_end(dwarf);
    if (fd >= 0)
        close(fd);
    return status;
}

static bool has_file(const char *folder, const char *name)
{
    char *path = xasprintf("%s/%s", folder, name);
    bool found = access(path, R_OK) == 0;

    free(path);
    return found;
}

static int probe_in(const char *scratch, const char *folder, struct php_layout *layout,
                    struct error *error)
{
    char *source = xasprintf("%s/probe.c", scratch), *object = xasprintf("%s/probe.so", scratch);
    char *origin = xasprintf("headers in %s", folder);
    int status = outfile_write(source, layout_probe, EMBEDDED_SIZE(layout_probe), error);

    if (status == 0)
        status = compile(folder, source, object, error);
    if (status == 0)
        status = read_object(object, origin, layout, error);
    unlink(source);
    unlink(object);
    free(source);
    free(object);
    free(origin);
    return status;
}

int php_layout_from_headers(const char *folder, struct php_layout *layout, struct error *error)
{
    const char *temporary = getenv("TMPDIR");
    int status;

    if (!has_file(folder, "main/php.h"))
        return FAIL(error, ENOENT,
                    "%s has no main/php.h; name the folder that `php-config --include-dir` prints",
                    folder);
    if (!has_file(folder, "main/php_config.h"))
        return FAIL(error, ENOENT, "%s has no main/php_config.h; run ./configure there first",
                    folder);
    char *scratch = xasprintf("%s/phpperf-XXXXXX", temporary && *temporary ? temporary : "/tmp");
    if (mkdtemp(scratch)) {
        status = probe_in(scratch, folder, layout, error);
        rmdir(scratch);
    } else {
        status = FAIL(error, errno, "cannot make %s: %s; set TMPDIR", scratch, strerror(errno));
    }
    free(scratch);
    return status;
}
