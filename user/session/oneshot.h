/* One stack from each thread of a session's target. */
#pragma once

#include "profile/snapshot.h"
#include "session/session.h"

#define ONESHOT_HZ 997
#define MAX_CALLS_WITH_ARGUMENTS 64

struct oneshot_options {
    enum profile_mode mode; /* cpu: only running threads; offcpu: only waiting ones */
    int64_t older_than_ns;  /* only threads whose request is this old */
    bool arguments;
};

/* The session is in CPU mode. The snapshot refers to its profile. */
void session_oneshot(struct session *session, const struct oneshot_options *options,
                     struct snapshot *snapshot);
