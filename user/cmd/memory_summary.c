#include "cmd/memory_summary.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/cause.h"
#include "base/log.h"
#include "base/text.h"
#include "symbol/frames.h"

static void print_stack(const struct reached_limits *limits, const struct limit_stack *reached)
{
    const char *limit = reached->failure == FAILURE_MEMORY_LIMIT ? "memory" : "time";
    if (reached->count > 1)
        log_note("%s reached the %s limit %" PRIu64 " times (first in pid %d), in:",
                 reached->endpoint ?: "a script", limit, reached->count, reached->pid);
    else
        log_note("%s reached the %s limit (pid %d), in:", reached->endpoint ?: "a script", limit,
                 reached->pid);
    struct buffer text = {0};
    symbol_append_stack(&text, limits->symbols, reached->stack, "  ");
    for (char *rest = text.data; rest && *rest;)
        log_note("%s", strsep(&rest, "\n"));
    buffer_free(&text);
}

void memory_summary_print(const struct summary *summary)
{
    const struct reached_limits *limits = summary->limits;
    if (summary->options->memory && summary->has_late_probes)
        log_note("some growth may be missing: a probe was late, dropped or missing");
    if (!summary->options->limits)
        return;
    ARRAY_FOR_EACH (reached, limits->stacks)
        print_stack(limits, reached);
    if (limits->unlisted)
        log_note("%" PRIu64 " more reached a limit at other stacks; 'phpperf requests' shows each",
                 limits->unlisted);
}

static json_t *frames_json(const struct symbols *symbols, uint32_t stack)
{
    json_t *frames = json_array();
    for (; stack; stack = symbol_stack(symbols, stack)->caller) {
        uint32_t frame = symbol_stack(symbols, stack)->frame;
        const struct symbol_function *function = symbol_frame_function(symbols, frame);
        uint32_t line = symbol_frame(symbols, frame)->line;
        json_array_append_new(
            frames,
            json_pack("{ss ss? so?}", "name",
                      function->name ? symbol_string(symbols, function->name) : UNKNOWN_FRAME_NAME,
                      "file", function->file ? symbol_string(symbols, function->file) : NULL,
                      "line", line ? json_integer(line) : NULL));
    }
    return frames;
}

void memory_summary_add_json(json_t *stats, const struct summary *summary)
{
    const struct reached_limits *limits = summary->limits;
    if (summary->options->memory)
        json_object_set_new(stats, "growth_is_complete", json_boolean(!summary->has_late_probes));
    if (!summary->options->limits)
        return;
    json_t *list = json_array();
    ARRAY_FOR_EACH (reached, limits->stacks) {
        char *endpoint = reached->endpoint ? text_clean_copy(reached->endpoint) : NULL;
        json_array_append_new(
            list, json_pack("{ss ss? si sI so}", "kind", failure_name(reached->failure), "endpoint",
                            endpoint, "pid", reached->pid, "count", (json_int_t)reached->count,
                            "frames", frames_json(limits->symbols, reached->stack)));
        free(endpoint);
    }
    json_object_set_new(stats, "limits_reached", list);
    json_object_set_new(stats, "limits_unlisted", json_integer((json_int_t)limits->unlisted));
}
