/* Samples without end, and hands each interval's profile to the destinations. */
#pragma once

#include "agent/config.h"
#include "session/session.h"

struct agent;

/*
 * Takes ownership of `config`, makes its destinations ready and puts its settings in `options`.
 * Both `source` and `options` must outlive the agent.
 */
int agent_open(const struct config_source *source, struct agent_config *config,
               struct session_options *options, struct agent **opened, struct error *error);
/* Runs until the session ends, then delivers what it can and says what became of the rest. */
void agent_run(struct agent *agent, struct session *session);
void agent_free(struct agent *agent);
