#include "proc/maps.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/text.h"

#define MAX_MAPS_TEXT (32 << 20)
#define DELETED " (deleted)"

/* Reads a number and the `separator` after it. */
static bool take_number(char **cursor, int base, char separator, uint64_t *value)
{
    char *end;
    *value = strtoull(*cursor, &end, base);
    if (end == *cursor || *end != separator)
        return false;
    *cursor = end + 1;
    return true;
}

/* start-end perms offset major:minor inode path */
static bool parse_line(char *line, struct proc_mapping *mapping)
{
    if (!take_number(&line, 16, '-', &mapping->start) ||
        !take_number(&line, 16, ' ', &mapping->end) || strnlen(line, 5) < 5)
        return false;
    mapping->writable = line[1] == 'w';
    mapping->executable = line[2] == 'x';
    mapping->shared = line[3] == 's';
    line += 5;

    uint64_t major, minor;
    if (!take_number(&line, 16, ' ', &mapping->file_offset) ||
        !take_number(&line, 16, ':', &major) || !take_number(&line, 16, ' ', &minor))
        return false;
    mapping->device = makedev(major, minor);
    mapping->inode = strtoull(line, &line, 10);

    line += strspn(line, " ");
    mapping->deleted = text_ends_with(line, DELETED);
    if (mapping->deleted)
        line[strlen(line) - strlen(DELETED)] = '\0';
    mapping->path = line;
    return true;
}

void proc_maps_parse(struct proc_maps *maps)
{
    for (char *rest = maps->text.data; rest;) {
        struct proc_mapping mapping;
        if (parse_line(strsep(&rest, "\n"), &mapping))
            ARRAY_PUSH(maps->mappings, mapping);
    }
}

int proc_maps_read(pid_t pid, struct proc_maps *maps)
{
    *maps = (struct proc_maps){0};
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/maps", pid);
    int status = buffer_read_file(&maps->text, path, MAX_MAPS_TEXT);
    if (status < 0) {
        proc_maps_free(maps);
        return status == -ENOENT ? -ESRCH : status;
    }
    proc_maps_parse(maps);
    return 0;
}

void proc_maps_free(struct proc_maps *maps)
{
    ARRAY_FREE(maps->mappings);
    buffer_free(&maps->text);
}

static int compare_with_address(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct proc_mapping *mapping = item;
    return address < mapping->start ? -1 : address >= mapping->end;
}

const struct proc_mapping *proc_maps_find(const struct proc_maps *maps, uint64_t address)
{
    if (!maps->mappings.count)
        return NULL;
    return bsearch(&address, maps->mappings.items, maps->mappings.count,
                   sizeof(*maps->mappings.items), compare_with_address);
}
