/* Reduces a call's text to its shape, which holds no value of the application's. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

/* A longer shape is cut, and ends in "...". */
#define MAX_SHAPE_BYTES 4096

enum shape {
    SHAPE_NAME,    /* of a hook, an event or a template; only its ids go */
    SHAPE_SQL,     /* "SELECT * FROM posts WHERE id IN (?)" */
    SHAPE_URL,     /* "[METHOD ]URL" gives "GET api.example.com/v1/users/{id}" */
    SHAPE_KEY,     /* "COMMAND[ KEY]" gives "GET session:{id}" */
    SHAPE_COMMAND, /* a shell's command line gives its program */
    SHAPE_PATH,    /* of a file, or the URL of any stream wrapper */
    SHAPES
};

/* How SQL is quoted. With DIALECT_UNKNOWN, what any dialect takes for a literal goes. */
enum dialect {
    DIALECT_UNKNOWN,
    DIALECT_MYSQL,
    DIALECT_POSTGRESQL,
    DIALECT_SQLITE,
    DIALECTS
};

struct raw_text {
    const char *bytes; /* any bytes, and no NUL need follow them */
    size_t size;
    bool is_cut; /* the text went on past the limit of what is read */
    enum dialect dialect;
};

/* Appends the shape, or nothing if no part of the text is safe to show. */
void shape_append(struct buffer *out, enum shape shape, const struct raw_text *text);
/* Whether it starts with http:// or https://. */
bool shape_is_http(const struct raw_text *text);
