#include <inttypes.h>

#include "analysis/request_costs.h"
#include "base/log.h"
#include "base/text.h"
#include "cmd/command.h"
#include "cmd/request_options.h"
#include "cmd/stream.h"
#include "cmd/summary.h"
#include "output/findings.h"
#include "output/requests_json.h"
#include "output/requests_text.h"
#include "reqfile/reader.h"
#include "request/facts.h"
#include "request/latest.h"
#include "rule/rule_files.h"

#define FLUSH_INTERVAL_NS (250 * NS_PER_MS)
/* With no more requests than this, each is printed whole. */
#define FEW_REQUESTS 3

struct listing {
    struct requests_arguments arguments;
    struct reqfile_reader reader; /* for a target, only its header is used */
    struct stream stream;         /* a target's JSON */
    struct latest *latest;
    struct activities activities;
    struct traffic traffic;
    struct request_costs costs;
    condition_list conditions;
    finding_list findings;
    struct buffer accounts; /* of the first few */
    uint64_t seen, chosen;
};

/* Whether the requests were chosen, here or before they were stored. */
static struct reqfile_header header_of(const struct listing *listing, bool was_selection)
{
    return (struct reqfile_header){
        .period_ns = listing->reader.header.period_ns ?: NS_PER_S / DEFAULT_HZ,
        .is_selection = was_selection || request_choice_is_biased(&listing->arguments.choice)};
}

static void keep(struct listing *listing, const struct request_record *request)
{
    struct reqfile_header header = header_of(listing, listing->reader.header.is_selection);
    request_files_append(&listing->arguments.files, &header, request);
}

static void list(void *context, const struct request_record *request)
{
    struct listing *listing = context;
    struct requests_arguments *arguments = &listing->arguments;
    listing->seen++;
    if (!request_choice_keeps(&arguments->choice, request))
        return;
    listing->chosen++;
    if (arguments->paths || !request->is_unfinished)
        keep(listing, request);
    request_files_collect(&arguments->files, request);
    activities_measure(&listing->activities, request);
    traffic_add(&listing->traffic, &listing->activities, request);
    request_costs_add(&listing->costs, request);
    if (listing->stream.record) {
        requests_json_write(listing->stream.record, &listing->activities, request);
        stream_end_record(&listing->stream);
    } else if (arguments->json) {
        requests_json_write(stdout, &listing->activities, request);
        listing->reader.should_stop = ferror(stdout);
    } else if (listing->chosen <= FEW_REQUESTS) {
        request_text_append(&listing->accounts, &listing->activities, request);
    }
}

static void take_record(void *context, const struct request_record *request)
{
    struct listing *listing = context;
    /* Endpoints that the filter drops must not take the places of those that it keeps. */
    struct request_record named;
    if (listing->arguments.choice.endpoint) {
        named = request_uncapped(request);
        request = &named;
    }
    /* The run may not live to see its end. */
    if (request->is_unfinished && !listing->arguments.paths &&
        request_choice_keeps(&listing->arguments.choice, request))
        keep(listing, request);
    latest_take(listing->latest, request);
}

static void take_conditions(void *context, const struct conditions *conditions)
{
    struct listing *listing = context;
    const struct request_choice *choice = &listing->arguments.choice;
    if (conditions_touch(conditions, choice->since_epoch_ns, choice->until_epoch_ns))
        conditions_add(&listing->conditions, conditions);
}

static bool print_tables(struct listing *listing)
{
    if (!listing->arguments.json && listing->chosen) {
        requests_text_write(stdout, &listing->traffic,
                            header_of(listing, listing->reader.has_selection).is_selection);
        fputs(listing->chosen <= FEW_REQUESTS ? listing->accounts.data : "", stdout);
    }
    if (!listing->chosen && listing->seen)
        log_warning("none of %" PRIu64 " request%s passes the filters%s", listing->seen,
                    text_plural(listing->seen),
                    listing->reader.has_selection ? "; not every request was kept" : "");
    else if (!listing->chosen)
        log_warning("there is no request to show");
    struct error error;
    if (outfile_flush_stdout(&error) == 0)
        return true;
    log_error("%s", error.text);
    return false;
}

static bool finish_files(struct listing *listing, const char *title)
{
    struct reqfile_header header = header_of(listing, listing->reader.has_selection);
    listing->findings =
        findings_of_requests(request_costs_total(&listing->costs), &listing->traffic,
                             &listing->conditions, header.period_ns);
    return request_files_finish(&listing->arguments.files, &header, title, &listing->conditions,
                                &listing->findings);
}

