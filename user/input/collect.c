#include "input/collect.h"

#include <dirent.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "input/requests.h"
#include "profile/slices.h"
#include "reqfile/format.h"

struct run {
    int64_t start_ns, duration_ns;
};

struct collection {
    const struct input_options *options;
    struct error *error;
    struct profile *timed, *counted; /* files that give a period, and files that do not */
    char *first_timed_path;
    ARRAY(struct run) runs;
    ARRAY(char *) request_paths; /* they are read last, and together */
    bool is_in_folder, any_run_unknown, any_name_lacks_lines;
};

static int refuse_sum(struct error *error)
{
    return FAIL(error, EOVERFLOW, "the files add up to more than can be counted; give fewer");
}

/* Samples can be made time, given their rate. */
static bool is_time_or_samples(const struct profile_info *info)
{
    return profile_is_time_of_mode(info) || !strcmp(info->column.name, SAMPLES_COLUMN.name);
}

int input_check_columns(const struct profile *one, const struct profile *other, struct error *error)
{
    const struct column *a = &one->info.column, *b = &other->info.column;
    if ((is_time_or_samples(&one->info) && is_time_or_samples(&other->info)) ||
        (!strcmp(a->name, b->name) && !strcmp(a->unit, b->unit)))
        return 0;
    return FAIL(error, EINVAL,
                "one file holds %s (%s) and another %s (%s); they neither add up nor compare: give "
                "each by itself, or choose a column that all have with --value",
                a->name, a->unit, b->name, b->unit);
}

/* Markers with no counts, as a folded file has them, spoil those of another file. */
static enum call_counts counts_beside(const struct profile *profile, const struct profile *other)
{
    bool lacks_counts = !profile->info.calls && other->info.calls && profile_has_markers(profile);
    return lacks_counts ? CALLS_UNKNOWN : profile->info.calls;
}

/* Takes over `profile`. */
static int merge(struct profile **into, struct profile *profile, struct error *error)
{
    if (!*into) {
        *into = profile;
        return 0;
    }
    bool fits = profile_total(*into) <= INT64_MAX / 2 - profile_total(profile) &&
                (*into)->total_calls <= INT64_MAX / 2 - profile->total_calls;
    struct profile_info *info = &(*into)->info;
    const struct profile_info *added = &profile->info;
    enum call_counts ours = counts_beside(*into, profile), theirs = counts_beside(profile, *into);
    info->calls = MAX(ours, theirs);
    info->requests = MIN(info->requests, added->requests);
    info->period_ns = MIN(info->period_ns, added->period_ns);
    info->whole_runs =
        info->whole_runs && added->whole_runs ? info->whole_runs + added->whole_runs : 0;
    /* The modes differ only where a file had no period, and so its mode is a guess. */
    if (added->mode != info->mode && profile_is_time(info))
        profile_set_time(info, MODE_WALL, info->period_ns);
    else if (added->mode != info->mode)
        info->mode = MODE_WALL;
    if (strcmp(symbol_string((*into)->symbols, info->title),
               symbol_string(profile->symbols, added->title)) != 0)
        info->title = 0;
    profile_merge(*into, profile, NULL);
    profile_free(profile);
    return fits ? 0 : refuse_sum(error);
}

static int check_fit(struct collection *collection, const char *path, const struct profile *profile)
{
    const struct profile_info *info = &profile->info;
    const struct input_options *options = collection->options;
    if ((options->since_epoch_ns || options->until_epoch_ns) && !info->start_epoch_ns)
        return FAIL(collection->error, EINVAL,
                    "%s does not say when it was recorded; leave out it, or --since and --until",
                    path);
    const struct profile *earlier = collection->counted ?: collection->timed;
    if (earlier && input_check_columns(earlier, profile, collection->error) < 0)
        return -EINVAL;
    if (!profile_is_time(info) || !collection->timed || info->mode == collection->timed->info.mode)
        return 0;
    return FAIL(collection->error, EINVAL,
                "%s holds %s time and %s holds %s time, which do not add up; report each by itself",
                collection->first_timed_path, profile_mode_name(collection->timed->info.mode), path,
                profile_mode_name(info->mode));
}

