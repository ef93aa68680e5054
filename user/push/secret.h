/* Passwords and tokens. Each request reads them again, so a rotated one needs no reload. */
#pragma once

#include "push/destination.h"

#define MAX_SECRET_SIZE 16384

bool secret_is_set(const struct secret_source *source);
/* Appends the secret to the empty `secret`, without the blank space around it. */
int secret_read(const struct secret_source *source, struct buffer *secret, struct error *error);
/* Replaces each `secret` in `text`, for a receiver may quote the request in its reply. */
void secret_hide(struct buffer *text, const struct buffer *secret);