static int read_paths(struct listing *listing)
{
    const struct requests_arguments *arguments = &listing->arguments;
    struct error error;
    int result = 0;
    listing->latest = latest_new((struct request_sink){list, listing});
    listing->reader.sink = (struct request_sink){take_record, listing};
    listing->reader.take_conditions = take_conditions;
    if (arguments->json)
        requests_json_write_header(stdout);
    for (size_t i = 0; i < arguments->path_count && result == 0; i++)
        result = reqfile_read_path(&listing->reader, arguments->paths[i], &error);
    latest_finish(listing->latest);
    if (result < 0) {
        log_error("%s", error.text);
        return EXIT_FAILURE;
    }
    /* As for a profile: a filter that finds nothing is a failure, and replaces no file. */
    bool is_done =
        print_tables(listing) && listing->chosen && finish_files(listing, *arguments->paths);
    return is_done ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* Samples reach us within their requests. */
static bool pass_sample(void *context, const struct sample *sample, const struct request *request)
{
    (void)context, (void)sample, (void)request;
    return true;
}

static void show_progress(const struct listing *listing)
{
    char line[96];
    snprintf(line, sizeof(line),
             "watching: %" PRIu64 " request%s, %" PRIu64 " failed (Ctrl-C stops)", listing->chosen,
             text_plural(listing->chosen), listing->traffic.failures);
    log_progress(line);
}

static void follow(struct listing *listing, struct session *session)
{
    struct requests_arguments *arguments = &listing->arguments;
    struct sampling *sampling = &arguments->sampling;
    listing->latest = latest_new((struct request_sink){list, listing});
    session_connect(session, (struct sink){.take = pass_sample});
    session_watch_requests(session, (struct request_sink){take_record, listing});
    int64_t due_ns = clock_now_ns() + FLUSH_INTERVAL_NS;
    while ((arguments->json ? stream_run(&listing->stream, sampling, session, due_ns)
                            : sampling_run(sampling, session, due_ns)) != SESSION_ENDED) {
        session_renew_symbols(session);
        if (clock_now_ns() < due_ns)
            continue;
        due_ns = clock_now_ns() + FLUSH_INTERVAL_NS;
        if (!request_files_flush(&arguments->files))
            session_stop(session);
        if (!arguments->json)
            show_progress(listing);
    }
    log_progress("");
    latest_finish(listing->latest);
    request_files_flush(&arguments->files);
}

static int watch(struct listing *listing)
{
    struct sampling *sampling = &listing->arguments.sampling;
    bool json = listing->arguments.json;
    struct error error;
    if (!sampling->options.calls.rules && rule_files_add(&sampling->rules, NULL, &error) < 0) {
        log_error("%s", error.text);
        return EXIT_FAILURE;
    }
    sampling->options.calls.rules = &sampling->rules;
    if (json && !stream_open(&listing->stream, "-"))
        return EXIT_FAILURE;
    struct session *session = sampling_start(sampling);
    if (!session)
        return json ? stream_finish(&listing->stream, sampling, NULL) : EXIT_FAILURE;
    if (json) {
        requests_json_write_header(listing->stream.record);
        stream_end_record(&listing->stream);
    }
    listing->reader.header.period_ns = NS_PER_S / sampling->options.hz;
    follow(listing, session);
    session_conditions(session, &listing->conditions);

    struct profile *run = session_new_profile(session);
    struct summary summary = session_summary(session);
    /* The files come first, as the reader of standard output may have left. */
    bool is_done = (!listing->seen && summary_exit_status(&summary) != EXIT_SUCCESS) ||
                   finish_files(listing, symbol_string(run->symbols, run->info.title));
    profile_free(run);
    is_done &= print_tables(listing);
    int status = json ? stream_finish(&listing->stream, sampling, session)
                      : sampling_finish(sampling, session);
    return is_done ? status : EXIT_FAILURE;
}

static int run(int argc, char **argv)
{
    static struct listing listing;
    struct requests_arguments *arguments = &listing.arguments;
    requests_parse(argc, argv, arguments);
    listing.traffic.rows = arguments->rows;
    int status = EXIT_FAILURE;
    if (request_files_open(&arguments->files))
        status = arguments->paths ? read_paths(&listing) : watch(&listing);
    /* After a reader has left, they would be of the first few requests. */
    if (!ferror(stdout))
        findings_print(stderr, &listing.findings);
    findings_free(&listing.findings);
    request_costs_free(&listing.costs);
    ARRAY_FREE(listing.conditions);
    request_files_free(&arguments->files);
    activities_free(&listing.activities);
    traffic_free(&listing.traffic);
    buffer_free(&listing.accounts);
    return status;
}

const struct command command_requests = {
    "requests", "list requests: the slow, the failed, and their repeated queries", run};
