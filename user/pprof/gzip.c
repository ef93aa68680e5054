#include "pprof/gzip.h"

#include <stdint.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/alloc.h"
#include "base/array.h"

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define DEFAULT_MEMORY_LEVEL 8
#define BEST_DEFLATE_RATIO 1032
#define CHUNK_SIZE 16384

struct gzip_writer {
    z_stream stream;
    struct buffer *out;
};

struct gzip_writer *gzip_open(struct buffer *out)
{
    struct gzip_writer *writer = xcalloc(1, sizeof(*writer));
    writer->out = out;
    /* Higher levels take several times as long on a profile, to save little. */
    if (deflateInit2(&writer->stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS,
                     DEFAULT_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        out_of_memory();
    return writer;
}

static void deflate_pending(struct gzip_writer *writer, int flush)
{
    unsigned char chunk[CHUNK_SIZE];
    do {
        writer->stream.next_out = chunk;
        writer->stream.avail_out = sizeof(chunk);
        deflate(&writer->stream, flush);
        buffer_append(writer->out, chunk, sizeof(chunk) - writer->stream.avail_out);
    } while (!writer->stream.avail_out);
    writer->stream.next_out = NULL;
}

void gzip_write(struct gzip_writer *writer, const void *bytes, size_t size)
{
    writer->stream.next_in = bytes;
    while (size) {
        writer->stream.avail_in = MIN(size, UINT32_MAX);
        size -= writer->stream.avail_in;
        deflate_pending(writer, Z_NO_FLUSH);
    }
}

size_t gzip_close(struct gzip_writer *writer)
{
    deflate_pending(writer, Z_FINISH);
    size_t written = writer->stream.total_in;
    deflateEnd(&writer->stream);
    free(writer);
    return written;
}

void gzip_compress(const void *bytes, size_t size, struct buffer *out)
{
    struct gzip_writer *writer = gzip_open(out);
    gzip_write(writer, bytes, size);
    gzip_close(writer);
}

bool gzip_detect(const struct buffer *content)
{
    return content->size >= 2 && content->data[0] == '\x1f' && content->data[1] == '\x8b';
}

/* With no `out` it only checks. */
static int inflate_all(z_stream *stream, const struct buffer *in, struct buffer *out, size_t limit,
                       struct error *error)
{
    unsigned char chunk[CHUNK_SIZE];
    inflateReset(stream);
    stream->next_in = (const Bytef *)in->data;
    stream->avail_in = in->size;
    for (size_t total = 0;;) {
        stream->next_out = chunk;
        stream->avail_out = sizeof(chunk);
        int status = inflate(stream, Z_NO_FLUSH);
        size_t size = sizeof(chunk) - stream->avail_out;
        stream->next_out = NULL;
        total += size;
        if (total > limit)
            return FAIL(error, EFBIG, "it expands to more than %zu bytes", limit);
        if (out)
            buffer_append(out, chunk, size);
        if (status == Z_STREAM_END && !stream->avail_in)
            return 0;
        if (status == Z_STREAM_END)
            inflateReset(stream); /* `cat a.gz b.gz` is one gzip file */
        else if (status != Z_OK)
            return FAIL(error, EBADMSG, "its gzip data is %s; copy the file again",
                        status == Z_BUF_ERROR ? "cut short" : "damaged");
    }
}

int gzip_expand(struct buffer *content, size_t limit, struct error *error)
{
    if (content->size > UINT32_MAX)
        return FAIL(error, EFBIG, "it is larger than 4 GiB");
    z_stream stream = {0};
    if (inflateInit2(&stream, GZIP_WINDOW_BITS) != Z_OK)
        out_of_memory();
    struct buffer expanded = {0};
    /* A bomb is refused before it has taken any memory. */
    bool may_be_bomb = content->size > limit / BEST_DEFLATE_RATIO;
    int result = may_be_bomb ? inflate_all(&stream, content, NULL, limit, error) : 0;
    if (result == 0)
        result = inflate_all(&stream, content, &expanded, limit, error);
    inflateEnd(&stream);
    buffer_free(content);
    *content = expanded;
    return result;
}
