#include <inttypes.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/time.h>

#include "base/log.h"
#include "base/text.h"
#include "cmd/command.h"
#include "cmd/heap_table.h"
#include "cmd/options.h"
#include "cmd/outputs.h"
#include "cmd/sampling.h"
#include "heap/watch.h"
#include "symbol/labels.h"

#define PROGRESS_INTERVAL_NS (100 * NS_PER_MS)
#define URGENT_PRIORITY (-15)

enum {
    OPTION_AT = 0x100,
    OPTION_PAUSE
};

struct heap_command {
    struct sampling sampling; /* only for its target */
    struct outputs outputs;
    const char *at;
    int64_t patience_ns;
    struct capture_options how;

    struct roots roots;
    struct watch watch;
    struct capture capture;
};

static volatile sig_atomic_t is_cancelled;

static const struct output_format table_format = {.name = "table", .write = heap_table_write};

static const struct argp_option option_table[] = {
    {"at", OPTION_AT, "90%|200M",
     .doc = "Wait until a process passes this share of its memory_limit, or this size"},
    {"duration", 'd', "TIME", .doc = "With --at, give up after this long (default: at Ctrl-C)"},
    {"pause", OPTION_PAUSE, .doc = "Stop PHP while its heap is copied, so that nothing is torn"},
    {0},
};

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct heap_command *command = state->input;
    const struct target *target = &command->sampling.options.target;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &command->sampling;
        state->child_inputs[1] = &command->outputs;
        break;
    case OPTION_AT:
        command->at = text;
        if (!threshold_parse(text, &command->watch.threshold))
            argp_error(state,
                       "--at takes a share of the limit below 100%%, such as 90%%, or a size of "
                       "up to 16G, such as 200M; not '%s'",
                       text);
        break;
    case 'd':
        command->patience_ns = parse_duration(state, "-d", text, NS_PER_MS);
        break;
    case OPTION_PAUSE:
        command->how.pauses = true;
        break;
    case ARGP_KEY_END:
        if (!command->at && (target->pids.count != 1 || target->match || command->patience_ns))
            argp_error(state, "give one PID, or wait for a process of any target with --at");
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static void parse(int argc, char **argv, struct heap_command *command)
{
    static const char *const borrowed[] = {"pid", "all", "cgroup", "match"};
    struct argp_option table[COUNT_OF(borrowed) + 1] = {0};
    const struct argp target = sampling_argp_with(borrowed, COUNT_OF(borrowed), table);
    const struct argp argp = {
        .options = option_table,
        .parser = parse_option,
        .args_doc = "PID\n--at 90% -p PID\n--at 200M -- COMMAND...",
        .doc = "Shows what holds a PHP process's memory: a table, or with -o a profile of paths "
               "of ownership, in bytes. No value or key is written.",
        .children = (const struct argp_child[]){{.argp = &target}, {.argp = &outputs_argp}, {0}},
    };
    sampling_parse(&argp, argc, argv, command, &command->sampling);
}

static void show_progress(const char *step, uint64_t done, uint64_t total)
{
    static int64_t next_ns;
    if (clock_now_ns() < next_ns && total)
        return;
    next_ns = clock_now_ns() + PROGRESS_INTERVAL_NS;
    char line[64];
    if (total)
        snprintf(line, sizeof(line), "%s: %" PRIu64 "%%", step, 100 * MIN(done, total) / total);
    log_progress(total ? line : step);
}

/* Of a ZTS process's heaps, the largest. */
static int capture_now(struct heap_command *command, struct error *error)
{
    place_list places = {0};
    pid_t pid = command->roots.target->pids.items[0];
    int status = heap_places_find(command->watch.finder, pid, &places, error);
    const struct heap_place *chosen = places.items;
    uint64_t most = 0;
    size_t in_use = 0;
    ARRAY_FOR_EACH (place, places) {
        struct php_usage usage;
        if (!heap_is_in_use(place) || !php_heap_usage(pid, &place->heap, &usage))
            continue;
        in_use++;
        chosen = usage.size > most ? place : chosen;
        most = MAX(most, usage.size);
    }
    if (in_use > 1)
        log_note("%zu threads run PHP, each with a heap of its own; that of thread %d is the "
                 "largest",
                 in_use, chosen->tid);
    status = status ?: capture_take(&command->capture, chosen, command->how, error);
    ARRAY_FREE(places);
    return status;
}

