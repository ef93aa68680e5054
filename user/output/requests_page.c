/* web/requests/page.html, with the object that web/data.js and web/requests/records.js describe. */
#include "output/requests_page.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/caller.h"
#include "base/alloc.h"
#include "base/embed.h"
#include "base/text.h"
#include "output/findings.h"
#include "output/request_facts.h"
#include "output/script_json.h"
#include "output/timeline.h"
#include "request/facts.h"
#include "symbol/markers.h"

EMBEDDED(requests_page);
#define DATA_PLACEHOLDER "{REQUESTS}"
/* After the values of enum thread_state. */
#define PIECE_OF_CALL THREAD_STATES

/* The ids of the store that the page uses, numbered again from 1 in the order of first use. */
struct numbering {
    uint32_t *numbers; /* by id */
    ARRAY(uint32_t) ids;
};

struct page {
    FILE *out;
    const struct symbols *symbols;
    struct numbering stacks, functions, label_sets;
    struct intern_table endpoints;
    struct timeline timeline;
    ARRAY(uint32_t) pending_stacks;
};

static uint32_t number_of(struct numbering *numbering, uint32_t id)
{
    if (id && !numbering->numbers[id]) {
        ARRAY_PUSH(numbering->ids, id);
        numbering->numbers[id] = numbering->ids.count;
    }
    return numbering->numbers[id];
}

static void numbering_free(struct numbering *numbering)
{
    free(numbering->numbers);
    ARRAY_FREE(numbering->ids);
}

/* Callers are numbered first. */
static uint32_t node_of(struct page *page, uint32_t stack)
{
    for (uint32_t at = stack; at && !page->stacks.numbers[at];
         at = symbol_stack(page->symbols, at)->caller)
        ARRAY_PUSH(page->pending_stacks, at);
    while (page->pending_stacks.count)
        number_of(&page->stacks, page->pending_stacks.items[--page->pending_stacks.count]);
    return page->stacks.numbers[stack];
}

static const char *leaf_name(const struct symbols *symbols, uint32_t stack)
{
    return symbol_string(symbols,
                         symbol_frame_function(symbols, symbol_stack(symbols, stack)->frame)->name);
}

static uint32_t count_queries(const struct request_record *request)
{
    uint32_t count = 0;
    struct call_marker marker;
    ARRAY_FOR_EACH (event, request->events)
        count += event->is_call &&
                 call_marker_parse(leaf_name(request->symbols, event->stack), &marker) &&
                 marker.kind_size == 3 && !memcmp(marker.kind, "sql", 3);
    return count;
}

/*
 * Five bits to a character, the lowest first. Pieces are most of the page, and the time that it
 * takes to open goes by its size.
 */
static void write_number(FILE *out, uint64_t number)
{
    for (; number >= 32; number /= 32)
        fputc(']' + (int)(number % 32), out);
    fputc("0123456789ABCDEFGHIJKLMNOPQRSTUV"[number], out);
}

/* As a string, so that the browser decodes only those of the requests that it shows. */
static void write_pieces(struct page *page, const struct request_record *request)
{
    int64_t free_us = 0;
    uint32_t last_stack = 0;
    timeline_lay_out(&page->timeline, request);
    fputs(",\"", page->out);
    ARRAY_FOR_EACH (piece, page->timeline.pieces) {
        const struct request_event *event = piece->event;
        int64_t length_us = piece->end_us - piece->start_us;
        write_number(page->out, piece->start_us - free_us);
        write_number(page->out, length_us);
        /* Rounding can make a piece 1 longer than its weight. */
        write_number(page->out, timeline_us(request_event_weight(event)) + 1 - length_us);
        write_number(page->out, event->is_call ? PIECE_OF_CALL : event->state);
        write_number(page->out, event->stack == last_stack ? 0 : node_of(page, event->stack) + 1);
        write_number(page->out, piece->continued);
        free_us = piece->end_us;
        last_stack = event->stack;
    }
    fputc('"', page->out);
}

static void write_request(struct page *page, const struct request_record *request)
{
    const char *endpoint = request_name(request);
    fprintf(page->out,
            "[%u,%u,%d,%d,%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64 ",%d,%" PRIu64
            ",%u,%d,%u",
            intern_blob(&page->endpoints, endpoint, strlen(endpoint)),
            number_of(&page->label_sets, request->labels), request->pid, request->tid,
            timeline_us(request->start_epoch_ns), request->duration_ns, request->cpu_ns,
            request->blocked_ns, request->runnable_ns, request->status, request->peak_bytes,
            count_queries(request), request_has_all_calls(request),
            node_of(page, request->last_stack));
    write_pieces(page, request);
    script_json_write(page->out, ",", request_rare_facts(request));
    fputc(']', page->out);
}

