#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "doctor/doctor.h"
#include "sampler/sampler.h"

/* On a file that no process maps, so that no breakpoint is ever written. */
static int try_uprobes(struct sampler *sampler, struct error *error)
{
    int file = memfd_create("phpperf-doctor", MFD_CLOEXEC);
    if (file < 0)
        return FAIL(error, errno, "cannot make a file to try them on: %s", strerror(errno));
    int result = ftruncate(file, getpagesize()) == 0
                     ? sampler_add_probe(sampler, PROBE_REQUEST_START, file, 0, error)
                     : FAIL(error, errno, "cannot size a file to try them on: %s", strerror(errno));
    close(file);
    return result < 0 ? result : close(result);
}

static int try_sampler(struct sampler_options options, struct error *error)
{
    options.max_processes = DEFAULT_MAX_PROCESSES;
    struct sampler *sampler;
    int result = sampler_open(&options, &sampler, error);
    if (result < 0)
        return result;
    result = options.probes ? try_uprobes(sampler, error) : sampler_start(sampler, error);
    sampler_free(sampler);
    return result;
}

bool doctor_try_kernel(struct checks *checks)
{
    struct error error;
    if (try_sampler((struct sampler_options){.hz = DEFAULT_HZ}, &error) < 0) {
        checks_add(checks, VERDICT_FAILURE, "CPU time", "%s", error.text);
        return false;
    }
    checks_add(checks, VERDICT_OK, "CPU time", "the walker loads, and its timer starts");

    if (try_sampler((struct sampler_options){.waits = true}, &error) < 0)
        checks_add(checks, VERDICT_WARNING, "wall time", "only --mode cpu works: %s", error.text);
    else
        checks_add(checks, VERDICT_OK, "wall time", "the scheduler's hook attaches");

    if (try_sampler((struct sampler_options){.probes = true}, &error) < 0)
        checks_add(checks, VERDICT_WARNING, "uprobes",
                   "%s; for exact requests and counts of calls, run it as root on a kernel with "
                   "uprobes",
                   error.text);
    else
        checks_add(checks, VERDICT_OK, "uprobes",
                   "requests can be timed, and calls counted, exactly");
    return true;
}
