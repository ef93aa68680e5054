/* gzip, in memory. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"

struct gzip_writer;

/* Compresses all that is written to it onto the end of `out`. */
struct gzip_writer *gzip_open(struct buffer *out);
void gzip_write(struct gzip_writer *writer, const void *bytes, size_t size);
/* Ends the stream and frees the writer. Returns how many bytes were written to it. */
size_t gzip_close(struct gzip_writer *writer);
/* Open, write and close. */
void gzip_compress(const void *bytes, size_t size, struct buffer *out);

bool gzip_detect(const struct buffer *content);
/* Replaces `content` with what it holds. Fails with EFBIG as soon as that passes `limit` bytes. */
int gzip_expand(struct buffer *content, size_t limit, struct error *error);