static void write_nodes(struct page *page)
{
    const struct symbols *symbols = page->symbols;
    struct buffer lines = {0};
    fputs(",\n\"nodes\":[0,0", page->out);
    ARRAY_FOR_EACH (id, page->stacks.ids) {
        const struct symbol_stack *stack = symbol_stack(symbols, *id);
        const struct symbol_frame *frame = symbol_frame(symbols, stack->frame);
        fprintf(page->out, ",%u,%u", node_of(page, *id) - node_of(page, stack->caller),
                number_of(&page->functions, frame->function));
        buffer_printf(&lines, ",%u", frame->line);
    }
    fprintf(page->out, "],\n\"lines\":[0%s]", buffer_text(&lines));
    buffer_free(&lines);
}

static void write_markers(struct page *page)
{
    uint32_t *callers = application_stacks(page->symbols);
    const char *comma = "";
    fputs(",\n\"markers\":[", page->out);
    ARRAY_FOR_EACH (id, page->stacks.ids) {
        struct call_marker marker;
        if (!call_marker_parse(leaf_name(page->symbols, *id), &marker))
            continue;
        fprintf(page->out, "%s[%u,%u]", comma, node_of(page, *id), node_of(page, callers[*id]));
        comma = ",";
    }
    fputc(']', page->out);
    free(callers);
}

static void write_names(struct page *page)
{
    struct intern_table files = intern_table_of_blobs();
    fputs(",\n\"names\":[[\"" UNKNOWN_FRAME_NAME "\",\"\",\"marker\",0,0,0]", page->out);
    ARRAY_FOR_EACH (id, page->functions.ids) {
        const struct symbol_function *function = symbol_function(page->symbols, *id);
        struct call_name name = {
            .text =
                function->name ? symbol_string(page->symbols, function->name) : UNKNOWN_FRAME_NAME,
            .file = symbol_string(page->symbols, function->file),
            .line = function->start_line,
            .kind = function->kind,
        };
        script_json_write(page->out, ",", script_json_name(&name, &files));
    }
    fputc(']', page->out);
    script_json_write_blobs(page->out, "files", &files);
    intern_table_free(&files);
}

static void write_label_sets(struct page *page)
{
    fputs(",\n\"labels\":[[]", page->out);
    ARRAY_FOR_EACH (id, page->label_sets.ids) {
        size_t count;
        const struct symbol_label *labels = symbol_labels(page->symbols, *id, &count);
        json_t *pairs = json_array();
        for (size_t i = 0; i < count; i++)
            json_array_append_new(pairs,
                                  json_pack("[ss]", symbol_string(page->symbols, labels[i].key),
                                            symbol_string(page->symbols, labels[i].value)));
        script_json_write(page->out, ",", pairs);
    }
    fputc(']', page->out);
}

static void write_data(FILE *out, const struct symbols *symbols,
                       const struct request_record *requests, size_t count)
{
    struct symbol_sizes sizes = symbol_sizes(symbols);
    struct page page = {
        .out = out,
        .symbols = symbols,
        .stacks.numbers = xcalloc(sizes.stacks, sizeof(uint32_t)),
        .functions.numbers = xcalloc(sizes.functions, sizeof(uint32_t)),
        .label_sets.numbers = xcalloc(sizes.label_sets, sizeof(uint32_t)),
        .endpoints = intern_table_of_blobs(),
    };
    fputs(",\n\"requests\":[", out);
    for (size_t i = 0; i < count; i++) {
        fputs(i ? ",\n" : "\n", out);
        write_request(&page, &requests[i]);
    }
    fputc(']', out);
    write_nodes(&page);
    write_markers(&page);
    write_names(&page);
    write_label_sets(&page);
    script_json_write_blobs(out, "endpoints", &page.endpoints);
    numbering_free(&page.stacks);
    numbering_free(&page.functions);
    numbering_free(&page.label_sets);
    intern_table_free(&page.endpoints);
    timeline_free(&page.timeline);
    ARRAY_FREE(page.pending_stacks);
}

void requests_page_write(FILE *out, const struct request_record *requests, size_t count,
                         const char *title, const finding_list *findings)
{
    const char *placeholder = strstr(requests_page, DATA_PLACEHOLDER);
    struct symbols *symbols = count ? symbols_retain(requests->symbols) : symbols_new();
    char *clean_title = text_clean_copy(title && *title ? title : "Requests");
    fwrite(requests_page, 1, placeholder - requests_page, out);
    script_json_write(out, "{\"version\":1,\"info\":",
                      json_pack("{ss ss}", "title", clean_title, "unit", "nanoseconds"));
    script_json_write(out, ",\"findings\":", findings_json(findings));
    write_data(out, symbols, requests, count);
    fputc('}', out);
    fputs(placeholder + strlen(DATA_PLACEHOLDER), out);
    free(clean_title);
    symbols_release(symbols);
}