static bool has_ended(int pidfd)
{
    return poll(&(struct pollfd){.fd = pidfd, .events = POLLIN}, 1, 0) > 0;
}

static bool list_target(void *context, pid_list *pids)
{
    struct roots *roots = context;
    const struct target *target = roots->target;
    for (size_t i = roots->living.count; i--;)
        if (has_ended(roots->living.items[i]))
            roots_end_one(roots, roots->living.items[i]);
    roots_list(roots, pids);
    size_t kept = 0;
    ARRAY_FOR_EACH (pid, *pids)
        if (!target->match || command_line_matches(&roots->match, *pid, ""))
            pids->items[kept++] = *pid;
    pids->count = kept;
    return target->all || target->cgroup || roots->living.count;
}

static void cancel(int signal)
{
    (void)signal;
    is_cancelled = true;
}

static void handle_signals(void (*handler)(int))
{
    static const int signals[] = {SIGINT, SIGTERM, SIGALRM};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaction(signals[i], &(struct sigaction){.sa_handler = handler}, NULL);
}

static int explain_miss(const struct heap_command *command, struct error *error)
{
    const struct watch *watch = &command->watch;
    struct error why = *error;
    if (watch->nearness >= 1)
        return FAIL(error, ENODATA, "%s, and each request that passed %s ended too soon; %s",
                    why.text, command->at,
                    command->how.pauses ? "try a lower --at" : "add --pause");
    if (!watch->nearness)
        return FAIL(error, ENODATA, "%s, and no heap was seen that could pass %s", why.text,
                    command->at);
    return FAIL(error, ENODATA,
                "%s, and no heap was caught past %s: the fullest had %s in use. One large block "
                "can take a request from there to its limit, so try a lower --at",
                why.text, command->at, text_of_bytes(watch->nearest.size).text);
}

static int capture_at_threshold(struct heap_command *command, struct error *error)
{
    struct roots *roots = &command->roots;
    struct watch *watch = &command->watch;
    watch->list = list_target;
    watch->context = roots;
    watch->needs_php_now = command->roots.target->pids.count && !command->roots.target->match;
    watch->is_cancelled = &is_cancelled;
    command->how.is_urgent = true;
    handle_signals(cancel);
    struct timeval patience = {command->patience_ns / NS_PER_S,
                               command->patience_ns % NS_PER_S / 1000};
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = patience}, NULL);
    int status = 0;
    for (bool is_done = false; !is_done;) {
        struct heap_place place;
        status = watch_wait(watch, &command->capture.copy, &place, error);
        if (status < 0) {
            status = status == -ENOEXEC ? status : explain_miss(command, error);
            break;
        }
        status = capture_take(&command->capture, &place, command->how, error);
        is_done = status != -EAGAIN && status != -ESRCH;
        if (!is_done)
            log_warning("process %d passed %s, but its script ended before the copy did%s",
                        place.pid, command->at, command->how.pauses ? "" : "; add --pause");
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    handle_signals(SIG_DFL);
    return status;
}

/* In PHP's own container the copy counts against its limit, and the kernel must not choose PHP. */
static void be_killed_first(void)
{
    FILE *score = fopen("/proc/self/oom_score_adj", "we");
    if (score) {
        fputs("1000", score);
        fclose(score);
    }
}

static int take_heap(struct heap_command *command, struct error *error)
{
    struct roots *roots = &command->roots;
    char **words = roots->target->command;
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    int status = words ? roots_fork_command(roots, &mask, false, error)
                             ?: launch_release(&roots->launch, words[0], error)
                       : 0;
    be_killed_first();
    /* On a busy host, waiting for a CPU would lengthen the pause, or miss the moment. */
    int usual = getpriority(PRIO_PROCESS, 0);
    setpriority(PRIO_PROCESS, 0, MIN(usual, URGENT_PRIORITY));
    status = status ?: (command->at ? capture_at_threshold : capture_now)(command, error);
    setpriority(PRIO_PROCESS, 0, usual);
    return status;
}

