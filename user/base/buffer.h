/* A growable run of bytes. A zeroed one is empty; once written to, a NUL follows its bytes. */
#pragma once

#include <stddef.h>

struct buffer {
    char *data;
    size_t size, capacity;
};

void buffer_append(struct buffer *buffer, const void *bytes, size_t size);
void buffer_append_text(struct buffer *buffer, const char *text);
void buffer_printf(struct buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Never NULL. */
const char *buffer_text(const struct buffer *buffer);
void buffer_clear(struct buffer *buffer);
void buffer_free(struct buffer *buffer);
/* Appends the rest of `fd`. Returns a negative errno: -EFBIG past `limit` bytes. */
int buffer_read_fd(struct buffer *buffer, int fd, size_t limit);
int buffer_read_file(struct buffer *buffer, const char *path, size_t limit);
