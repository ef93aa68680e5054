#include "analysis/work.h"

#include <string.h>

#include "base/text.h"
#include "symbol/frames.h"

enum purpose {
    OTHER_CODE,
    BENEATH_CODE, /* C, the kernel or a marker: it goes on with what its caller does */
    EVAL_CODE,
    STAT,
    COMPILER,
    TOKENIZER,
    COLLECTOR,
    COLLECTOR_CALL,
    AUTOLOADER,
    FILE_TEST,
    SESSION_START,
    LOCKING,
    RESOLVER,
    CONNECTOR,
};

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* C's functions are among them, for profiles with --native. */
static const struct {
    enum purpose purpose;
    const char *const *names;
} known[] = {
    {STAT, NAMES("stat", "stat64", "__xstat", "__xstat64", "fstatat", "fstatat64", "__fstatat64")},
    {COMPILER, NAMES("[compile]")},
    {TOKENIZER, NAMES("token_get_all", "PhpToken::tokenize")},
    {COLLECTOR, NAMES("[gc]")},
    {COLLECTOR_CALL, NAMES("gc_collect_cycles")},
    {AUTOLOADER, NAMES("spl_autoload_call", "spl_autoload", "__autoload")},
    {FILE_TEST, NAMES("file_exists", "is_file", "is_readable", "stream_resolve_include_path")},
    {SESSION_START, NAMES("session_start")},
    {LOCKING, NAMES("flock", "usleep", "SessionHandler::read")},
    {RESOLVER, NAMES("gethostbyname", "gethostbynamel", "gethostbyaddr", "dns_get_record",
                     "dns_check_record", "checkdnsrr", "dns_get_mx", "getmxrr",
                     "socket_addrinfo_lookup", "getaddrinfo", "gethostbyname_r")},
    {CONNECTOR,
     NAMES("PDO::__construct", "PDO::connect", "mysqli::__construct", "mysqli::connect",
           "mysqli::real_connect", "mysqli_connect", "mysqli_real_connect", "pg_connect",
           "pg_pconnect", "oci_connect", "sqlsrv_connect", "Redis::connect", "Redis::pconnect",
           "RedisCluster::__construct", "AMQPConnection::connect", "fsockopen", "pfsockopen",
           "stream_socket_client", "stream_socket_enable_crypto", "socket_connect", "ftp_connect",
           "SSL_connect")},
};

/* PHP calls an autoloader with no frame between, so only its name tells it. */
static bool is_autoloader(const char *name)
{
    return text_ends_with(name, "::loadClass") || text_ends_with(name, "::autoload") ||
           (text_starts_with(name, "{closure:") &&
            (strstr(name, "/autoload.php:") || strstr(name, "/autoloader.php:")));
}

static enum purpose purpose_of(const struct symbols *symbols, uint32_t id)
{
    const struct symbol_function *function = symbol_function(symbols, id);
    const char *name = symbol_string(symbols, function->name);
    for (size_t i = 0; i < COUNT_OF(known); i++)
        for (const char *const *each = known[i].names; *each; each++)
            if (**each == *name && !strcmp(*each, name) &&
                (known[i].purpose != STAT || function->kind == FUNCTION_NATIVE))
                return known[i].purpose;
    if (function->kind != FUNCTION_PHP)
        return function->kind == FUNCTION_INTERNAL ? OTHER_CODE : BENEATH_CODE;
    if (text_ends_with(name, "eval()'d code"))
        return EVAL_CODE;
    return is_autoloader(name) ? AUTOLOADER : OTHER_CODE;
}

/* What the callees of a frame show of it. */
enum {
    COMPILES = 1,
    EVALUATES = 2
};

struct survey {
    const struct symbols *symbols;
    uint8_t *purposes;  /* by function */
    uint8_t *of_frames; /* the flags above */
};

static void survey_callees(struct survey *survey)
{
    const struct symbols *symbols = survey->symbols;
    for (uint32_t id = 1, end = symbol_sizes(symbols).stacks; id < end; id++) {
        const struct symbol_stack *stack = symbol_stack(symbols, id);
        enum purpose purpose = survey->purposes[symbol_frame(symbols, stack->frame)->function];
        if (stack->caller && (purpose == COMPILER || purpose == EVAL_CODE))
            survey->of_frames[symbol_stack(symbols, stack->caller)->frame] |=
                purpose == COMPILER ? COMPILES : EVALUATES;
    }
}

static bool compiles_files(const struct survey *survey, uint32_t frame)
{
    return !(survey->of_frames[frame] & EVALUATES) &&
           survey->purposes[symbol_frame(survey->symbols, frame)->function] != TOKENIZER;
}

