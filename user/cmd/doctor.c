#include <argp.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "cmd/command.h"
#include "doctor/doctor.h"

enum {
    OPTION_DEBUGINFO = 0x100,
    OPTION_OFFSETS
};

static const struct argp_option option_table[] = {
    {"pid", 'p', "PID", 0, "Check this process and its descendants (default: all PHP)"},
    {"debuginfo", OPTION_DEBUGINFO, "PATH", 0, "Try the layout in this debug file"},
    {"offsets", OPTION_OFFSETS, "FILE", 0, "Try this output of 'phpperf offsets'"},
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
    case OPTION_DEBUGINFO:
        target->finder.debuginfo = text;
        break;
    case OPTION_OFFSETS:
        target->finder.offsets = text;
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp doctor_argp = {
    option_table,
    parse_option,
    "[PID]",
    "Checks the kernel, our privileges and each PHP that is running, and takes a trial sample. "
    "Each problem comes with its fix. The status is 1 if a check fails.",
};

static int run(int argc, char **argv)
{
    static struct target target;
    argp_parse(&doctor_argp, argc, argv, 0, NULL, &target);
    struct findings findings = {stdout};
    doctor_check_settings(&findings);
    doctor_check_php(&findings, &target, doctor_try_kernel(&findings));
    findings_conclude(&findings);
    ARRAY_FREE(target.pids);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        log_error("cannot write the findings: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    return findings.counts[VERDICT_FAILURE] ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command command_doctor = {"doctor", "check this host and its PHP, and say what to fix",
                                       run};
