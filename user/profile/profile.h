/* An aggregated profile: the value of each stack and label set, which it names in a store. */
#pragma once

#include "base/intern.h"
#include "symbol/conditions.h"
#include "symbol/sample.h"

enum profile_mode {
    MODE_CPU,
    MODE_WALL,
    MODE_OFFCPU
};

struct profile_entry {
    uint32_t stack, labels;
    enum thread_state state;
    uint32_t slice; /* of time: see slices.h. With slices, many entries differ in this alone */
    int64_t value;
    int64_t calls; /* of the marker that its stack ends in; with these, the value may be 0 */
};

/* What the values are, in pprof's terms: "cpu" in "nanoseconds", "inuse_space" in "bytes". */
struct column {
    char name[32], unit[16]; /* each is one word, and so safe in any format */
};

#define SAMPLES_COLUMN ((struct column){.name = "samples", .unit = "count"})
#define CALLS_COLUMN ((struct column){.name = "calls", .unit = "count"})
#define GROWTH_COLUMN ((struct column){.name = "grown", .unit = "bytes"})
#define RETAINED_COLUMN ((struct column){.name = "retained", .unit = "bytes"})

/* How far the counts of calls hold. Of two profiles that are merged, the later value stands. */
enum call_counts {
    CALLS_NOT_ASKED, /* recorded without --calls */
    CALLS_EXACT,
    CALLS_AT_LEAST, /* a probe was late or dropped, or calls were lost */
    CALLS_UNKNOWN,  /* no probe could be set */
};

/* The slices of time that a profile covers. A zeroed one has none. */
struct slicing {
    int64_t width_ns;
    int64_t first, count; /* the first starts at first * width_ns since 1970 */
};

/* How many requests the entries are from. Of two profiles that are merged, the lower stands. */
enum request_counts {
    REQUESTS_NOT_COUNTED,
    REQUESTS_STARTED, /* in the run, all together; those at its edges are in it in part */
    REQUESTS_WHOLE,   /* by labels; every entry is of a counted request */
};

struct request_count {
    uint32_t labels;
    int64_t count;
};

struct profile_info {
    enum call_counts calls;
    enum request_counts requests;
    struct slicing slicing;
    struct column column; /* a file's other columns are other profiles */
    enum profile_mode mode;
    int64_t period_ns;                   /* what one count is worth */
    int64_t start_epoch_ns, duration_ns; /* 0: not known */
    uint32_t whole_runs; /* of a command, from its start to its end; 0 for a stretch of time */
    uint32_t title;      /* string: what was profiled */
};

struct profile {
    struct symbols *symbols; /* other profiles may share it, so it can hold more than this uses */
    struct profile_info info;
    struct intern_table entries;
    int64_t total_ns, total_calls;
    struct intern_table requests; /* of struct request_count */
    int64_t total_requests;
    condition_list conditions; /* of groups of processes, some of which may have no entry */
    int64_t epoch_of_clock_ns; /* what makes a sample's time one since 1970, for slices */
    size_t entries_at_check;   /* by slices_limit_entries() */
    size_t charged_bytes;      /* to the store */
};

bool profile_is_time(const struct profile_info *info);
/* Whether it is the time that its mode stands for, and not such as another tool's "lock_time". */
bool profile_is_time_of_mode(const struct profile_info *info);
bool profile_is_bytes(const struct profile_info *info);
bool profile_is_calls(const struct profile_info *info);
/* Makes the column that of a mode's time. */
void profile_set_time(struct profile_info *info, enum profile_mode mode, int64_t period_ns);
/* Whether it is a snapshot of what holds memory. */
bool profile_is_heap(const struct profile_info *info);
/* Makes it one that is counted one by one, such as RETAINED_COLUMN. */
void profile_set_column(struct profile_info *info, struct column column);

/* In a store of its own, or in one that it shares. */
struct profile *profile_new(enum profile_mode mode, int64_t period_ns);
struct profile *profile_new_in(struct symbols *symbols);
/* A profile with the store and the info of `from`, and nothing else. */
struct profile *profile_new_like(const struct profile *from);
/* The same, with its requests and conditions. For a caller that adds each entry in another form. */
struct profile *profile_new_for(const struct profile *from);
/* A profile with the counts of calls of `from` as its values. */
struct profile *profile_of_calls(const struct profile *from);
void profile_free(struct profile *profile);

/*
 * Adds its value and its calls, if positive, to the entry of the same stack, labels, state and
 * slice. Each total stops at INT64_MAX, so no sum of entries overflows.
 */
void profile_add(struct profile *profile, struct profile_entry entry);
/* Its ids are those of the profile's store. Returns false if that has no room for a new entry. */
bool profile_add_sample(struct profile *profile, const struct sample *sample);
void profile_add_requests(struct profile *profile, uint32_t labels, int64_t count);
/* Some have a count of 0. */
#define PROFILE_FOR_EACH_REQUEST_COUNT(each, profile)                                              \
    for (const struct request_count *(each) = (profile)->requests.records;                         \
         (each) < INTERNED(struct request_count, (profile)->requests, (profile)->requests.count);  \
         (each)++)

const struct profile_entry *profile_entries(const struct profile *profile, size_t *count);
#define PROFILE_FOR_EACH(entry, profile)                                                           \
    for (const struct profile_entry *(entry) = profile_entries(profile, &(size_t){0});             \
         (entry) < INTERNED(struct profile_entry, (profile)->entries, (profile)->entries.count);   \
         (entry)++)
int64_t profile_total(const struct profile *profile);
/* It has neither values nor calls. */
bool profile_is_empty(const struct profile *profile);
/* Whether calls were counted, even if there were none. */
bool profile_counts_calls(const struct profile *profile);
/* Whether its store holds a call's marker. */
bool profile_has_markers(const struct profile *profile);

/* `ns` in periods, to the nearest. */
int64_t profile_count(const struct profile *profile, int64_t ns);
/*
 * The count of the next of a series of times; `*ns_so_far` starts at 0. What rounding leaves over
 * is carried on, so any run of the series is within one count of its time, however short each is.
 */
int64_t profile_next_count(const struct profile *profile, int64_t *ns_so_far, int64_t ns);

/* Chooses entries. A NULL filter keeps them all. */
struct profile_filter {
    bool (*keeps)(const struct profile *profile, const struct profile_entry *entry, void *context);
    void *context;
    /* NULL keeps every count of requests. */
    bool (*keeps_requests)(uint32_t labels, void *context);
};

static inline bool profile_filter_keeps(const struct profile_filter *filter,
                                        const struct profile *profile,
                                        const struct profile_entry *entry)
{
    return !filter || filter->keeps(profile, entry, filter->context);
}

/*
 * Adds the chosen entries and requests of `from`, and its conditions, to `into`, whose info stays
 * as it is, except that its slices grow to cover those of `from`, or end if that has none.
 */
void profile_merge(struct profile *into, const struct profile *from,
                   const struct profile_filter *filter);

/* "cpu", "wall", "offcpu" */
const char *profile_mode_name(enum profile_mode mode);
bool profile_mode_parse(const char *name, enum profile_mode *mode);
/* "not_asked", "exact", "at_least", "unknown" */
const char *call_counts_name(enum call_counts counts);
/* A name from a later release is CALLS_UNKNOWN. */
enum call_counts call_counts_parse(const char *name);
