/* A file inside an archive of PHP's own phar format. */
#pragma once

#include "base/buffer.h"

/*
 * Returns 0, -ENOENT if the archive lacks the file, -EFBIG past `limit` bytes, -EBADMSG if it is no
 * phar or is damaged, or -ENOTSUP for bzip2.
 */
int phar_read(int fd, const char *name, size_t limit, struct buffer *content);
