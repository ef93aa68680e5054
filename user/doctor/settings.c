#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/capability.h"
#include "base/setting.h"
#include "doctor/doctor.h"
#include "proc/status.h"

#define LINUX(major, minor) ((major)*1000L + (minor))
#define MAX_SETTING_BYTES 4096
#define NEEDED_MEMLOCK (64UL << 20)

/* Empty if the file cannot be read. The caller frees it. */
static struct buffer read_setting(const char *path)
{
    struct buffer text = {0};
    buffer_read_file(&text, path, MAX_SETTING_BYTES);
    return text;
}

/* Distributions backport, so a version is only ever a warning: the trials decide. */
static long check_kernel(struct checks *checks)
{
    struct utsname system;
    uname(&system);
    char *rest;
    long major = strtol(system.release, &rest, 10);
    long version = LINUX(major, *rest ? strtol(rest + 1, NULL, 10) : 0);
    if (version < LINUX(5, 10))
        checks_add(checks, VERDICT_WARNING, "kernel",
                   "Linux %s is older than 5.10; upgrade it if a trial below fails",
                   system.release);
    else
        checks_add(checks, VERDICT_OK, "kernel", "Linux %s on %s%s", system.release, system.machine,
                   version < LINUX(5, 18)
                       ? " (before 5.18, a bpftool kit cannot sample with its iterator)"
                       : "");
    return version;
}

static void check_btf(struct checks *checks)
{
    if (access("/sys/kernel/btf/vmlinux", R_OK) == 0)
        checks_add(checks, VERDICT_OK, "BTF", "present");
    else
        checks_add(checks, VERDICT_FAILURE, "BTF",
                   "missing; boot a kernel with CONFIG_DEBUG_INFO_BTF, and mount sysfs");
}

static void check_lockdown(struct checks *checks)
{
    struct buffer modes = read_setting("/sys/kernel/security/lockdown");
    if (strstr(buffer_text(&modes), "[confidentiality]"))
        checks_add(checks, VERDICT_FAILURE, "lockdown",
                   "confidentiality, which forbids BPF to read the kernel's memory; boot with "
                   "lockdown=integrity");
    else
        checks_add(checks, VERDICT_OK, "lockdown", "%s",
                   !modes.size                         ? "not reported by this kernel or mount"
                   : strstr(modes.data, "[integrity]") ? "integrity, which allows sampling"
                                                       : "none");
    buffer_free(&modes);
}

static void check_namespaces(struct checks *checks)
{
    /* Only the initial user namespace maps every id. */
    struct buffer users = read_setting("/proc/self/uid_map");
    if (users.size && !strstr(users.data, "4294967295"))
        checks_add(checks, VERDICT_FAILURE, "namespaces",
                   "in a user namespace, whose capabilities do not count for BPF; run phpperf on "
                   "the host, or in a container with --userns=host");
    else if (proc_own_pid_namespace())
        checks_add(checks, VERDICT_WARNING, "namespaces",
                   "only processes of this PID namespace are seen; for the whole host use "
                   "--pid=host, or hostPID in Kubernetes");
    else
        checks_add(checks, VERDICT_OK, "namespaces", "the host's");
    buffer_free(&users);
}

static void check_capabilities(struct checks *checks)
{
    static const struct {
        int capability, substitute;
        enum verdict without;
        const char *name, *purpose;
    } needs[] = {
        {CAP_BPF, CAP_SYS_ADMIN, VERDICT_FAILURE, "CAP_BPF", "load its programs"},
        {CAP_PERFMON, CAP_SYS_ADMIN, VERDICT_FAILURE, "CAP_PERFMON", "attach its programs"},
        {CAP_SYS_PTRACE, CAP_SYS_PTRACE, VERDICT_WARNING, "CAP_SYS_PTRACE",
         "inspect other users' processes"},
        {CAP_DAC_READ_SEARCH, CAP_DAC_OVERRIDE, VERDICT_WARNING, "CAP_DAC_READ_SEARCH",
         "read other users' waiting threads or private files"},
    };
    bool has_all = true;
    for (size_t i = 0; i < COUNT_OF(needs); i++) {
        if (has_capability(needs[i].capability) || has_capability(needs[i].substitute))
            continue;
        has_all = false;
        checks_add(checks, needs[i].without, "capabilities",
                   "without %s phpperf cannot %s; run it with sudo, or grant that", needs[i].name,
                   needs[i].purpose);
    }
    if (has_all)
        checks_add(checks, VERDICT_OK, "capabilities", "all four that sampling needs");
    if (has_all && !has_capability(CAP_SYSLOG))
        checks_add(checks, VERDICT_WARNING, "capabilities",
                   "--native may not be able to name kernel frames; grant CAP_SYSLOG");
}

static void check_memlock(struct checks *checks, long kernel)
{
    struct rlimit limit;
    getrlimit(RLIMIT_MEMLOCK, &limit);
    if (kernel >= LINUX(5, 11))
        checks_add(checks, VERDICT_OK, "memlock", "this kernel does not charge BPF to it");
    else if (limit.rlim_cur >= NEEDED_MEMLOCK || has_capability(CAP_SYS_RESOURCE))
        checks_add(checks, VERDICT_OK, "memlock", "high enough, or phpperf may raise it");
    else
        checks_add(checks, VERDICT_WARNING, "memlock",
                   "%lu KiB, and this kernel charges BPF maps to it; start phpperf after "
                   "'ulimit -l %lu', or with CAP_SYS_RESOURCE",
                   (unsigned long)limit.rlim_cur / 1024, NEEDED_MEMLOCK / 1024);
}

static void check_perf_limits(struct checks *checks)
{
    long paranoia, rate;
    if (!setting_read_number("/proc/sys/kernel/perf_event_paranoid", &paranoia)) {
        checks_add(checks, VERDICT_WARNING, "perf events",
                   "kernel.perf_event_paranoid cannot be read; if the timer fails below, boot a "
                   "kernel with CONFIG_PERF_EVENTS");
        return;
    }
    if (paranoia > 2 && !has_capability(CAP_SYS_ADMIN))
        checks_add(checks, VERDICT_WARNING, "perf events",
                   "kernel.perf_event_paranoid is %ld, at which Debian's and Ubuntu's kernels "
                   "ignore CAP_PERFMON; run 'sysctl kernel.perf_event_paranoid=2', or grant "
                   "CAP_SYS_ADMIN",
                   paranoia);
    else
        checks_add(checks, VERDICT_OK, "perf events", "kernel.perf_event_paranoid is %ld",
                   paranoia);

    if (!setting_read_number(MAX_SAMPLE_RATE_SETTING, &rate))
        return;
    if (rate < MAX_HZ)
        checks_add(checks, VERDICT_WARNING, "sample rate",
                   "the kernel drops ticks above about %ld Hz, uncounted; keep -F below that, or "
                   "run 'sysctl kernel.perf_event_max_sample_rate=100000'",
                   rate);
    else
        checks_add(checks, VERDICT_OK, "sample rate", "the kernel allows %ld Hz", rate);
}

void doctor_check_settings(struct checks *checks)
{
    long kernel = check_kernel(checks);
    check_btf(checks);
    check_lockdown(checks);
    check_namespaces(checks);
    check_capabilities(checks);
    check_memlock(checks, kernel);
    check_perf_limits(checks);
}
