/* A function that can fail returns a negative errno and says why, and what to do, in an error. */
#pragma once

#include <errno.h>

struct error {
    char text[1024];
};

/* `error` may be NULL. */
void error_set(struct error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Puts "context: " before the text. */
void error_prefix(struct error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* return FAIL(error, ENOENT, "no process %d; check the PID with ps", pid); */
#define FAIL(error, code, ...)                                                                     \
    __extension__({                                                                                \
        int code_ = (code);                                                                        \
        error_set(error, __VA_ARGS__);                                                             \
        code_ > 0 ? -code_ : -EIO;                                                                 \
    })
