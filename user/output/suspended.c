#include "output/suspended.h"

#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "output/snapshot.h"
#include "output/variables.h"

#define THREADS_LISTED 10
#define OBJECTS_LISTED 8

static int by_state_then_size(const void *first, const void *second)
{
    const struct snapshot_group *a = first, *b = second;
    int order = strcmp(a->threads->state, b->threads->state) ?: ORDER(b->count, a->count);
    order = order ?: ORDER(a->threads->tid, b->threads->tid);
    return order ?: ORDER(a->threads->object, b->threads->object);
}

/* Moves on to the part of a group that its next thread has. */
static bool next_thread(const struct snapshot_group *group, struct snapshot_group *part)
{
    part->threads = part->threads ? part->threads + part->count : group->threads;
    size_t left = group->threads + group->count - part->threads;
    part->count = 0;
    while (part->count < left && part->threads[part->count].tid == part->threads->tid)
        part->count++;
    return left;
}

static void print_objects(FILE *out, const struct snapshot_group *part)
{
    fprintf(out, "  pid %d", part->threads->pid);
    if (part->threads->tid != part->threads->pid)
        fprintf(out, " thread %d", part->threads->tid);
    fprintf(out, ": object%s", text_plural(part->count));
    for (size_t i = 0; i < MIN(part->count, OBJECTS_LISTED); i++)
        fprintf(out, "%s %u", i ? "," : "", part->threads[i].object);
    if (part->count > OBJECTS_LISTED)
        fprintf(out, " and %zu more", part->count - OBJECTS_LISTED);
    fputc('\n', out);
}

void suspended_print(FILE *out, struct snapshot *snapshot)
{
    snapshot_group_list groups =
        snapshot_make_groups(&snapshot->suspended.stacks, by_state_then_size);
    ARRAY_FOR_EACH (group, groups) {
        fprintf(out, "\n%zu %s%s\n", group->count, group->threads->state,
                text_plural(group->count));
        size_t threads = 0;
        for (struct snapshot_group part = {0}; next_thread(group, &part);)
            if (++threads <= THREADS_LISTED)
                print_objects(out, &part);
        if (threads > THREADS_LISTED)
            fprintf(out, "  and in %zu more, which --json lists\n", threads - THREADS_LISTED);
        snapshot_print_frames(out, snapshot->symbols, group->threads);
    }
    ARRAY_FREE(groups);
}

static json_t *threads_json(const struct snapshot_group *group)
{
    json_t *threads = json_array();
    for (struct snapshot_group part = {0}; next_thread(group, &part);) {
        json_t *objects = json_array();
        for (size_t i = 0; i < part.count; i++)
            json_array_append_new(objects, json_integer(part.threads[i].object));
        json_array_append_new(threads, json_pack("{si si so}", "pid", part.threads->pid, "tid",
                                                 part.threads->tid, "objects", objects));
    }
    return threads;
}

json_t *suspended_json(struct snapshot *snapshot)
{
    struct snapshot_suspended *suspended = &snapshot->suspended;
    snapshot_group_list groups = snapshot_make_groups(&suspended->stacks, by_state_then_size);
    json_t *list = json_array();
    ARRAY_FOR_EACH (group, groups) {
        json_array_append_new(
            list, json_pack("{ss sI so so}", "state", group->threads->state, "count",
                            (json_int_t)group->count, "threads", threads_json(group), "frames",
                            snapshot_frames_json(snapshot->symbols, group->threads)));
        variables_add_json(json_array_get(list, group - groups.items), &group->threads->variables,
                           NO_FRAME);
    }
    ARRAY_FREE(groups);
    return json_pack("{so sI sI sI sI}", "groups", list, "changing",
                     (json_int_t)suspended->changing, "unreadable",
                     (json_int_t)suspended->unreadable, "unread", (json_int_t)suspended->unread,
                     "missed_threads", (json_int_t)suspended->missed_threads);
}

void suspended_warn(const struct snapshot_suspended *suspended)
{
    if (suspended->changing)
        log_warning("not shown: %zu of the fibers and generators kept running as they were read; "
                    "try again",
                    suspended->changing);
    if (suspended->unreadable)
        log_warning("not shown: the frames of %zu of the fibers and generators make no sense",
                    suspended->unreadable);
    if (suspended->unread)
        log_warning("not shown: %zu object%s could not be read, or lay past the limits of --fibers",
                    suspended->unread, text_plural(suspended->unread));
    if (suspended->missed_threads)
        log_warning("not shown: the fibers and generators of %zu thread%s, which could not be "
                    "searched; a request may have ended",
                    suspended->missed_threads, text_plural(suspended->missed_threads));
    if (!(suspended->stacks.count + suspended->changing + suspended->unreadable +
          suspended->unread + suspended->missed_threads))
        log_note("no suspended fiber or generator");
}