/* The C library and the kernel work for whoever called them. */
static bool is_in_xdebug(const struct symbols *symbols, uint32_t id, bool was_in_xdebug)
{
    const struct symbol_frame *frame = symbol_frame(symbols, id);
    const struct symbol_function *function = symbol_function(symbols, frame->function);
    if (!frame->mapping)
        return function->kind == FUNCTION_KERNEL
                   ? was_in_xdebug
                   : text_starts_with(symbol_string(symbols, function->name), "xdebug.so+");
    const char *file =
        basename(symbol_string(symbols, symbol_mapping(symbols, frame->mapping)->file));
    return text_starts_with(file, "xdebug") ||
           (was_in_xdebug &&
            (function->kind == FUNCTION_KERNEL || *file == '[' || text_starts_with(file, "libc.") ||
             text_starts_with(file, "ld-musl")));
}

/* What a stack lies within, which its callees inherit. */
struct context {
    uint32_t autoloader, session_start; /* functions */
    bool is_in_built_in;                /* its last PHP frame is such as file_exists() */
    bool is_settled;                    /* no further frame changes its work */
};

static struct work work_of_code(const struct survey *survey, uint32_t id,
                                const struct context *context)
{
    const struct symbol_frame *frame = symbol_frame(survey->symbols, id);
    enum purpose purpose = survey->purposes[frame->function];
    struct work work = {0};
    /* Without lines, a frame's own time is that of a whole function. */
    if (frame->line && (survey->of_frames[id] & COMPILES) && compiles_files(survey, id)) {
        work.cost = COST_LOADING;
    } else if (purpose == COLLECTOR_CALL) {
        work = (struct work){.function = frame->function, .cost = COST_COLLECTING};
    } else if (purpose == SESSION_START || (purpose == LOCKING && context->session_start)) {
        work = (struct work){.function = context->session_start, .cost = COST_SESSION};
    } else if (context->autoloader) {
        work.function = context->autoloader;
        work.cost = COST_AUTOLOADING;
        work.is_searching = purpose == FILE_TEST;
    }
    return work;
}

static struct work next_work(const struct survey *survey, const struct symbol_stack *stack,
                             struct work of_caller, struct context *context)
{
    uint32_t function = symbol_frame(survey->symbols, stack->frame)->function;
    enum purpose purpose = survey->purposes[function];
    if (purpose == RESOLVER || purpose == CONNECTOR || purpose == COLLECTOR) {
        enum cost cost = purpose == RESOLVER    ? COST_DNS
                         : purpose == CONNECTOR ? COST_CONNECTING
                                                : COST_COLLECTING;
        context->is_settled = true;
        return of_caller.cost == cost ? of_caller
                                      : (struct work){.function = function, .cost = cost};
    }
    if (purpose == COMPILER) {
        uint32_t caller = symbol_stack(survey->symbols, stack->caller)->frame;
        context->is_settled = true;
        return (struct work){.function = function,
                             .cost = compiles_files(survey, caller) ? COST_COMPILING : COST_ALL};
    }
    if (purpose == STAT)
        of_caller.is_checking |= !context->is_in_built_in && !context->is_settled;
    if (purpose == STAT || purpose == BENEATH_CODE || context->is_settled)
        return of_caller;
    context->is_in_built_in = symbol_function(survey->symbols, function)->kind == FUNCTION_INTERNAL;
    if (purpose == AUTOLOADER && !context->autoloader)
        context->autoloader = function;
    if (purpose == SESSION_START)
        context->session_start = function;
    return work_of_code(survey, stack->frame, context);
}

struct work *work_of_stacks(const struct symbols *symbols)
{
    struct symbol_sizes sizes = symbol_sizes(symbols);
    struct survey survey = {.symbols = symbols,
                            .purposes = xcalloc(sizes.functions, 1),
                            .of_frames = xcalloc(sizes.frames, 1)};
    for (uint32_t id = 1; id < sizes.functions; id++)
        survey.purposes[id] = purpose_of(symbols, id);
    survey_callees(&survey);
    struct work *works = xcalloc(sizes.stacks, sizeof(*works));
    struct context *contexts = xcalloc(sizes.stacks, sizeof(*contexts));
    for (uint32_t id = 1; id < sizes.stacks; id++) {
        const struct symbol_stack *stack = symbol_stack(symbols, id);
        contexts[id] = contexts[stack->caller];
        works[id] = next_work(&survey, stack, works[stack->caller], &contexts[id]);
        works[id].is_in_xdebug =
            is_in_xdebug(symbols, stack->frame, works[stack->caller].is_in_xdebug);
    }
    free(contexts);
    free(survey.purposes);
    free(survey.of_frames);
    return works;
}
