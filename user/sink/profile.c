#include "sink/profile.h"

#include "profile/slices.h"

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

void profile_sink_slice(struct profile_sink *sink)
{
    struct profile *profile = sink->profile;
    slices_begin(profile);
    profile->epoch_of_clock_ns = -clock_from_epoch_ns(0);
    profile->info.start_epoch_ns = clock_epoch_ns();
}

struct profile *profile_sink_cut(struct profile_sink *sink)
{
    struct profile *finished = sink->profile;
    session_end_interval(sink->session, &finished->info);
    const struct profile_info *info = &finished->info;
    slices_cover(finished, info->start_epoch_ns, info->start_epoch_ns + info->duration_ns, 0);
    sink->profile = session_new_profile(sink->session);
    return finished;
}
