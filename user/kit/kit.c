#include "kit/kit.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/array.h"
#include "base/caller.h"
#include "base/embed.h"
#include "base/outfile.h"
#include "kit/layout_file.h"

EMBEDDED(kit_timer);
EMBEDDED(kit_iterator);
EMBEDDED(kit_capture);
EMBEDDED(kit_locate);
EMBEDDED(kit_poll);
EMBEDDED(kit_fold);

static int make_folder(const char *folder, struct error *error)
{
    bool is_new = mkdir(folder, 0755) == 0;
    int fd = is_new || errno == EEXIST
                 ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC | (is_new ? O_NOFOLLOW : 0))
                 : -1;
    if (fd < 0)
        return FAIL(error, errno, "cannot make the folder '%s': %s; choose another path", folder,
                    strerror(errno));
    if (is_new)
        caller_give(fd);
    close(fd);
    return 0;
}

int kit_write(const struct php_runtime *runtime, const char *folder, struct error *error)
{
    struct buffer layout = {0};
    int status = layout_file_append(runtime, &layout, error);
    if (status == 0)
        status = make_folder(folder, error);
    const struct {
        const char *name, *bytes;
        size_t size;
    } files[] = {
        {"timer.bpf.o", kit_timer, EMBEDDED_SIZE(kit_timer)},
        {"iterator.bpf.o", kit_iterator, EMBEDDED_SIZE(kit_iterator)},
        {"layout", layout.data, layout.size},
        {"locate", kit_locate, EMBEDDED_SIZE(kit_locate)},
        {"poll", kit_poll, EMBEDDED_SIZE(kit_poll)},
        {"fold.awk", kit_fold, EMBEDDED_SIZE(kit_fold)},
        {"capture", kit_capture, EMBEDDED_SIZE(kit_capture)},
    };
    for (size_t i = 0; i < COUNT_OF(files) && status == 0; i++) {
        char *path = xasprintf("%s/%s", folder, files[i].name);
        status = outfile_write(path, files[i].bytes, files[i].size, error);
        free(path);
    }
    buffer_free(&layout);
    return status;
}
