#include "target/probed_files.h"

#include <signal.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "sampler/uprobes.h"

#define REST_NS (60 * NS_PER_S)
#define MAX_WARNINGS 32
#define PAGE_MASK 4095

/* Takes the text. */
static void warn_once(struct probes *probes, char *text)
{
    bool is_new = probes->warnings.count < MAX_WARNINGS;
    ARRAY_FOR_EACH (given, probes->warnings)
        is_new &= strcmp(*given, text) != 0;
    if (is_new) {
        log_warning("%s", text);
        ARRAY_PUSH(probes->warnings, text);
    } else {
        free(text);
    }
}

void probes_note_lack(struct probes *probes, const char *why)
{
    probes->is_lacking = true;
    if (probes->loss)
        warn_once(probes, xasprintf("%s: %s", probes->loss, why));
}

static bool is_counting(enum probe_kind kind)
{
    return kind == PROBE_CALL || kind == PROBE_GROWTH;
}

static void end_rest(struct probes *probes, const struct probe *probe)
{
    probes->resting--;
    probes->resting_setup -= probe->place.sets_up_handles;
    probes->last_gap_ns = clock_now_ns();
}

void probes_remove(struct probes *probes, struct probed_file *file)
{
    ARRAY_FOR_EACH (probe, file->probes) {
        if (probe->fd >= 0)
            uprobe_close_soon(probe->fd);
        else
            end_rest(probes, probe);
    }
    probes->count -= file->probes.count;
    ARRAY_FREE(file->probes);
}

int probes_add(struct probes *probes, int fd, uint64_t inode, const struct place *place,
               struct error *error)
{
    struct probed_file *file = probes_file(probes, fd);
    file->mapped_inode = inode ?: file->mapped_inode;
    if (file->is_barred)
        return 0;
    ARRAY_FOR_EACH (probe, file->probes) {
        if (probe->place.offset == place->offset && probe->place.kind == place->kind) {
            probe->place.sets_up_handles |= place->sets_up_handles && probe->fd >= 0;
            return 0;
        }
    }
    if (probes->count == MAX_PROBES)
        return FAIL(error, E2BIG, "at most %d probes are set; narrow the run with --cgroup or -p",
                    MAX_PROBES);
    int probe = sampler_add_probe(probes->sampler, place->kind, file->fd, place->offset, error);
    if (probe < 0)
        return probe;
    ARRAY_PUSH(file->probes, (struct probe){.place = *place, .fd = probe});
    probes->count++;
    probes->counting += is_counting(place->kind);
    return 1;
}

static void bar(struct probes *probes, struct probed_file *file)
{
    probes->has_lost_marks |= file->probes.count > 0;
    probes_remove(probes, file);
    uprobes_wait();
    file->is_barred = probes->is_lacking = true;
    warn_once(probes, xasprintf(HUGE_PAGES_SETTING " is on, so PHP's own file gets no probe: %s",
                                probes->wishes.limits
                                    ? probes->loss
                                    : "its calls are not counted, and requests are timed by their "
                                      "samples alone"));
}

bool probes_add_places(struct probes *probes, const struct places *places)
{
    bool has_new_calls = false;
    ARRAY_FOR_EACH (file, places->files)
        if (file->is_copied)
            bar(probes, probes_file(probes, file->binary->fd));
    probes->has_second_starts |= places->has_second_starts;
    if (places->trouble)
        probes_note_lack(probes, places->trouble);
    ARRAY_FOR_EACH (place, places->list) {
        const struct place_file *file = &places->files.items[place->file];
        struct error error;
        int result = probes_add(probes, file->binary->fd, file->inode, place, &error);
        has_new_calls |= result > 0 && is_counting(place->kind);
        probes->lacks_setup |= result < 0 && place->sets_up_handles;
        if (result < 0)
            probes_note_lack(probes, error.text);
    }
    return has_new_calls;
}

bool probes_see_no_growth(const struct probes *probes)
{
    return probes->is_lacking && (!probes->counting || !probes->has_seen_heap);
}

static void rest(struct probes *probes, struct probe *probe, int64_t now_ns)
{
    uprobe_close_soon(probe->fd);
    probe->fd = -1;
    probe->dropped_ns = now_ns;
    probes->resting++;
    probes->resting_setup += probe->place.sets_up_handles;
    probes->last_gap_ns = clock_now_ns();
    static const struct {
        int most_per_s;
        const char *loss;
    } kinds[] = {[PROBE_CALL] = {MAX_CALLS_PER_S, "its counts are no longer exact"},
                 [PROBE_CURL_OPTION] = {MAX_OPTIONS_PER_S, "curl's URLs are not known"},
                 [PROBE_GROWTH] = {MAX_HEAP_LOOKS_PER_S, "growth meanwhile has no exact stack"}};
    warn_once(probes,
              xasprintf("a thread calls %s() over %d times a second, so its probe is dropped for a "
                        "minute at a time: %s",
                        probe->place.function, kinds[probe->place.kind].most_per_s,
                        kinds[probe->place.kind].loss));
}

void probes_drop(struct probes *probes, const struct probe_record *record, int64_t now_ns)
{
    struct proc_maps maps;
    proc_maps_read((pid_t)record->pid, &maps);
    const struct proc_mapping *mapping = proc_maps_find(&maps, record->address);
    /* Of a process outside our PID namespace, only the place in the page is known. */
    uint64_t mask = record->pid ? UINT64_MAX : PAGE_MASK;
    uint64_t offset = record->address - (mapping ? mapping->start - mapping->file_offset : 0);
    ARRAY_FOR_EACH (file, probes->files) {
        if (record->pid && !(mapping && is_same_inode(mapping->inode, (*file)->mapped_inode)))
            continue;
        ARRAY_FOR_EACH (probe, (*file)->probes)
            if (probe->fd >= 0 && !((probe->place.offset ^ offset) & mask) &&
                (is_counting(probe->place.kind) || probe->place.kind == PROBE_CURL_OPTION))
                rest(probes, probe, now_ns);
    }
    proc_maps_free(&maps);
}

void probes_take_huge_pages(struct probes *probes, const struct probe_record *record)
{
    struct proc_maps maps;
    proc_maps_read((pid_t)record->pid, &maps);
    const struct proc_mapping *mapping = proc_maps_find(&maps, record->address);
    ARRAY_FOR_EACH (file, probes->files) {
        bool may_be_it = false;
        ARRAY_FOR_EACH (probe, (*file)->probes)
            may_be_it |= probe->place.kind == PROBE_SWITCH_SET &&
                         !((probe->place.offset ^ record->address) & PAGE_MASK);
        if (may_be_it && (!mapping || is_same_inode(mapping->inode, (*file)->mapped_inode)))
            bar(probes, *file);
    }
    proc_maps_free(&maps);
    if (record->is_held)
        kill((pid_t)record->pid, SIGCONT);
    else
        warn_once(probes, xstrdup("a PHP started with " HUGE_PAGES_SETTING " while its file had "
                                  "probes, and may die of SIGTRAP; restart it"));
}

void probes_revive(struct probes *probes, int64_t now_ns)
{
    for (size_t i = 0; i < probes->files.count && probes->resting; i++) {
        struct probed_file *file = probes->files.items[i];
        ARRAY_FOR_EACH (probe, file->probes) {
            if (probe->fd >= 0 || now_ns - probe->dropped_ns < REST_NS)
                continue;
            probe->dropped_ns = now_ns;
            probe->fd = sampler_add_probe(probes->sampler, probe->place.kind, file->fd,
                                          probe->place.offset, NULL);
            if (probe->fd >= 0)
                end_rest(probes, probe);
        }
    }
}
