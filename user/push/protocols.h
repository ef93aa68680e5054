/* What each receiver expects in a request, and means by its reply. */
#pragma once

#include "push/destination.h"

struct http_protocol {
    const char *path;
    const char *headers[3]; /* ends with NULL */
    void (*write_body)(struct buffer *body, const struct upload *upload);
    bool (*is_transient)(long status);
    /* Reads the body of a 2xx and appends any complaint in it. May be NULL. */
    enum attempt_result (*read_success)(const struct buffer *reply, struct buffer *complaint);
};

extern const struct http_protocol protocol_pyroscope, protocol_parca, protocol_otlp;
