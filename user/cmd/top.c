#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "cmd/command.h"
#include "cmd/options.h"
#include "cmd/sampling.h"
#include "cmd/stream.h"
#include "sink/profile.h"
#include "sink/usage.h"
#include "tui/browser.h"
#include "tui/history.h"
#include "tui/terminal.h"

#define DEFAULT_WINDOW_NS (30 * NS_PER_S)
#define SHORTEST_INTERVAL_NS (100 * NS_PER_MS)
#define FIRST_TABLE_NS (300 * NS_PER_MS)
#define DEFAULT_ROWS 20
#define MAX_ROWS 100000
/* For the heading alone, reading every process's memory takes at most one part in so many. */
#define MEMORY_TIME_PARTS 500

enum {
    OPTION_VIEW = 0x200,
    OPTION_SORT,
    OPTION_FILTER,
    OPTION_INTERVAL,
    OPTION_WINDOW,
    OPTION_PLAIN,
    OPTION_ROWS,
    OPTION_MEMORY,
};

struct top {
    struct sampling sampling;
    struct table_query query;
    int64_t interval_ns;
    long rows;
    bool plain;
    usage_list memory; /* of a plain table */
    int64_t memory_due_ns;

    struct session *session;
    struct profile_sink sink;
    struct stream stream;
    struct history history;
    struct top_status status;
    int64_t updated_ns;
};

static const struct argp_option options[] = {
    {"view", OPTION_VIEW, "VIEW", .doc = "functions (the default), lines, endpoints or workers"},
    {"sort", OPTION_SORT, "COLUMN", .doc = "self (the default), total, waiting or name"},
    {"filter", OPTION_FILTER, "TEXT", .doc = "Show only the rows that hold TEXT"},
    {"interval", OPTION_INTERVAL, "TIME", .doc = "Time between updates (1s)"},
    {"window", OPTION_WINDOW, "TIME",
     .doc = "How far back a table looks (30s; one interval for plain tables)"},
    {"plain", OPTION_PLAIN, .doc = "Print one table after another, as without a terminal"},
    {"memory", OPTION_MEMORY, .doc = "--view workers, with their memory even without a terminal"},
    {"rows", OPTION_ROWS, "N", .doc = "Rows of a plain table (20)"},
    {0},
};

