/* Finds the parts and chunks in a run of bytes, and the next part after any damage. */
#include "reqfile/reader.h"

#include <dirent.h>
#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/text.h"
#include "reqfile/part.h"

#define READ_SIZE 65536

struct scan {
    struct reqfile_reader *reader;
    struct error *error;
    gzFile file; /* NULL once `bytes` holds all that is left */
    int read_errno;
    ARRAY(uint8_t) window, expanded;
    const uint8_t *bytes; /* what has not been taken */
    size_t size;
    uint64_t offset, taken_bytes;
    uint64_t damages, first_damage;
    struct part part;
};

/* Returns whether that many bytes are there. */
static bool has_bytes(struct scan *scan, size_t needed)
{
    if (scan->size >= needed || !scan->file)
        return scan->size >= needed;
    if (scan->size)
        memmove(scan->window.items, scan->bytes, scan->size);
    ARRAY_RESERVE(scan->window, needed + READ_SIZE);
    scan->bytes = scan->window.items;
    unsigned wanted = needed + READ_SIZE - scan->size;
    int got = gzread(scan->file, scan->window.items + scan->size, wanted), code = Z_OK;
    if (got < 0) {
        int cause = errno;
        gzerror(scan->file, &code);
        scan->read_errno = code == Z_ERRNO ? cause : EBADMSG;
    }
    if (got < (int)wanted)
        scan->file = NULL;
    scan->size += MAX(got, 0);
    return scan->size >= needed;
}

static void advance(struct scan *scan, size_t size)
{
    scan->bytes += size;
    scan->size -= size;
    scan->offset += size;
}

bool reqfile_detect(const void *bytes, size_t size)
{
    return size >= REQFILE_MAGIC_SIZE && !memcmp(bytes, REQFILE_MAGIC, REQFILE_MAGIC_SIZE);
}

static int pass_damage(struct scan *scan)
{
    if (!scan->damages++)
        scan->first_damage = scan->offset;
    if (scan->damages > REQFILE_MAX_DAMAGES)
        return FAIL(scan->error, EBADMSG, "it is damaged in over %d places; get it again",
                    REQFILE_MAX_DAMAGES);
    advance(scan, 1);
    while (has_bytes(scan, REQFILE_MAGIC_SIZE)) {
        const uint8_t *next = memmem(scan->bytes, scan->size, REQFILE_MAGIC, REQFILE_MAGIC_SIZE);
        advance(scan, next ? (size_t)(next - scan->bytes) : scan->size - REQFILE_MAGIC_SIZE + 1);
        if (next)
            return 0;
    }
    advance(scan, scan->size);
    return 0;
}

static int begin_part(struct scan *scan)
{
    int version = scan->bytes[REQFILE_MAGIC_SIZE];
    if (version == (uint8_t)REQFILE_MAGIC[0]) /* the part was cut here, and another follows */
        return pass_damage(scan);
    if (version != REQFILE_VERSION)
        return FAIL(scan->error, ENOTSUP,
                    "it has format version %d, and we read only %d; upgrade phpperf", version,
                    REQFILE_VERSION);
    part_begin(&scan->part);
    advance(scan, REQFILE_MAGIC_SIZE + 1);
    return 0;
}

/* The next chunk's content, or NULL if it is cut or damaged. */
static const uint8_t *find_chunk(struct scan *scan, struct chunk_head *head)
{
    if (!scan->part.symbols || !has_bytes(scan, sizeof(*head)))
        return NULL;
    memcpy(head, scan->bytes, sizeof(*head));
    *head =
        (struct chunk_head){le32toh(head->stored_size), le32toh(head->size), le32toh(head->crc)};
    /* A crash of the host can leave zeros, which would pass for empty chunks. */
    if (!head->stored_size || head->stored_size > head->size || head->size > REQFILE_MAX_CHUNK ||
        !has_bytes(scan, sizeof(*head) + head->stored_size))
        return NULL;
    const uint8_t *stored = scan->bytes + sizeof(*head);
    if (crc32(0, stored, head->stored_size) != head->crc)
        return NULL;
    if (head->stored_size == head->size)
        return stored;
    ARRAY_RESERVE(scan->expanded, head->size);
    uLongf size = head->size;
    return uncompress(scan->expanded.items, &size, stored, head->stored_size) == Z_OK &&
                   size == head->size
               ? scan->expanded.items
               : NULL;
}

