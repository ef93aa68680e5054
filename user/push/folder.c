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
/* What outfile leaves behind if we are killed while writing. */
#define LEFTOVER_PATTERN ".phpperf-*.tmp"
#define LEFTOVER_AGE_NS (3600 * NS_PER_S)
/* Listing thousands of files is costly, so each listing makes room for this share of a limit. */
#define SLACK_DIVISOR 20

struct folder {
    int64_t size; /* as of the last listing, plus what was written since */
    int64_t next_listing_ns;
};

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

/* The size of a profile of ours, or -1 for any other file. One that is too old is removed. */
static int64_t size_unless_old(int directory, const char *name, int64_t max_age_ns)
{
    bool is_profile = !fnmatch(PROFILE_PATTERN, name, 0);
    struct stat status;
    if ((!is_profile && fnmatch(LEFTOVER_PATTERN, name, 0) != 0) ||
        fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode))
        return -1;
    double age_ns = (double)(clock_epoch_ns() - status.st_mtim.tv_nsec) -
                    (double)status.st_mtim.tv_sec * NS_PER_S;
    bool old = age_ns > (double)(is_profile ? max_age_ns : LEFTOVER_AGE_NS);
    if (old)
        unlinkat(directory, name, 0);
    return is_profile && !old ? status.st_size : -1;
}

/* Makes room for `coming` more bytes. */
static void prune(struct folder *folder, const struct destination_config *config, int64_t coming)
{
    int64_t now_ns = clock_now_ns();
    if (now_ns < folder->next_listing_ns && folder->size + coming <= config->max_size)
        return;
    int directory = open(config->address, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return;
    struct dirent **files = NULL;
    int count = scandirat(directory, ".", &files, NULL, alphasort);
    *folder = (struct folder){.next_listing_ns = now_ns + config->max_age_ns / SLACK_DIVISOR};
    for (int i = 0; i < count; i++) {
        int64_t size = size_unless_old(directory, files[i]->d_name, config->max_age_ns);
        folder->size += MAX(size, 0);
    }
    int64_t goal = config->max_size - coming;
    if (folder->size > goal)
        goal -= config->max_size / SLACK_DIVISOR;
    for (int i = 0; i < count; i++) {
        const char *name = files[i]->d_name;
        int64_t size = folder->size > goal ? size_unless_old(directory, name, INT64_MAX) : -1;
        if (size >= 0 && unlinkat(directory, name, 0) == 0)
            folder->size -= size;
        free(files[i]);
    }
    free((void *)files);
    close(directory);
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
