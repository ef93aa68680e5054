/* The arguments of a call, read from a thread that is not running. */
#pragma once

#include <sys/types.h>

#include "base/array.h"
#include "php/layout.h"

#define MAX_ARGUMENTS 8
#define MAX_ARGUMENT_BYTES 1024

typedef ARRAY(char *) argument_list;

/* Appends each as clean text, much as PHP writes it: "SELECT 1" in quotes, 42, array(3), ... */
void php_read_arguments(pid_t pid, const struct php_layout *layout, uint64_t frame,
                        argument_list *arguments);
