/* /metrics and /healthz, through libmicrohttpd on the caller's own thread. It never blocks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

#include "base/buffer.h"
#include "base/error.h"

struct listener;

/* "127.0.0.1:9464", "[::1]:9464", "localhost:9464", or ":9464" for every IPv4 address. */
bool listener_parse_address(const char *text, struct sockaddr_storage *address);

int listener_open(const char *address, void (*write_metrics)(void *context, struct buffer *out),
                  void *context, struct listener **opened, struct error *error);
void listener_close(struct listener *listener);

/*
 * Call listener_serve() when the descriptor is readable, and at the deadline (clock_now_ns).
 * With a NULL listener there is neither.
 */
int listener_fd(const struct listener *listener);
int64_t listener_deadline_ns(const struct listener *listener);
void listener_serve(struct listener *listener);