static int add_input(struct collection *collection, const char *path, struct input input)
{
    const struct profile_info *info = &input.profile->info;
    /* An idle interval has no samples, but is a part of the run. */
    bool holds_nothing = profile_is_empty(input.profile) && !info->duration_ns;
    int result = holds_nothing ? 0 : check_fit(collection, path, input.profile);
    if (holds_nothing || result < 0) {
        profile_free(input.profile);
        return result;
    }
    ARRAY_PUSH(collection->runs, (struct run){info->start_epoch_ns, info->duration_ns});
    collection->any_run_unknown |= !info->duration_ns;
    collection->any_name_lacks_lines |= !input.names_hold_lines;
    if (profile_is_time(info) && !collection->timed)
        collection->first_timed_path = xstrdup(path);
    struct profile **into = profile_is_time(info) ? &collection->timed : &collection->counted;
    /* Comparing each of a folder's many files with all before it would take too long. */
    if (*into && !collection->is_in_folder)
        same_code_unite(into, &input.profile, &collection->options->roots);
    if (*into && collection->options->slices) {
        slices_from_span(*into);
        slices_from_span(input.profile);
    }
    return merge(into, input.profile, collection->error);
}

static int add_file(struct collection *collection, const char *path)
{
    struct buffer content = {0};
    struct input input = {0};
    int result = input_load(path, collection->options->max_size, &content, collection->error);
    if (result == 0)
        result = input_parse(path, &content, collection->options, &input, collection->error);
    buffer_free(&content);
    return result != 0 ? result : add_input(collection, path, input);
}

/* A file that is still being written has a name that starts with a dot. */
static int is_pprof_name(const struct dirent *entry)
{
    const char *name = entry->d_name;
    return name[0] != '.' && (text_ends_with(name, ".pb.gz") || text_ends_with(name, ".pprof"));
}

static int is_requests_name(const struct dirent *entry)
{
    return text_ends_with(entry->d_name, REQFILE_ENDING);
}

static bool has_any(const char *folder, int (*is_wanted)(const struct dirent *entry))
{
    DIR *listing = opendir(folder);
    const struct dirent *entry = NULL;
    while (listing && (entry = readdir(listing)) && !is_wanted(entry))
        continue;
    if (listing)
        closedir(listing);
    return entry;
}

static int add_requests(struct collection *collection)
{
    struct input input;
    char **paths = collection->request_paths.items;
    int result = input_read_requests(paths, collection->request_paths.count, collection->options,
                                     &input, collection->error);
    collection->is_in_folder = false;
    return result < 0 ? result : add_input(collection, *paths, input);
}

static int add_folder(struct collection *collection, const char *folder)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_pprof_name, alphasort);
    if (count < 0)
        return FAIL(collection->error, errno, "%s: cannot list it: %m; check its permissions",
                    folder);
    int result =
        count ? 0
              : FAIL(collection->error, ENOENT,
                     "%s holds no .pb.gz, .pprof or .requests file; name other files one by one",
                     folder);
    for (int i = 0; i < count; i++) {
        char *path = xasprintf("%s/%s", folder, entries[i]->d_name);
        if (result == 0)
            result = add_file(collection, path);
        if (result == -ENOENT) /* the agent has just removed it for its age */
            result = 0;
        free(path);
        free(entries[i]);
    }
    free(entries);
    return result;
}

