/* One stack from each thread of a session's target. */
#pragma once

#include "profile/snapshot.h"
#include "session/session.h"

#define ONESHOT_HZ 997

struct oneshot_options {
    enum profile_mode mode; /* cpu: only running threads; offcpu: only waiting ones */
    int64_t older_than_ns;  /* only threads whose request is this old */
    const char *endpoint;   /* only threads whose endpoint matches */
    int max_depth;
    bool arguments;
    bool fibers; /* all of them; otherwise only those with a variable that is asked for */
};

/* Takes over the options that choose among threads, and sets those that its session needs. */
void oneshot_take_options(struct oneshot_options *options, struct session_options *session);
/* The snapshot lasts as long as the session. */
void oneshot_run(struct session *session, const struct oneshot_options *options,
                 struct snapshot *snapshot);
