#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/log.h"
#include "cmd/command.h"

static const struct command *const commands[] = {
    &command_record,      &command_requests, &command_top,    &command_oneshot, &command_trace,
    &command_report,      &command_diff,     &command_rebase, &command_agent,   &command_offsets,
    &command_bpftool_kit, &command_doctor,   &command_heap,
};

static void print_usage(FILE *out)
{
    fputs("Usage: phpperf COMMAND [OPTION...]\n"
          "Shows what running PHP is doing, with no extension, restart or pause.\n\n",
          out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-12s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n'phpperf COMMAND --help' lists a command's options.\n", out);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    const char *name = argv[1];
    if (!strcmp(name, "--help") || !strcmp(name, "-h") || !strcmp(name, "help")) {
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    if (!strcmp(name, "--version") || !strcmp(name, "-V")) {
        puts("phpperf " PHPPERF_VERSION);
        return EXIT_SUCCESS;
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(name, commands[i]->name) != 0)
            continue;
        /* argp prints argv[0] in its usage and error messages. */
        static char invocation[32];
        snprintf(invocation, sizeof(invocation), "phpperf %s", commands[i]->name);
        argv[1] = invocation;
        return commands[i]->run(argc - 1, argv + 1);
    }
    log_error("'%s' is not a command; 'phpperf --help' lists them", name);
    return EXIT_USAGE;
}