static int give_period(struct profile **profile, int64_t period_ns, struct error *error)
{
    struct profile *counted = *profile;
    long double scale = (long double)period_ns / counted->info.period_ns;
    if (scale * profile_total(counted) > (long double)(INT64_MAX / 2))
        return refuse_sum(error);
    struct profile *timed = *profile = profile_new_for(counted);
    profile_set_time(&timed->info, counted->info.mode, period_ns);
    PROFILE_FOR_EACH (each, counted) {
        struct profile_entry entry = *each;
        entry.value = llroundl(scale * entry.value);
        profile_add(timed, entry);
    }
    profile_free(counted);
    return 0;
}

int input_borrow_period(struct profile **profile, const struct profile *other, struct error *error)
{
    const struct profile_info *info = &other->info;
    if (profile_is_time(&(*profile)->info) || !profile_is_time(info))
        return 0;
    log_note("a file gives no rate, so it is taken to be the other's %.0f Hz; if not, give -F HZ",
             (double)NS_PER_S / (double)info->period_ns);
    (*profile)->info.mode = info->mode;
    return give_period(profile, info->period_ns, error);
}

/* Leaves all in collection->timed, if the counts can be made times. */
static int merge_counts(struct collection *collection)
{
    struct profile **counted = &collection->counted;
    int64_t period_ns = collection->options->period_ns;
    if (!*counted || !is_time_or_samples(&(*counted)->info) || (!period_ns && !collection->timed))
        return 0;
    int result = period_ns ? give_period(counted, period_ns, collection->error)
                           : input_borrow_period(counted, collection->timed, collection->error);
    if (result < 0)
        return result;
    struct profile *converted = *counted;
    *counted = NULL;
    return merge(&collection->timed, converted, collection->error);
}

static int compare_starts(const void *left, const void *right)
{
    const struct run *a = left, *b = right;
    return ORDER(a->start_ns, b->start_ns);
}

static void set_run(struct collection *collection, struct profile_info *info)
{
    ARRAY_SORT(collection->runs, compare_starts);
    info->start_epoch_ns = info->duration_ns = 0;
    int64_t covered_until_ns = 0;
    ARRAY_FOR_EACH (run, collection->runs) {
        int64_t new_ns = run->duration_ns;
        if (run->start_ns) {
            int64_t end_ns = MAX(run->start_ns + run->duration_ns, covered_until_ns);
            new_ns = end_ns - MAX(run->start_ns, covered_until_ns);
            covered_until_ns = end_ns;
        }
        if (!info->start_epoch_ns)
            info->start_epoch_ns = run->start_ns;
        if (!collection->any_run_unknown)
            info->duration_ns += MIN(new_ns, INT64_MAX - info->duration_ns);
    }
}

int input_collect(char *const *paths, size_t count, const struct input_options *options,
                  struct input *input, struct error *error)
{
    struct collection collection = {.options = options, .error = error};
    int result = 0;
    for (size_t i = 0; result == 0 && i < count; i++) {
        struct stat status;
        collection.is_in_folder = stat(paths[i], &status) == 0 && S_ISDIR(status.st_mode);
        if (collection.is_in_folder
                ? !has_any(paths[i], is_pprof_name) && has_any(paths[i], is_requests_name)
                : text_ends_with(paths[i], REQFILE_ENDING))
            ARRAY_PUSH(collection.request_paths, paths[i]);
        else
            result = (collection.is_in_folder ? add_folder : add_file)(&collection, paths[i]);
    }
    if (result == 0 && collection.request_paths.count)
        result = add_requests(&collection);
    if (result == 0)
        result = merge_counts(&collection);
    if (result == 0) {
        struct profile **whole = collection.timed ? &collection.timed : &collection.counted;
        *input = (struct input){*whole ? *whole : profile_new(MODE_CPU, 1),
                                !collection.any_name_lacks_lines};
        *whole = NULL;
        same_code_unite(NULL, &input->profile, &options->roots);
        set_run(&collection, &input->profile->info);
    }
    profile_free(collection.timed);
    profile_free(collection.counted);
    free(collection.first_timed_path);
    ARRAY_FREE(collection.runs);
    ARRAY_FREE(collection.request_paths);
    return result;
}