static void warn_of_doubts(const struct heap_command *command, const struct holdings *holdings)
{
    const struct capture *capture = &command->capture;
    if (capture->paused_ns)
        log_note("PHP was paused for %s, to copy %s", duration_format(capture->paused_ns).text,
                 text_of_bytes(capture->copy.size).text);
    if (capture->torn_bytes)
        log_warning("PHP changed %s of the %s while that was copied; what lies there, or is "
                    "reached only from there, may be torn%s",
                    text_of_bytes(capture->torn_bytes).text, text_of_bytes(capture->copy.size).text,
                    command->how.pauses ? "" : "; --pause prevents that");
    else if (!capture->paused_ns)
        log_note("the heap held still while it was copied");
    if (capture->copy.has_lost_process)
        log_warning("the process ended meanwhile, so names may be [unknown], and static variables "
                    "[unexplained]");
    if (holdings->unexplained_bytes > capture->usage.size / 4)
        log_warning("no variable leads to %s; PHP may have been moving or freeing a large value, "
                    "so try again%s",
                    text_of_bytes(holdings->unexplained_bytes).text,
                    command->at ? " with a lower --at" : "");
    if (holdings->is_cut_short)
        log_warning("the heap is damaged or forged, and was not read to its end");
}

static int present(struct heap_command *command, struct error *error)
{
    struct capture *capture = &command->capture;
    const struct heap_place *place = &capture->copy.place;
    struct symbols *symbols = symbols_new();
    char pid[16], tid[16], title[64];
    snprintf(pid, sizeof(pid), "%d", place->pid);
    snprintf(tid, sizeof(tid), "%d", place->tid);
    snprintf(title, sizeof(title), "Heap of PID %s%s%s", pid,
             place->layout->build.zts ? ", thread " : "", place->layout->build.zts ? tid : "");
    uint32_t labels = symbol_add_label(symbols, 0, label_key(LABEL_PID), pid);
    labels = symbol_add_label(symbols, labels, label_key(LABEL_THREAD), tid);
    struct holdings holdings;
    int status = holdings_find(&capture->copy, symbols, labels, &holdings, error);
    log_progress("");
    if (status == 0) {
        struct heap_report report = {capture, &holdings};
        holdings.profile->info.title = symbol_intern_text(symbols, title);
        holdings.profile->info.start_epoch_ns = capture->epoch_ns;
        struct outputs *outputs = &command->outputs;
        outputs->options.context = &report;
        status = outputs_write(outputs, holdings.profile, error);
        if (outputs->count > 1 || outputs->items[0].format != &table_format)
            log_note("%s: %s, through %" PRIu64 " references", title, heap_explained(&report).text,
                     holdings.references);
        warn_of_doubts(command, &holdings);
        holdings_free(&holdings);
    }
    symbols_release(symbols);
    return status;
}

static int run(int argc, char **argv)
{
    static struct heap_command command = {
        .outputs = {.own_formats = &table_format, .own_format_count = 1},
        .capture.copy.progress = show_progress};
    parse(argc, argv, &command);
    const struct target *target = &command.sampling.options.target;
    bool is_plain = !command.outputs.count;
    if (is_plain)
        outputs_add(&command.outputs, "-");
    struct error error;
    int status = outputs_open(&command.outputs, is_plain ? "table" : "folded", &error);
    status = status ?: roots_open(&command.roots, target, &(struct config){0}, &error);
    status = status ?: php_finder_new(&target->finder, &command.watch.finder, &error);
    status = status ?: take_heap(&command, &error);
    status = status ?: present(&command, &error);
    if (status < 0)
        log_error("%s", error.text);
    outputs_discard(&command.outputs);
    heap_copy_free(&command.capture.copy);
    watch_free(&command.watch);
    php_finder_free(command.watch.finder);
    roots_close(&command.roots);
    sampling_discard(&command.sampling, NULL);
    return status < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command command_heap = {"heap", "show what holds a PHP process's memory", run};
