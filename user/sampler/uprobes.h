/*
 * Probes at the entries of functions. Never at a return: that replaces an address on a stack which
 * PHP leaves by longjmp() or by switching fibers, and kills it. A probe lasts while its descriptor
 * is open, so none outlives phpperf.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* BPF_TRACE_UPROBE_MULTI, of Linux 6.6. Unlike perf events, many such links can close at once. */
#define PROBE_LINK_TYPE 48

bool uprobes_have_links(void);
bool uprobes_may_sleep(void);
/* For a link, the program must have been loaded as one of PROBE_LINK_TYPE. */
int uprobe_open(int program, bool as_link, int file, uint64_t offset, struct error *error);
/* Closing one takes a tenth of a second, so each gets a thread. */
void uprobe_close_soon(int probe);
/* Waits until all are closed. */
void uprobes_wait(void);
