#include "binfile/debuginfod.h"

#include <dlfcn.h>
#include <pthread.h>

#include "base/log.h"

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
