#include "binfile/debuginfod.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"

#define CACHE_PATIENCE_MS 50

struct download {
    struct build_id id;
    struct binfile *file;
    atomic_int owners; /* the thread and the caller */
};

static atomic_uint started, ended;

static struct {
    void *(*begin)(void);
    int (*find)(void *client, const char *hex_id, int zero_for_hex, char **path);
    void (*end)(void *client);
} library;

static void load_library(void)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    if (!urls || !*urls) {
        log_warning("debuginfod has no server to ask; set DEBUGINFOD_URLS (sudo drops it)");
        return;
    }
    void *handle = dlopen("libdebuginfod.so.1", RTLD_NOW);
    if (!handle) {
        log_warning("debuginfod needs libdebuginfod.so.1; install libdebuginfod1");
        return;
    }
    library.begin = dlsym(handle, "debuginfod_begin");
    library.find = dlsym(handle, "debuginfod_find_debuginfo");
    library.end = dlsym(handle, "debuginfod_end");
}

struct binfile *debuginfod_fetch(const struct build_id *id)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_library);
    void *client = library.begin && library.find && library.end ? library.begin() : NULL;
    if (!client)
        return NULL;
    char *path = NULL;
    struct binfile *file = NULL;
    int fd = library.find(client, id->hex, 0, &path);
    if (fd >= 0)
        binfile_open(fd, path, &file, NULL);
    free(path);
    library.end(client);
    return file;
}

static void let_go(struct download *download)
{
    if (--download->owners)
        return;
    binfile_close(download->file);
    free(download);
}

static void *run_download(void *context)
{
    struct download *download = context;
    download->file = debuginfod_fetch(&download->id);
    let_go(download);
    ended++;
    return NULL;
}

struct download *download_start(const struct build_id *id)
{
    struct download *download = xcalloc(1, sizeof(*download));
    download->id = *id;
    download->owners = 2;
    bool is_alone = started++ == ended;
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_download, download) != 0)
        out_of_memory();
    pthread_detach(thread);
    for (int ms = 0; is_alone && ms < CACHE_PATIENCE_MS && !download_has_ended(download); ms++)
        usleep(1000);
    return download;
}

bool download_has_ended(const struct download *download)
{
    return download->owners == 1;
}

struct binfile *download_finish(struct download *download)
{
    struct binfile *file = NULL;
    if (download_has_ended(download)) {
        file = download->file;
        download->file = NULL;
    }
    let_go(download);
    return file;
}

unsigned downloads_ended(void)
{
    return ended;
}
