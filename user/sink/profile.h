/* Adds a session's samples up in a profile. */
#pragma once

#include "session/session.h"

struct profile_sink {
    struct session *session;
    struct profile *profile; /* of the interval that goes on; the owner of the sink frees it */
};

void profile_sink_connect(struct profile_sink *sink, struct session *session);
/* Before any sample: the first profile is split by slices of time. */
void profile_sink_slice(struct profile_sink *sink);
/* Hands the profile to the caller, with all that is known now, and goes on with an empty one. */
struct profile *profile_sink_cut(struct profile_sink *sink);
