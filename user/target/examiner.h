/* Finds out whether a process is PHP. That may mean reading DWARF, so it has its own thread. */
#pragma once

#include "target/places.h"

enum examination_kind {
    EXAMINE_NEW,
    EXAMINE_AGAIN,  /* PHP has started, so its opcache is there if it has one */
    EXAMINE_TOUCH,  /* only read `address`, which brings its page in for the BPF program */
    EXAMINE_PLACES, /* where probes go in `php`; none, if a process like it was examined before */
};

struct examination {
    enum examination_kind kind;
    pid_t pid;
    uint32_t serial;
    uint64_t lineage; /* the answer is -ESRCH if the process has run another program since */
    uint64_t address;
    bool from_exec;
    struct file_key file;
    const struct rules *rules;
    struct place_wishes wishes;
    bool is_held; /* it waits for the answer, which an earlier one on its way cannot stand for */

    int result; /* as from php_find_in_process() */
    struct php_process php;
    uint64_t opcache_started;
    bool is_the_executable; /* so that an exec of `file` is an exec of this runtime */
    char *reason;           /* for -ENOTSUP and -EACCES; the taker frees it */
    struct places places;   /* these too */
};

struct examiner;

int examiner_new(const struct php_finder_options *options, struct examiner **created,
                 struct error *error);
void examiner_free(struct examiner *examiner);

/* Every answer has been taken. That holds until the next examiner_submit(). */
bool examiner_is_idle(struct examiner *examiner);
/* These are for an idle examiner, but EXAMINE_PLACES may be run at any time. */
struct php_finder *examiner_finder(struct examiner *examiner);
void examiner_forget_places(struct examiner *examiner);
void examiner_run(struct examiner *examiner, struct examination *job);

/* False if too many are waiting. */
bool examiner_submit(struct examiner *examiner, const struct examination *examination);
/* Readable when there are answers. */
int examiner_fd(const struct examiner *examiner);
bool examiner_take(struct examiner *examiner, struct examination *examination);
