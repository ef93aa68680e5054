#include "output/phar.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/alloc.h"

#define END_OF_STUB "__HALT_COMPILER();"
#define MAX_STUB_BYTES (1 << 20)
#define MAX_MANIFEST_BYTES (32 << 20)
#define DEFLATED 0x1000
#define COMPRESSIONS 0xf000

struct cursor {
    const char *at, *end; /* `at` is NULL once it has run out */
};

struct entry {
    uint32_t size, time, stored_size, checksum, flags;
};

static const char *take(struct cursor *cursor, void *out, size_t size)
{
    const char *start =
        cursor->at && size <= (size_t)(cursor->end - cursor->at) ? cursor->at : NULL;
    cursor->at = start ? start + size : NULL;
    if (start && out)
        memcpy(out, start, size);
    return start;
}

static const char *take_text(struct cursor *cursor, uint32_t *size)
{
    return take(cursor, size, sizeof(*size)) ? take(cursor, NULL, *size) : NULL;
}

/* NULL unless it is all there. */
static char *read_at(int fd, off_t offset, size_t size)
{
    char *bytes = xcalloc(size + 1, 1);
    if (pread(fd, bytes, size, offset) == (ssize_t)size)
        return bytes;
    free(bytes);
    return NULL;
}

/* 0 if there is none. */
static off_t find_manifest(int fd)
{
    char *stub = xcalloc(MAX_STUB_BYTES + 1, 1);
    ssize_t size = pread(fd, stub, MAX_STUB_BYTES, 0);
    const char *end = size > 0 ? memmem(stub, size, END_OF_STUB, strlen(END_OF_STUB)) : NULL;
    if (end)
        end += strlen(END_OF_STUB);
    if (end && (*end == ' ' || *end == '\n') && !strncmp(end + 1, "?>", 2))
        end += !strncmp(end + 3, "\r\n", 2) ? 5 : 3 + (end[3] == '\n');
    off_t offset = end ? end - stub : 0;
    free(stub);
    return offset;
}

/* Moves `*offset` past the files that come before it. */
static int find_entry(struct cursor manifest, const char *name, struct entry *entry, off_t *offset)
{
    uint32_t count = 0, size;
    take(&manifest, &count, sizeof(count));
    take(&manifest, NULL, sizeof(uint16_t) + sizeof(uint32_t)); /* version and flags */
    take_text(&manifest, &size);                                /* alias */
    take_text(&manifest, &size);                                /* metadata */
    for (; count; count--) {
        const char *its_name = take_text(&manifest, &size);
        if (!take(&manifest, entry, sizeof(*entry)) || !take_text(&manifest, &(uint32_t){0}))
            return -EBADMSG;
        if (size == strlen(name) && !memcmp(its_name, name, size))
            return 0;
        *offset += entry->stored_size;
    }
    return -ENOENT;
}

static int unpack(const struct entry *entry, char *stored, struct buffer *content)
{
    char *plain = xcalloc((size_t)entry->size + 1, 1);
    z_stream stream = {.next_in = (Bytef *)stored,
                       .avail_in = entry->stored_size,
                       .next_out = (Bytef *)plain,
                       .avail_out = entry->size};
    if (!(entry->flags & DEFLATED)) {
        memcpy(plain, stored, entry->size < entry->stored_size ? entry->size : entry->stored_size);
    } else if (inflateInit2(&stream, -MAX_WBITS) == Z_OK) {
        inflate(&stream, Z_FINISH);
        inflateEnd(&stream);
    }
    buffer_append(content, plain, entry->size);
    free(plain);
    return crc32(0, (Bytef *)content->data, entry->size) == entry->checksum ? 0 : -EBADMSG;
}

int phar_read(int fd, const char *name, size_t limit, struct buffer *content)
{
    off_t offset = find_manifest(fd);
    uint32_t size;
    if (!offset || pread(fd, &size, sizeof(size), offset) != sizeof(size) ||
        size > MAX_MANIFEST_BYTES)
        return -EBADMSG;
    char *manifest = read_at(fd, offset + (off_t)sizeof(size), size);
    struct entry entry;
    offset += (off_t)sizeof(size) + size;
    int result = manifest ? find_entry((struct cursor){.at = manifest, .end = manifest + size},
                                       name, &entry, &offset)
                          : -EBADMSG;
    free(manifest);
    if (result < 0)
        return result;
    if (entry.size > limit || entry.stored_size > limit)
        return -EFBIG;
    if (entry.flags & COMPRESSIONS & ~DEFLATED)
        return -ENOTSUP;
    char *stored = read_at(fd, offset, entry.stored_size);
    result = stored ? unpack(&entry, stored, content) : -EBADMSG;
    free(stored);
    return result;
}
