/* The options that every sampling command shares. */
#pragma once

#include <argp.h>

#include "base/outfile.h"
#include "session/session.h"

struct sampling {
    struct session_options options;
    bool has_memory_mode; /* the command takes --mode memory */ /* a command may set its own
                                                                   defaults before parsing */
    struct rules rules;
    const char *stats_path;
    struct outfile stats;
    int64_t hint_ns;
};

/* A child parser whose input is a struct sampling: TARGET, -F, -d, --mode, --stats and so on. */
extern const struct argp sampling_argp;
/* The same with only these long options, which go into `table`: count + 1 zeroed ones. */
struct argp sampling_argp_with(const char *const *names, size_t count, struct argp_option *table);

/* Use instead of argp_parse(): it takes "-- COMMAND..." off the end first. */
void sampling_parse(const struct argp *argp, int argc, char **argv, void *input,
                    struct sampling *sampling);
/* Opens --stats and the session. Logs its own error and returns NULL. */
struct session *sampling_start(struct sampling *sampling);
/* session_run(), which after a few seconds also says why there is no sample. */
enum session_event sampling_run(struct sampling *sampling, struct session *session,
                                int64_t deadline_ns);
/* Prints the tally, writes --stats and frees the session. Returns the exit status. */
int sampling_finish(struct sampling *sampling, struct session *session);
/* Frees the session, which may be NULL, with no tally. */
void sampling_discard(struct sampling *sampling, struct session *session);

#define VARIABLE_HELP                                                                              \
    "Read 'handle():$id', '$global' or 'App::$tenant', then ->name or ['key']; repeatable"
void sampling_add_variable(struct sampling *sampling, const char *flag, const char *text,
                           struct argp_state *state);
