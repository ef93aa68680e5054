/* Delivery to a receiver, through libcurl. */
#pragma once

#include "push/sink.h"

/* Loads libcurl and checks that it understands `url`. Call it before http_open(). */
int http_prepare(const char *url, struct error *error);

void *http_open(const struct sink *sink, const struct sink_config *config);
enum verdict http_deliver(void *state, struct delivery *delivery);
void http_close(void *state);
