#pragma once

#include <stdlib.h>

/* The status of a bad command line: sysexits' EX_USAGE, which argp exits with too. */
#define EXIT_USAGE 64

struct command {
    const char *name;
    const char *summary;
    int (*run)(int argc, char **argv); /* returns the exit status */
};

extern const struct command command_record, command_top, command_oneshot, command_trace,
    command_requests, command_report, command_diff, command_rebase, command_agent, command_offsets,
    command_bpftool_kit, command_doctor, command_heap;
