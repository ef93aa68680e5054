#include "sampler/uprobes.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/array.h"
#include "base/setting.h"

#define MAX_CLOSERS 256
#define CLOSER_STACK_BYTES (256 << 10)

/* The part of union bpf_attr for such a link, which older headers lack. */
struct link_attributes {
    uint32_t program, target, type, flags;
    uint64_t path, offsets, counter_offsets, cookies;
    uint32_t count, probe_flags, pid, unused;
};

static int load_empty_program(int attach_type, uint32_t flags)
{
    const struct bpf_insn code[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                    {.code = BPF_JMP | BPF_EXIT}};
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = attach_type,
                .prog_flags = flags);
    return bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", code, COUNT_OF(code), &options);
}

static int open_link(int program, const char *path, uint64_t offset)
{
    struct link_attributes attributes = {.program = program,
                                         .type = PROBE_LINK_TYPE,
                                         .path = (uintptr_t)path,
                                         .offsets = (uintptr_t)&offset,
                                         .count = 1};
    int link = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof(attributes));
    return link < 0 ? -errno : link;
}

bool uprobes_have_links(void)
{
    int program = load_empty_program(PROBE_LINK_TYPE, 0);
    if (program < 0)
        return false;
    /* Only a kernel that knows the type gets as far as finding that this is no file. */
    bool is_known = open_link(program, "/", 0) == -EBADF;
    close(program);
    return is_known;
}

bool uprobes_may_sleep(void)
{
    int program = load_empty_program(0, BPF_F_SLEEPABLE);
    return program >= 0 && close(program) == 0;
}

static int open_event(int program, long type, const char *path, uint64_t offset)
{
    struct perf_event_attr attributes = {
        .size = sizeof(attributes), .type = type, .config1 = (uintptr_t)path, .config2 = offset};
    /* The program runs on every CPU, whichever one the event is opened on. */
    int event = (int)syscall(SYS_perf_event_open, &attributes, -1, 0, -1, PERF_FLAG_FD_CLOEXEC);
    if (event >= 0 && ioctl(event, PERF_EVENT_IOC_SET_BPF, program) == 0)
        return event;
    int code = errno;
    if (event >= 0)
        close(event);
    return -code;
}

/* Each probe takes a descriptor, and the usual limit is for programs that use select(). */
static void leave_room_after(int fd)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)fd > limit.rlim_cur / 2) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

int uprobe_open(int program, bool as_link, int file, uint64_t offset, struct error *error)
{
    long type;
    if (!setting_read_number("/sys/bus/event_source/devices/uprobe/type", &type))
        return FAIL(error, ENOENT, "this kernel has no uprobes (CONFIG_UPROBE_EVENTS)");
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
    int probe =
        as_link ? open_link(program, path, offset) : open_event(program, type, path, offset);
    if (probe < 0)
        return FAIL(error, -probe, "cannot set a uprobe: %s%s", strerror(-probe),
                    probe == -EACCES ? " (it needs CAP_SYS_ADMIN)" : "");
    leave_room_after(probe);
    return probe;
}

static ARRAY(pthread_t) closers;

static void *close_probe(void *probe)
{
    close((int)(intptr_t)probe);
    return NULL;
}

void uprobe_close_soon(int probe)
{
    size_t running = 0;
    ARRAY_FOR_EACH (closer, closers)
        if (pthread_tryjoin_np(*closer, NULL) != 0)
            closers.items[running++] = *closer;
    closers.count = running;
    if (running == MAX_CLOSERS)
        uprobes_wait();
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, CLOSER_STACK_BYTES);
    pthread_t thread;
    if (pthread_create(&thread, &small, close_probe, (void *)(intptr_t)probe) == 0)
        ARRAY_PUSH(closers, thread);
    else
        close(probe);
    pthread_attr_destroy(&small);
}

void uprobes_wait(void)
{
    ARRAY_FOR_EACH (closer, closers)
        pthread_join(*closer, NULL);
    ARRAY_FREE(closers);
}