static int read_chunk(struct scan *scan)
{
    struct reqfile_reader *reader = scan->reader;
    struct chunk_head head;
    const uint8_t *chunk = find_chunk(scan, &head);
    if (!chunk)
        return pass_damage(scan);
    scan->taken_bytes += head.size;
    if (reader->max_bytes && scan->taken_bytes > reader->max_bytes)
        return FAIL(scan->error, EFBIG, "it is larger than %zu bytes once decompressed",
                    reader->max_bytes);
    struct request_record request;
    struct error flaw;
    int result = part_read(&scan->part, chunk, head.size, &request, &flaw);
    if (result < 0)
        return FAIL(scan->error, -result,
                    "at byte %" PRIu64 ", %s; phpperf did not write this, so get the file again",
                    scan->offset, flaw.text);
    reader->header = scan->part.header;
    reader->has_selection |= reader->header.is_selection;
    if (scan->part.has_conditions && reader->take_conditions)
        reader->take_conditions(reader->sink.context, &scan->part.conditions);
    if (result) {
        reader->sink.take(reader->sink.context, &request);
        ARRAY_FREE(request.events);
    }
    advance(scan, sizeof(head) + head.stored_size);
    return 0;
}

static int read_all(struct scan *scan, const char *name)
{
    int result = 0;
    has_bytes(scan, REQFILE_MAGIC_SIZE);
    if (scan->size && memcmp(scan->bytes, REQFILE_MAGIC, MIN(scan->size, REQFILE_MAGIC_SIZE)) != 0)
        result = FAIL(scan->error, EBADMSG,
                      "this is not a file of requests; make one with 'phpperf requests -o "
                      "FILE" REQFILE_ENDING "', or read a profile with 'phpperf report'");
    while (result == 0 && !scan->reader->should_stop && has_bytes(scan, 1)) {
        bool is_part =
            has_bytes(scan, REQFILE_MAGIC_SIZE + 1) && reqfile_detect(scan->bytes, scan->size);
        result = is_part ? begin_part(scan) : read_chunk(scan);
    }
    if (result == 0 && scan->read_errno)
        result = FAIL(scan->error, scan->read_errno, "cannot read it: %s; get it again",
                      strerror(scan->read_errno));
    if (result == 0 && scan->damages)
        log_warning("%s is cut short or damaged at byte %" PRIu64
                    "%s; the whole requests before it, and any later part, are read",
                    name, scan->first_damage, scan->damages > 1 ? " and further on" : "");
    scan->reader->damages += scan->damages;
    part_end(&scan->part);
    ARRAY_FREE(scan->window);
    ARRAY_FREE(scan->expanded);
    return result;
}

int reqfile_read_bytes(struct reqfile_reader *reader, const char *name, const void *bytes,
                       size_t size, struct error *error)
{
    return read_all(&(struct scan){.reader = reader, .error = error, .bytes = bytes, .size = size},
                    name);
}

static int read_file(struct reqfile_reader *reader, const char *path, struct error *error)
{
    bool is_stdin = !strcmp(path, "-");
    const char *name = is_stdin ? "standard input" : path;
    int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return FAIL(error, errno, "%s: cannot read it: %m; check the path and its permissions",
                    name);
    gzFile file = gzdopen(fd, "r");
    if (!file)
        out_of_memory();
    int result = read_all(&(struct scan){.reader = reader, .error = error, .file = file}, name);
    gzclose(file);
    if (result < 0)
        error_prefix(error, "%s", name);
    return result;
}

static int is_requests_name(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && text_ends_with(entry->d_name, REQFILE_ENDING);
}

int reqfile_read_path(struct reqfile_reader *reader, const char *path, struct error *error)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return read_file(reader, path, error);
    struct dirent **entries;
    int count = scandir(path, &entries, is_requests_name, alphasort);
    if (count < 0)
        return FAIL(error, errno, "%s: cannot list it: %m; check its permissions", path);
    int result = count ? 0
                       : FAIL(error, ENODATA,
                              "%s holds no " REQFILE_ENDING " file; give the folder of the agent's "
                              "--requests, once that has kept one",
                              path);
    for (int i = 0; i < count; i++) {
        char *file = xasprintf("%s/%s", path, entries[i]->d_name);
        if (result == 0 && !reader->should_stop)
            result = read_file(reader, file, error);
        if (result == -ENOENT) /* the agent has just removed it for its age */
            result = 0;
        free(file);
        free(entries[i]);
    }
    free(entries);
    return result;
}
