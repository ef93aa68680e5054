/* A PHP runtime is one ELF file that holds the Zend engine, with all that sampling needs of it. */
#pragma once

#include <sys/stat.h>

#include "php/addresses.h"

struct php_runtime {
    char *path;       /* as first seen; for messages */
    int fd;           /* of the ELF file */
    struct stat file; /* as it was when examined */
    char version[32];
    const char *sapi; /* "cli", "fpm-fcgi", "cgi-fcgi", "apache2handler", "embed"...; or "" */
    /* For the summary: "table 8.2-nts-x86_64", "DWARF in /usr/lib/debug/..." */
    char *layout_source;
    struct php_layout layout;
    struct php_addresses addresses;
    struct engine engine; /* the value that goes into the BPF map */

    bool is_executable; /* not a library, so the kernel can follow an exec of it */
    /* The link-time address that the kernel's mm->start_code stands for. */
    uint64_t start_code;
    /* Executables only; a library's depends on the process. */
    struct tls_path tls;
    /* File offsets for uprobes, 0 if absent: php_request_startup() and zend_deactivate(). */
    uint64_t request_start_offset, request_end_offset;
    uint64_t set_switch_offset; /* OnUpdateBool(); 0 in a library, whose code is never moved */
    /* Not 0 if debug files in one target's root made it: then other processes must not use it. */
    uint64_t root_id;
    /* For a library whose host holds some of its globals: the owner of `fd` and the strings. */
    const struct php_runtime *library;
};

/* A runtime as one process has it loaded. */
struct php_process {
    pid_t pid;
    const struct php_runtime *runtime;
    uint64_t bias;
    struct tls_path tls;
    struct opcache opcache; /* zeroed if it has none, or its restart counters cannot be found */
    bool has_jit;           /* it has a JIT buffer */
    bool text_is_remapped;  /* opcache.huge_code_pages: uprobes do not fire */
};

#define MAX_OFFSETS_FILES 16

struct php_finder_options {
    const char *debuginfo;                  /* --debuginfo */
    const char *offsets[MAX_OFFSETS_FILES]; /* --offsets; the rest are NULL */
    bool has_many_targets;                  /* so --debuginfo need not be of each PHP */
    bool debuginfod;
};

/* Keeps one runtime for each binary, or the reason it has none. For one thread at a time. */
struct php_finder;

/* Fails if a file that the options name is unusable. */
int php_finder_new(const struct php_finder_options *options, struct php_finder **finder,
                   struct error *error);
void php_finder_free(struct php_finder *finder);
/* How many runtimes it holds, each with its file open. */
size_t php_finder_count(const struct php_finder *finder);
/* Frees every other runtime. Its file is examined again if it turns up. */
void php_finder_keep_only(struct php_finder *finder, const struct php_runtime *const *wanted,
                          size_t count);

/*
 * Both return -ENOEXEC for what is not PHP and -ENOTSUP for PHP with no usable layout; a process
 * may also give -ESRCH, -EACCES, or -EAGAIN while its loader is still at work on libphp.
 * A runtime never changes, and lives until the finder is told to free it.
 */
int php_find_in_file(struct php_finder *finder, const char *path,
                     const struct php_runtime **runtime, struct error *error);
int php_find_in_process(struct php_finder *finder, pid_t pid, struct php_process *process,
                        struct error *error);

/* -EAGAIN until PHP has loaded its extensions, and -ESRCH once it has gone. */
int php_check_started(const struct php_process *process, struct error *error);
/*
 * Checks the layout against live memory, while the process runs or idles. Returns 0 if it is
 * right, -ENOTSUP if it is wrong, -EAGAIN if PHP has not started yet, -ESRCH if it has gone.
 */
int php_check_process(const struct php_process *process, struct error *error);

/* The thread pointer of a thread of a ZTS process, found from outside; 0 if unknown. */
uint64_t php_thread_pointer(const struct php_process *process, pid_t tid);
