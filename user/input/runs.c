#include "input/runs.h"

#include <dirent.h>

#include "base/alloc.h"
#include "base/text.h"
#include "input/collect.h"

int input_visit_runs(const char *path, const struct input_options *options,
                     void (*visit)(void *context, const struct profile *run), void *context,
                     struct error *error)
{
    DIR *folder = opendir(path);
    int result = 0;
    for (const struct dirent *entry; folder && result == 0 && (entry = readdir(folder));) {
        const char *name = entry->d_name;
        if (name[0] == '.' || !(text_ends_with(name, ".pb.gz") || text_ends_with(name, ".pprof")))
            continue;
        char *file = xasprintf("%s/%s", path, name);
        struct input input = {0};
        result = input_collect(&file, 1, options, &input, error);
        if (result == 0 && input.profile->info.whole_runs == 1)
            visit(context, input.profile);
        profile_free(input.profile);
        free(file);
    }
    if (folder)
        closedir(folder);
    return result;
}