static size_t parse_choice(struct argp_state *state, const char *option, const char *text,
                           const char *const *names, size_t count)
{
    struct choices known = {0};
    for (size_t i = 0; i < count; i++) {
        if (strcmp(text, names[i]) == 0)
            return i;
        add_choice(&known, names[i]);
    }
    argp_error(state, "%s takes one of %s", option, known.text);
    return 0;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct top *top = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &top->sampling;
        return 0;
    case OPTION_VIEW:
        top->query.view = parse_choice(state, "--view", argument, table_view_names, VIEW_COUNT);
        return 0;
    case OPTION_SORT:
        top->query.sort = parse_choice(state, "--sort", argument, table_sort_names, SORT_COUNT);
        return 0;
    case OPTION_FILTER:
        if (strlen(argument) >= MAX_FILTER)
            argp_error(state, "--filter takes at most %d bytes", MAX_FILTER - 1);
        top->query.filter = argument;
        return 0;
    case OPTION_INTERVAL:
        top->interval_ns = parse_duration(state, "--interval", argument, SHORTEST_INTERVAL_NS);
        return 0;
    case OPTION_WINDOW:
        top->history.window_ns = parse_duration(state, "--window", argument, SHORTEST_INTERVAL_NS);
        return 0;
    case OPTION_PLAIN:
        top->plain = true;
        return 0;
    case OPTION_MEMORY:
        top->query.view = VIEW_WORKERS;
        top->query.memory = &top->memory;
        return 0;
    case OPTION_ROWS:
        top->rows = parse_number(state, "--rows", argument, 1, MAX_ROWS);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp top_argp = {
    .options = options,
    .parser = parse_option,
    .args_doc = "TARGET",
    .doc = "Shows a live table of where PHP spends its time.",
    .children = (const struct argp_child[]){{.argp = &sampling_argp}, {0}}};

static struct top_status status_of(const struct top *top)
{
    struct tally tally = session_summary(top->session).tally;
    struct top_status status = {tally.counts[TALLY_KEPT] + tally.counts[TALLY_WAITS],
                                tally_lost(&tally), tally.counts[TALLY_PROCESSES], "",
                                top->status.largest};
    uint64_t most = 0;
    for (enum tally_counter counter = 0; counter < TALLY_COUNTERS; counter++) {
        const struct tally_counter_info *info = tally_counter_info(counter);
        if (info->group && strcmp(info->group, "lost") == 0 && tally.counts[counter] > most) {
            most = tally.counts[counter];
            status.loss = info->explanation;
        }
    }
    return status;
}

/* Returns whether there was anything new. */
static bool update(struct top *top)
{
    struct profile *latest = profile_sink_cut(&top->sink);
    bool has_time = profile_total(latest) > 0;
    history_add(&top->history, latest, latest->info.duration_ns);
    profile_free(latest);
    top->updated_ns = clock_now_ns();
    top->status = status_of(top);
    return has_time;
}

/* `rows` is NULL if only the heading shows it. */
static void read_memory(struct top *top, usage_list *rows)
{
    if (!rows && clock_now_ns() < top->memory_due_ns)
        return;
    usage_list *list = rows ?: &top->memory;
    int64_t used_ns = clock_thread_cpu_ns();
    usage_read_all(session_tracker(top->session), list);
    top->memory_due_ns = clock_now_ns() + MEMORY_TIME_PARTS * (clock_thread_cpu_ns() - used_ns);
    top->status.largest = (struct usage){0};
    ARRAY_FOR_EACH (usage, *list)
        if (usage->size > top->status.largest.size)
            top->status.largest = *usage;
}

static void print_table(struct top *top)
{
    read_memory(top, table_shows_memory(&top->query) ? &top->memory : NULL);
    cells_print_table(top->stream.record, top->history.sum, &top->query, &top->status, top->rows);
    stream_end_record(&top->stream);
}

static void print_tables(struct top *top)
{
    bool printed = false;
    while (stream_run(&top->stream, &top->sampling, top->session,
                      top->updated_ns + top->interval_ns) != SESSION_ENDED) {
        if (clock_now_ns() < top->updated_ns + top->interval_ns)
            continue;
        update(top);
        print_table(top);
        printed = true;
    }
    if (update(top) || !printed)
        print_table(top);
}

static void browse(struct top *top)
{
    struct browser browser;
    browser_init(&browser, &top->query);
    enum session_event event = SESSION_CONTINUES;
    enum browser_request request = BROWSER_GOES_ON;
    bool has_memory = false;
    for (int64_t due_ns = 0; event != SESSION_ENDED && request != BROWSER_QUIT;) {
        if (request == BROWSER_RESET) {
            profile_free(profile_sink_cut(&top->sink));
            history_clear(&top->history);
        }
        bool is_fresh = !top->history.sum;
        bool wants_memory = browser_wants_memory(&browser);
        if (is_fresh || clock_now_ns() >= due_ns || (wants_memory && !has_memory)) {
            update(top);
            has_memory = wants_memory;
            read_memory(top, wants_memory ? &browser.memory : NULL);
            browser_update(&browser, top->history.sum, &top->status);
            due_ns = top->updated_ns + MIN(top->interval_ns, is_fresh ? FIRST_TABLE_NS : INT64_MAX);
        }
        event = session_run(top->session, due_ns, STDIN_FILENO);
        if (event == SESSION_RESIZED)
            terminal_follow_size();
        bool has_input = event == SESSION_INPUT || event == SESSION_RESIZED;
        request = has_input ? browser_read_keys(&browser) : BROWSER_GOES_ON;
    }
    browser_free(&browser);
    terminal_close();
    if (request == BROWSER_QUIT) {
        session_stop(top->session);
        return;
    }
    /* The user did not choose this moment, so the numbers should not vanish with the screen. */
    update(top);
    print_table(top);
}

static void show(struct top *top)
{
    bool interactive = !top->plain && terminal_open();
    if (!top->history.window_ns)
        top->history.window_ns = interactive ? DEFAULT_WINDOW_NS : top->interval_ns;
    profile_sink_connect(&top->sink, top->session);
    top->updated_ns = clock_now_ns();
    if (interactive)
        browse(top);
    else
        print_tables(top);
    profile_free(top->sink.profile);
    history_clear(&top->history);
    ARRAY_FREE(top->memory);
}

static int run(int argc, char **argv)
{
    struct top top = {
        .interval_ns = NS_PER_S, .rows = DEFAULT_ROWS, .sampling.has_memory_mode = true};
    top.sampling.options.lines = true;
    top.sampling.options.endpoints.memory_ns = LIVE_ENDPOINT_MEMORY_NS;
    top.sampling.options.labels =
        LABEL_BIT(LABEL_PID) | LABEL_BIT(LABEL_POOL) | LABEL_BIT(LABEL_ENDPOINT);
    sampling_parse(&top_argp, argc, argv, &top, &top.sampling);
    /* A program that reads plain tables may count their columns. */
    if (top.sampling.options.memory || isatty(STDOUT_FILENO))
        top.query.memory = &top.memory;
    if (!stream_open(&top.stream, "-"))
        return EXIT_FAILURE;
    top.session = sampling_start(&top.sampling);
    if (top.session)
        show(&top);
    return stream_finish(&top.stream, &top.sampling, top.session);
}

const struct command command_top = {"top", "show a live table of the busiest functions", run};
