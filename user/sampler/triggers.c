#include "sampler/triggers.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/setting.h"
#include "bpf/abi.h"
#include "sampler/objects.h"

static int add_event(trigger_list *triggers, struct perf_event_attr *attributes, int cpu,
                     int program)
{
    attributes->size = sizeof(*attributes);
    attributes->disabled = 1;
    int fd = (int)syscall(SYS_perf_event_open, attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return -errno;
    ARRAY_PUSH(*triggers, fd);
    return ioctl(fd, PERF_EVENT_IOC_SET_BPF, program) == 0 ? 0 : -errno;
}

void triggers_enable(const trigger_list *triggers)
{
    ARRAY_FOR_EACH (fd, *triggers)
        ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0);
}

bool triggers_is_filtered(long call)
{
    /* The kernel itself would answer that these arguments make no sense. */
    return prctl(PR_GET_SECCOMP) > 0 && syscall(call, -1L, 0L, 0L, 0L, -1L) < 0 &&
           (errno == EPERM || errno == ENOSYS);
}

static int explain_timer_failure(int code, int cpu, struct error *error)
{
    if (triggers_is_filtered(SYS_perf_event_open))
        return FAIL(error, code, "a seccomp profile forbids perf_event_open; " SECCOMP_FIX);
    if (code == EACCES || code == EPERM)
        return FAIL(error, code,
                    "not permitted to open a perf event; " PRIVILEGES_FIX
                    " (where kernel.perf_event_paranoid is above 2, CAP_SYS_ADMIN too)");
    return FAIL(error, code,
                "cannot start the timer on CPU %d: %s; 'phpperf doctor' checks this host", cpu,
                strerror(code));
}

/*
 * One timer would always meet a loop of its own period at the same point. Two share the rate in the
 * golden ratio, which spreads their ticks evenly over any such loop, and takes no wake-up of ours.
 */
int triggers_add_timers(trigger_list *triggers, int program, int hz, struct error *error)
{
    static const double periods[][2] = {{1}, {1.6180339887498949, 2.6180339887498949}};
    const int timers = TIMERS_AT(hz);
    int cpus = libbpf_num_possible_cpus();
    for (int cpu = 0; cpu < cpus; cpu++) {
        for (int i = 0; i < timers; i++) {
            struct perf_event_attr attributes = {
                .type = PERF_TYPE_SOFTWARE,
                .config = PERF_COUNT_SW_CPU_CLOCK,
                .sample_period = (uint64_t)(periods[timers - 1][i] * NS_PER_S / hz),
                .exclude_idle = 1,
            };
            int result = add_event(triggers, &attributes, cpu, program);
            if (result < 0 && result != -ENODEV) /* the CPU is offline */
                return explain_timer_failure(-result, cpu, error);
        }
    }
    return 0;
}

bool triggers_may_skip_ticks(int hz)
{
    struct timespec resolution;
    clock_getres(CLOCK_MONOTONIC, &resolution);
    if (resolution.tv_nsec > NS_PER_S / hz / 2) /* no high-resolution timers */
        return true;
    long most;
    /* The kernel counts by jiffy, so it can throttle somewhat below its limit. */
    return setting_read_number(MAX_SAMPLE_RATE_SETTING, &most) && hz > most / 2;
}

int triggers_add_tracepoint(trigger_list *triggers, int program, const char *name,
                            struct error *error)
{
    int fd = bpf_raw_tracepoint_open(name, program);
    if (fd < 0)
        return FAIL(error, -fd,
                    "cannot attach to the tracepoint %s: %s; 'phpperf doctor' checks this host",
                    name, strerror(-fd));
    ARRAY_PUSH(*triggers, fd);
    return 0;
}

void triggers_close(trigger_list *triggers)
{
    ARRAY_FOR_EACH (fd, *triggers)
        close(*fd);
    ARRAY_FREE(*triggers);
}
