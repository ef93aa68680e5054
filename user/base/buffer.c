#include "base/buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"

static char *make_room(struct buffer *buffer, size_t size)
{
    buffer->data = array_grow(buffer->data, &buffer->capacity, buffer->size + size + 1, 1);
    return buffer->data + buffer->size;
}

static void advance(struct buffer *buffer, size_t size)
{
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
    char *end = make_room(buffer, size);
    if (size)
        memcpy(end, bytes, size);
    advance(buffer, size);
}

void buffer_append_text(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (length < 0)
        return;
    va_start(arguments, format);
    vsnprintf(make_room(buffer, length), (size_t)length + 1, format, arguments);
    va_end(arguments);
    advance(buffer, length);
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

void buffer_clear(struct buffer *buffer)
{
    buffer->size = 0;
    if (buffer->data)
        buffer->data[0] = '\0';
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

int buffer_read_fd(struct buffer *buffer, int fd, size_t limit)
{
    const size_t chunk = 16384;
    for (size_t total = 0; total <= limit;) {
        ssize_t got = read(fd, make_room(buffer, chunk), chunk);
        advance(buffer, MAX(got, 0));
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            return got ? -errno : 0;
        total += got;
    }
    return -EFBIG;
}

int buffer_read_file(struct buffer *buffer, const char *path, size_t limit)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    int result = buffer_read_fd(buffer, fd, limit);
    close(fd);
    return result;
}
