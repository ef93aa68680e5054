/* Delivery to a receiver, through libcurl. */
#pragma once

#include "push/destination.h"

/* Loads libcurl and checks that it understands `url`. Call it before http_open(). */
int http_prepare(const char *url, struct error *error);

void *http_open(const struct destination *destination, const struct destination_config *config);
enum attempt_result http_deliver(void *handle, struct attempt *attempt);
void http_close(void *handle);
