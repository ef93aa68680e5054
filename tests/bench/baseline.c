/*
 * Runs one program of baseline.bpf.c on phpperf's own timers, until its input ends. It does nothing
 * with a sample but count it, and prints the count so far for each line on standard input.
 */
#include "tests/bench/baseline.h"

#include <bpf/libbpf.h>
#include <err.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "baseline.skel.h"
#include "sampler/triggers.h"

#define TARGET_FIELDS (sizeof(struct target) / sizeof(__u64))

static int count_sample(void *count, void *sample, size_t size)
{
    (void)sample, (void)size;
    ++*(unsigned long *)count;
    return 0;
}

static void add_targets(const struct bpf_map *targets, char **words)
{
    __u64 fields[TARGET_FIELDS] = {0};
    for (size_t i = 0; i < TARGET_FIELDS && *words; i++)
        fields[i] = strtoull(*words++, NULL, 10);
    for (; *words; words++) {
        __u32 pid = strtoul(*words, NULL, 10);
        if (bpf_map__update_elem(targets, &pid, sizeof(pid), fields, sizeof(fields), BPF_ANY) != 0)
            err(1, "cannot add PID %u", pid);
    }
}

static void consume(int ring_fd)
{
    unsigned long samples = 0;
    struct ring_buffer *ring = ring_buffer__new(ring_fd, count_sample, &samples, NULL);
    if (!ring)
        err(1, "cannot map the ring");
    struct pollfd waits[] = {{.fd = STDIN_FILENO, .events = POLLIN},
                             {.fd = ring_buffer__epoll_fd(ring), .events = POLLIN}};
    char request;
    while (poll(waits, 2, 5000) >= 0) {
        ring_buffer__consume(ring);
        if (!waits[0].revents)
            continue;
        if (read(STDIN_FILENO, &request, 1) != 1)
            break;
        printf("%lu\n", samples);
        fflush(stdout);
    }
    ring_buffer__free(ring);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "usage: baseline PROGRAM HZ [FIELD-OF-STRUCT-TARGET... PID...]");
    struct baseline_bpf *bpf = baseline_bpf__open();
    if (!bpf)
        err(1, "cannot open the programs");
    struct bpf_program *chosen = bpf_object__find_program_by_name(bpf->obj, argv[1]), *program;
    if (!chosen)
        errx(2, "no program is called %s", argv[1]);
    bpf_object__for_each_program(program, bpf->obj)
        bpf_program__set_autoload(program, program == chosen);
    bpf_map__set_max_entries(bpf->maps.stacks, libbpf_num_possible_cpus());
    if (baseline_bpf__load(bpf) != 0)
        err(1, "cannot load %s", argv[1]);
    add_targets(bpf->maps.targets, argv + 3);

    trigger_list timers = {0};
    struct error error;
    int hz = (int)strtol(argv[2], NULL, 10);
    if (triggers_add_timers(&timers, bpf_program__fd(chosen), hz, &error) < 0)
        errx(1, "%s", error.text);
    triggers_enable(&timers);
    consume(bpf_map__fd(bpf->maps.ring));
    triggers_close(&timers);
    baseline_bpf__destroy(bpf);
    return 0;
}
