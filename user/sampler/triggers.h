/* What makes a BPF program run. Each trigger is a descriptor, and lasts until that is closed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/error.h"

typedef ARRAY(int) trigger_list;

/* CPU-clock timers on each CPU that is online. They wait for triggers_enable(). */
int triggers_add_timers(trigger_list *triggers, int program, int hz, struct error *error);
void triggers_enable(const trigger_list *triggers);
/* Whether a seccomp filter stands in the way of bpf() or perf_event_open(). */
bool triggers_is_filtered(long call);
/* Whether the kernel itself may drop ticks at this rate. */
bool triggers_may_skip_ticks(int hz);
int triggers_add_tracepoint(trigger_list *triggers, int program, const char *name,
                            struct error *error);
void triggers_close(trigger_list *triggers);
