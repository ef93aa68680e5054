#include <argp.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "cmd/command.h"
#include "cmd/options.h"
#include "doctor/doctor.h"

static const struct argp_option option_table[] = {
    {"pid", 'p', "PID", .doc = "Check this process and its descendants (default: all PHP)"},
    {0},
};

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct target *target = state->input;
    long pid = 0;
    switch (key) {
    case 'p':
    case ARGP_KEY_ARG:
        if (!text_to_long(text, 1, INT32_MAX, &pid))
            argp_error(state, "'%s' is not a PID; find PHP's with 'pgrep -a php'", text);
        if (target->pids.count)
            argp_error(state, "give one PID, or none to check all PHP");
        ARRAY_PUSH(target->pids, (pid_t)pid);
        break;
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &target->finder;
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp doctor_argp = {
    .options = option_table,
    .parser = parse_option,
    .args_doc = "[PID]",
    .doc =
        "Checks the kernel, our privileges and each PHP that is running, and takes a trial sample. "
        "Each problem comes with its fix. The status is 1 if a check fails.",
    .children = (const struct argp_child[]){{.argp = &layout_argp}, {0}},
};

static int run(int argc, char **argv)
{
    static struct target target;
    argp_parse(&doctor_argp, argc, argv, 0, NULL, &target);
    struct checks checks = {.out = stdout};
    doctor_check_settings(&checks);
    doctor_check_php(&checks, &target, doctor_try_kernel(&checks));
    checks_conclude(&checks);
    ARRAY_FREE(target.pids);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        log_error("cannot write the results: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    return checks.counts[VERDICT_FAILURE] ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command command_doctor = {
    .name = "doctor", .summary = "check this host and its PHP, and say what to fix", .run = run};
