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
#define NAME_PATTERN "phpperf-2???????T??????.???Z-????????"
/* What outfile leaves behind if we are killed while writing. */
#define LEFTOVER_PATTERN ".phpperf-*.tmp"
#define LEFTOVER_AGE_NS (3600 * NS_PER_S)
/* Listing thousands of files is costly, so each listing makes room for this share of a limit. */
#define SLACK_DIVISOR 20
#define MAX_REQUESTS_FILE_SIZE (16 << 20)

struct folder {
    const char *pattern; /* of our files */
    int64_t size;        /* as of the last listing, plus what was written since */
    int64_t next_listing_ns;
    /* The file of requests that grows. */
    int fd; /* -1: none */
    int64_t file_size, file_until_ns;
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
    (void)config;
    struct folder *folder = xcalloc(1, sizeof(*folder));
    folder->pattern =
        destination->takes_requests ? NAME_PATTERN ".requests" : NAME_PATTERN ".pb.gz";
    folder->fd = -1;
    return folder;
}

/* The size of a file of ours, or -1 for any other file. One that is too old is removed. */
static int64_t size_unless_old(const struct folder *folder, int directory, const char *name,
                               int64_t max_age_ns)
{
    bool is_ours = !fnmatch(folder->pattern, name, 0);
    struct stat status;
    if ((!is_ours && fnmatch(LEFTOVER_PATTERN, name, 0) != 0) ||
        fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode))
        return -1;
    double age_ns = (double)(clock_epoch_ns() - status.st_mtim.tv_nsec) -
                    (double)status.st_mtim.tv_sec * NS_PER_S;
    bool old = age_ns > (double)(is_ours ? max_age_ns : LEFTOVER_AGE_NS);
    if (old)
        unlinkat(directory, name, 0);
    return is_ours && !old ? status.st_size : -1;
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
    folder->size = 0;
    folder->next_listing_ns = now_ns + config->max_age_ns / SLACK_DIVISOR;
    for (int i = 0; i < count; i++) {
        int64_t size = size_unless_old(folder, directory, files[i]->d_name, config->max_age_ns);
        folder->size += MAX(size, 0);
    }
    int64_t goal = config->max_size - coming;
    if (folder->size > goal)
        goal -= config->max_size / SLACK_DIVISOR;
    for (int i = 0; i < count; i++) {
        const char *name = files[i]->d_name;
        int64_t size =
            folder->size > goal ? size_unless_old(folder, directory, name, INT64_MAX) : -1;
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

static char *path_for(const struct folder *folder, const struct attempt *attempt)
{
    const struct upload *upload = attempt->upload;
    time_t seconds = upload->start_epoch_ns / NS_PER_S;
    struct tm utc;
    char stamp[32];
    strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%S", gmtime_r(&seconds, &utc));
    return xasprintf("%s/phpperf-%s.%03dZ-%.8s%s", attempt->config->address, stamp,
                     (int)(upload->start_epoch_ns % NS_PER_S / NS_PER_MS), upload_uuid(upload).text,
                     folder->pattern + strlen(NAME_PATTERN));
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
    char *path = path_for(folder, attempt);
    int result = outfile_write(path, payload->data, payload->size, &attempt->problem);
    free(path);
    if (result == -ENOENT)
        folder_prepare(config->address, &attempt->problem);
    if (result < 0)
        return ATTEMPT_RETRY;
    folder->size += size;
    return ATTEMPT_DELIVERED;
}

static void end_file(struct folder *folder)
{
    if (folder->fd >= 0)
        close(folder->fd);
    folder->fd = -1;
}

/* Files go whole, so each holds only a small share of the age and the size. */
static int find_file(struct folder *folder, const struct attempt *attempt)
{
    const struct destination_config *config = attempt->config;
    struct stat status;
    if (folder->fd >= 0 && clock_now_ns() < folder->file_until_ns &&
        folder->file_size < MIN(config->max_size / SLACK_DIVISOR, MAX_REQUESTS_FILE_SIZE) &&
        fstat(folder->fd, &status) == 0 && status.st_nlink && status.st_size == folder->file_size)
        return 0;
    end_file(folder);
    char *path = path_for(folder, attempt);
    folder->fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0666);
    int result = folder->fd < 0 ? -errno : 0;
    free(path);
    if (result == 0)
        caller_give(folder->fd);
    folder->file_size = 0;
    folder->file_until_ns = clock_now_ns() + config->max_age_ns / SLACK_DIVISOR;
    return result;
}

static int append_whole(struct folder *folder, const struct buffer *payload)
{
    for (size_t done = 0; done < payload->size;) {
        ssize_t written = write(folder->fd, payload->data + done, payload->size - done);
        if (written < 0) {
            int result = -errno;
            /* The next attempt brings the same requests again. */
            if (ftruncate(folder->fd, folder->file_size) != 0)
                end_file(folder);
            return result;
        }
        done += written;
    }
    folder->file_size += (int64_t)payload->size;
    folder->size += (int64_t)payload->size;
    return 0;
}

static enum attempt_result append_requests(void *state, struct attempt *attempt)
{
    struct folder *folder = state;
    const struct destination_config *config = attempt->config;
    const struct buffer *payload = &attempt->upload->payload;
    if ((int64_t)payload->size > config->max_size) {
        error_set(&attempt->problem, "their %zu bytes are over max_size; raise that",
                  payload->size);
        return ATTEMPT_REJECTED;
    }
    prune(folder, config, (int64_t)payload->size);
    int result = find_file(folder, attempt);
    if (result == 0)
        result = append_whole(folder, payload);
    if (result == 0)
        return ATTEMPT_DELIVERED;
    error_set(&attempt->problem,
              "cannot write in '%s': %s; free some space or choose another folder", config->address,
              strerror(-result));
    if (result == -ENOENT)
        folder_prepare(config->address, &attempt->problem);
    return ATTEMPT_RETRY;
}

static void close_requests(void *state)
{
    end_file(state);
    free(state);
}

const struct destination folder_of_requests = {.name = "the recorder",
                                               .takes_requests = true,
                                               .open = folder_open,
                                               .deliver = append_requests,
                                               .clean_up = folder_clean_up,
                                               .close = close_requests};
