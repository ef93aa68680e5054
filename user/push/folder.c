#include "push/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/caller.h"
#include "base/clock.h"
#include "base/outfile.h"

/* phpperf-20260131T235959.999Z-1a2b3c4d.pb.gz, so that names sort by time. */
#define PROFILE_PATTERN "phpperf-2???????T??????.???Z-????????.pb.gz"
#define NAME_SIZE sizeof(PROFILE_PATTERN)
/* What outfile leaves behind if we are killed while writing. */
#define LEFTOVER_PATTERN ".phpperf-*.tmp"
#define LEFTOVER_AGE_NS (3600 * NS_PER_S)
/* Listing thousands of files is costly, so each listing makes room for this share of a limit. */
#define SLACK_DIVISOR 20

struct folder {
    int64_t size; /* as of the last listing, plus what was written since */
    int64_t next_listing_ns;
};

struct stored {
    char name[NAME_SIZE];
    int64_t size;
};

typedef ARRAY(struct stored) stored_list;

static int make_folder(const char *path, mode_t mode)
{
    if (mkdir(path, mode) != 0)
        return errno == EEXIST ? 0 : -errno;
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0) {
        caller_give(fd);
        close(fd);
    }
    return 0;
}

int folder_prepare(const char *path, struct error *error)
{
    /* With a slash at its end, a file's path fails the last check. */
    char *partial = xasprintf("%s/", path);
    int result = 0;
    for (char *slash = strchr(partial + 1, '/'); slash && !result; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        /* Profiles show code and endpoints, which are not for every user of the host. */
        result = make_folder(partial, slash[1] ? 0755 : 0750);
        *slash = '/';
        slash += strspn(slash + 1, "/");
    }
    if (!result && faccessat(AT_FDCWD, partial, W_OK | X_OK, AT_EACCESS) != 0)
        result = -errno;
    free(partial);
    if (result < 0)
        error_set(error, "cannot write in the folder '%s': %s; choose another", path,
                  strerror(-result));
    return result;
}

void *folder_open(const struct destination *destination, const struct destination_config *config)
{
    (void)destination, (void)config;
    return xcalloc(1, sizeof(struct folder));
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct stored *)left)->name, ((const struct stored *)right)->name);
}

/* Removes what is too old, and lists the rest. */
static void list_profiles(DIR *directory, int64_t max_age_ns, stored_list *files)
{
    int64_t now_ns = clock_epoch_ns();
    for (const struct dirent *entry; (entry = readdir(directory));) {
        bool is_profile = !fnmatch(PROFILE_PATTERN, entry->d_name, 0);
        struct stat status;
        if ((!is_profile && fnmatch(LEFTOVER_PATTERN, entry->d_name, 0) != 0) ||
            fstatat(dirfd(directory), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
            !S_ISREG(status.st_mode))
            continue;
        double age_ns =
            (double)(now_ns - status.st_mtim.tv_nsec) - (double)status.st_mtim.tv_sec * NS_PER_S;
        if (age_ns > (double)(is_profile ? max_age_ns : LEFTOVER_AGE_NS)) {
            unlinkat(dirfd(directory), entry->d_name, 0);
        } else if (is_profile) {
            struct stored file = {.size = status.st_size};
            memcpy(file.name, entry->d_name, NAME_SIZE - 1);
            ARRAY_PUSH(*files, file);
        }
    }
}

/* Makes room for `coming` more bytes. */
static void prune(struct folder *folder, const struct destination_config *config, int64_t coming)
{
    int64_t now_ns = clock_now_ns();
    if (now_ns < folder->next_listing_ns && folder->size + coming <= config->max_size)
        return;
    DIR *directory = opendir(config->address);
    if (!directory)
        return;
    stored_list files = {0};
    list_profiles(directory, config->max_age_ns, &files);
    *folder = (struct folder){.next_listing_ns = now_ns + config->max_age_ns / SLACK_DIVISOR};
    ARRAY_FOR_EACH (file, files)
        folder->size += file->size;
    if (files.count && folder->size + coming > config->max_size) {
        qsort(files.items, files.count, sizeof(*files.items), compare_names);
        int64_t goal = config->max_size - config->max_size / SLACK_DIVISOR - coming;
        ARRAY_FOR_EACH (file, files)
            if (folder->size > goal && unlinkat(dirfd(directory), file->name, 0) == 0)
                folder->size -= file->size;
    }
    ARRAY_FREE(files);
    closedir(directory);
}

void folder_clean_up(void *state, const struct destination_config *config)
{
    prune(state, config, 0);
}

static char *path_for(const char *folder, const struct upload *upload)
{
    time_t seconds = upload->start_epoch_ns / NS_PER_S;
    struct tm utc;
    char stamp[32];
    strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%S", gmtime_r(&seconds, &utc));
    return xasprintf("%s/phpperf-%s.%03dZ-%.8s.pb.gz", folder, stamp,
                     (int)(upload->start_epoch_ns % NS_PER_S / NS_PER_MS),
                     upload_uuid(upload).text);
}

enum attempt_result folder_deliver(void *state, struct attempt *attempt)
{
    struct folder *folder = state;
    const struct destination_config *config = attempt->config;
    const struct buffer *payload = &attempt->upload->payload;
    int64_t size = (int64_t)payload->size;
    if (size > config->max_size) {
        error_set(&attempt->problem, "a profile of %zu bytes is over max_size; raise that",
                  payload->size);
        return ATTEMPT_REJECTED;
    }
    prune(folder, config, size);
    char *path = path_for(config->address, attempt->upload);
    int result = outfile_write(path, payload->data, payload->size, &attempt->problem);
    free(path);
    if (result == -ENOENT)
        folder_prepare(config->address, &attempt->problem);
    if (result < 0)
        return ATTEMPT_RETRY;
    folder->size += size;
    return ATTEMPT_DELIVERED;
}
