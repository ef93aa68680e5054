/* What one sample shows of the jobs that its thread runs. docs/jobs.md has the terms. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MAX_NESTED_JOBS 8

enum job_role {
    ROLE_NONE,
    ROLE_JOB,
    ROLE_REQUEST, /* one of HTTP, which a server written in PHP takes */
    ROLE_COMMAND,
    ROLE_IDLE,
    ROLE_FAILURE,
};

/* One run of a function. */
struct job_run {
    uint64_t frame; /* its address */
    uint64_t key;   /* the same throughout the run; 0 if that cannot be read now */
};

/* Its texts last until the next sample. */
struct job_sighting {
    enum job_role role; /* of the frame that the sample belongs to; never ROLE_FAILURE */
    const char *name;   /* such as "job App\Jobs\Send" or "GET /a?b"; its kind alone with no key */
    struct job_run run;
    bool has_id;      /* the key holds a value that its rule says no other run has */
    bool can_suspend; /* it is in a fiber, a coroutine or a generator */
    bool is_whole;    /* so a run that is not on this stack, and cannot suspend, has ended */
    bool has_command; /* on its stack, whether or not the sample is that one's */
    int run_count;
    struct job_run runs[MAX_NESTED_JOBS]; /* all on its stack, from the leaf */
    bool has_failed;
    const char *failure_class, *failure_file; /* or NULL */
    uint32_t failure_line;
};
