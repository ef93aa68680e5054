#include "sink/profile.h"

static bool take(void *sink, const struct sample *sample, const struct request *request)
{
    (void)request;
    return profile_add_sample(((struct profile_sink *)sink)->profile, sample);
}

void profile_sink_connect(struct profile_sink *sink, struct session *session)
{
    *sink = (struct profile_sink){.session = session, .profile = session_new_profile(session)};
    session_connect(session, (struct sink){.take = take, .context = sink});
}

struct profile *profile_sink_cut(struct profile_sink *sink)
{
    struct profile *finished = sink->profile;
    session_end_interval(sink->session, &finished->info);
    sink->profile = session_new_profile(sink->session);
    return finished;
}
