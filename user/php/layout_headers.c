/* A layout from PHP's headers: compiles offsets/probe.c against them, and reads its DWARF. */
#include "php/layout_schema.h"

#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/embed.h"
#include "base/outfile.h"
#include "binfile/debugfile.h"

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

static int write_probe(const char *path, struct error *error)
{
    struct outfile file;
    int status = outfile_open(&file, path, error);
    if (status < 0)
        return status;
    fputs(layout_probe, file.stream);
    for (const struct layout_field *field = layout_fields;
         field < layout_fields + LAYOUT_FIELD_COUNT; field++)
        if (field->macro)
            fprintf(file.stream,
                    "#if PHP_VERSION_ID < %u\nFOLDED(" PROBE_PREFIX "%s, ABSENT);\n"
                    "#elif defined(%s)\nFOLDED(" PROBE_PREFIX "%s, %s);\n#endif\n",
                    field->since, field->name, field->if_defined ? field->if_defined : "FOLDED",
                    field->name, field->macro);
    return outfile_commit(&file, error);
}

static int read_object(const char *object, const char *origin, struct php_layout *layout,
                       struct error *error)
{
    struct binfile *file;
    struct debug_dwarf dwarf = {0};
    int status = binfile_open_path(object, &file, error);

    if (status == 0)
        status = debug_dwarf_open(file, &(struct debug_search){0}, &dwarf, error);
    if (status == -ENOENT || status == -ENODATA)
        status = FAIL(error, ENODATA, "the compiler wrote no DWARF; check CC and CFLAGS");
    else if (status == 0)
        status = php_layout_from_dwarf(dwarf.dwarf,
                                       &(struct php_build){.machine = file->header.e_machine},
                                       origin, layout, error);
    if (status < 0)
        error_prefix(error, "the compiled probe");
    debug_dwarf_close(&dwarf);
    binfile_close(file);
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
    int status = write_probe(source, error);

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
