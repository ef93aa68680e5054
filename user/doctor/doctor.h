/* Whether sampling can work on this host, and on its PHP. */
#pragma once

#include "doctor/checks.h"
#include "session/session.h"

/* The kernel, our privileges and the limits on them, as they describe themselves. */
void doctor_check_settings(struct checks *checks);
/* Loads and attaches the real programs, for no target. Returns whether CPU sampling works. */
bool doctor_try_kernel(struct checks *checks);
/* Each PHP binary in and below the target's PIDs, or with none on the whole host. */
void doctor_check_php(struct checks *checks, const struct target *target, bool can_sample);
