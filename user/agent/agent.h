/* Samples without end, and hands each interval's profile to the destinations. */
#pragma once

#include "agent/budget.h"
#include "agent/listener.h"
#include "agent/memory.h"
#include "agent/narrowing.h"
#include "agent/recorder.h"
#include "agent/series.h"
#include "push/sender.h"
#include "sink/profile.h"

struct agent {
    const struct config_source *source;
    struct agent_config *config;
    struct agent_config *first_config; /* the session and the listener keep to this one */
    struct profile_sink sink;
    struct narrowing narrowing;
    struct recorder *recorder; /* NULL unless it is on, and the agent runs */
    struct listener *listener;
    struct sender *senders[DESTINATION_KINDS]; /* NULL until the destination is first turned on */
    struct recent services;
    struct host_memory memory;
    struct budget budget;
    bool said_lowest_rate;
    int64_t next_cut_ns;
    int64_t reviewed_ns, reviewed_cpu_ns; /* when the budget was last looked at */
    uint64_t intervals, reloads, failed_reloads;
};

/*
 * Takes ownership of `config`, makes its destinations ready and puts its settings in `options`.
 * Both `source` and `options` must outlive the agent.
 */
int agent_open(const struct config_source *source, struct agent_config *config,
               struct session_options *options, struct agent **opened, struct error *error);
/* Runs until the session ends, then delivers what it can and says what became of the rest. */
void agent_run(struct agent *agent, struct session *session);
void agent_free(struct agent *agent);
