#include "tui/draw.h"

#include <curses.h>

#include "symbol/markers.h"
#include "tui/terminal.h"

enum {
    LINE_TITLE,
    LINE_TALLY,
    LINE_MEMORY,
    LINE_TABS,
    LINE_COLUMNS,
    LINE_ROWS
};

#define BAR_WIDTH 10
#define NARROWEST_WITH_BARS 100
#define LEAST_DETAIL_WIDTH 12
#define COLUMN_WIDTH 10 /* at most */
#define LEAST_WORKER_WIDTH 20

int draw_table_height(void)
{
    return MAX(LINES - LINE_ROWS - 1, 1);
}

static void put_and_clear(struct buffer *text, unsigned style)
{
    terminal_put(buffer_text(text), style);
    buffer_clear(text);
}

static void draw_title(const struct browser *browser, struct buffer *text)
{
    const struct profile *profile = browser_profile(browser);
    terminal_put("phpperf top  ", STYLE_BOLD);
    if (browser->paused) {
        terminal_put(" PAUSED ", STYLE_ALERT | STYLE_REVERSE);
        terminal_put("  ", STYLE_PLAIN);
    }
    cells_append_load(text, profile, &browser->table);
    put_and_clear(text, STYLE_PLAIN);
}

static void draw_tally(const struct browser *browser, struct buffer *text)
{
    const struct profile *profile = browser_profile(browser);
    cells_append_tally(text, &browser->status);
    bool lost_much = browser->status.lost > browser->status.kept / 100;
    put_and_clear(text, lost_much ? STYLE_ALERT : STYLE_PLAIN);
    buffer_printf(text, "  %s", symbol_string(profile->symbols, profile->info.title));
    put_and_clear(text, STYLE_DIM);
}

static void draw_memory(const struct browser *browser, struct buffer *text)
{
    cells_append_largest(text, &browser->status);
    put_and_clear(text, STYLE_PLAIN);
}

static void draw_tabs(const struct browser *browser, struct buffer *text)
{
    const struct table_query *query = &browser->query;
    for (enum table_view view = 0; view < VIEW_COUNT; view++) {
        buffer_printf(text, " %d %s ", view + 1, table_view_names[view]);
        put_and_clear(text, view == query->view ? STYLE_ACCENT | STYLE_REVERSE : STYLE_PLAIN);
    }
    if (query->focus)
        buffer_printf(text, "  in %s%s", query->focus_view == VIEW_WORKERS ? "pid " : "",
                      query->focus);
    if (query->filter[0] && !browser->typing_filter)
        buffer_printf(text, "  filter: %s", query->filter);
    put_and_clear(text, STYLE_ACCENT | STYLE_BOLD);
}

/* Those of memory give way to the worker's name. */
static size_t choose_columns(const struct browser *browser, struct table_column *columns)
{
    size_t count = cells_columns(browser_profile(browser), &browser->query, columns);
    while (columns[count - 1].shows == CELL_MEMORY &&
           (int)count * COLUMN_WIDTH + LEAST_WORKER_WIDTH > COLS)
        count--;
    return count;
}

static void draw_bar(const struct browser *browser, const struct table_row *row, unsigned selection)
{
    const struct table *table = &browser->table;
    if (COLS < NARROWEST_WITH_BARS || table_shows_memory(&browser->query))
        return;
    terminal_put("  ", selection);
    int end = getcurx(stdscr) + BAR_WIDTH;
    for (int cell = 0; row && cell < BAR_WIDTH; cell++) {
        int64_t middle_ns = (int64_t)((cell + 0.5) / BAR_WIDTH * (double)table->total_ns);
        if (middle_ns < row->self_ns - row->waiting_ns - row->runnable_ns)
            terminal_put(terminal_glyph("■", "#"), selection ? selection : STYLE_RUNNING);
        else if (middle_ns < row->self_ns)
            terminal_put(terminal_glyph("□", "="), selection ? selection : STYLE_WAITING);
        else if (middle_ns < row->total_ns)
            terminal_put(terminal_glyph("·", "."), selection ? selection : STYLE_DIM);
    }
    terminal_pad(end, selection);
}

static void draw_column_titles(const struct browser *browser, struct buffer *text)
{
    struct table_column columns[MAX_COLUMNS];
    size_t count = choose_columns(browser, columns);
    const unsigned sorted = STYLE_BOLD | STYLE_ACCENT;
    for (size_t i = 0; i < count; i++) {
        cells_append(text, &columns[i], &browser->table, NULL);
        put_and_clear(text, columns[i].sort == browser->sort ? sorted : STYLE_BOLD);
    }
    draw_bar(browser, NULL, STYLE_PLAIN);
    buffer_printf(text, "  %s", cells_name_title(&browser->query));
    put_and_clear(text, browser->sort == SORT_NAME ? sorted : STYLE_BOLD);
}

static unsigned style_of_kind(enum function_kind kind)
{
    static const unsigned styles[] = {
        [FUNCTION_PHP] = STYLE_PLAIN,     [FUNCTION_INTERNAL] = STYLE_ACCENT,
        [FUNCTION_NATIVE] = STYLE_NATIVE, [FUNCTION_KERNEL] = STYLE_ALERT,
        [FUNCTION_MARKER] = STYLE_DIM,    [FUNCTION_WAIT] = STYLE_WAITING};
    return styles[kind];
}

static void draw_name(const struct browser *browser, const struct table_row *row,
                      unsigned selection)
{
    terminal_put("  ", selection);
    if (row->section == SECTION_LINES) {
        terminal_put_tail(row->detail, COLS, selection);
        return;
    }
    /* The start of a call's text tells most. */
    if (call_marker_parse(row->name, &(struct call_marker){0}) && !row->detail[0]) {
        terminal_put(row->name, selection ? selection : style_of_kind(row->kind));
        return;
    }
    /* By line, the place is what tells the rows apart, so it keeps up to half of the room. */
    bool by_line = browser->query.view == VIEW_LINES && !browser->query.function;
    int kept = by_line ? MIN(terminal_text_width(row->detail) + 2, terminal_room() / 2) : 0;
    terminal_put_tail(row->name, terminal_room() - kept,
                      selection ? selection : style_of_kind(row->kind));
    if (!by_line && terminal_room() < MIN(terminal_text_width(row->detail) + 2, LEAST_DETAIL_WIDTH))
        return;
    terminal_put("  ", selection);
    terminal_put_tail(row->detail, COLS, selection || by_line ? selection : STYLE_DIM);
}

static void draw_row(const struct browser *browser, const struct table_row *row, unsigned selection,
                     struct buffer *text)
{
    struct table_column columns[MAX_COLUMNS];
    size_t count = choose_columns(browser, columns);
    for (size_t i = 0; i < count; i++)
        cells_append(text, &columns[i], &browser->table, row);
    put_and_clear(text, selection);
    draw_bar(browser, row, selection);
    draw_name(browser, row, selection);
    terminal_pad(COLS, selection);
}

static bool has_heading(const struct table *table, size_t index)
{
    const struct table_row *rows = table->rows.items;
    return rows[index].section != (index ? rows[index - 1].section : SECTION_MAIN);
}

static void scroll_to_selection(const struct table *table, struct page *page)
{
    size_t lowest = page->selected;
    for (int lines = 1 + has_heading(table, lowest); lowest; lowest--) {
        lines += 1 + has_heading(table, lowest - 1);
        if (lines > draw_table_height())
            break;
    }
    page->first_shown = MAX(lowest, MIN(page->first_shown, page->selected));
}

static void draw_rows(struct browser *browser, struct buffer *text)
{
    static const char *const headings[] = {
        [SECTION_CALLERS] = "Called by", [SECTION_CALLEES] = "Calls", [SECTION_LINES] = "Lines"};
    const struct table *table = &browser->table;
    struct page *page = &browser->pages[browser->depth];
    int line = LINE_ROWS, end = LINES - 1;
    scroll_to_selection(table, page);
    for (size_t i = page->first_shown; i < table->rows.count && line < end; i++) {
        const struct table_row *row = &table->rows.items[i];
        if (has_heading(table, i)) {
            move(line++, 0);
            terminal_put(headings[row->section], STYLE_BOLD);
            if (table->section_sizes[row->section] > table->section_limit)
                buffer_printf(text, "  %zu of %zu; / finds the others", table->section_limit,
                              table->section_sizes[row->section]);
            put_and_clear(text, STYLE_DIM);
        }
        if (line < end && move(line++, 0) != ERR)
            draw_row(browser, row, i == page->selected ? STYLE_REVERSE : STYLE_PLAIN, text);
    }
}

static const char *reason_for_no_rows(const struct browser *browser)
{
    if (browser->table.total_ns)
        return browser->query.function ? "  That function has not run lately."
                                       : "  Nothing matches the filter.";
    if (browser->table.is_bytes)
        return "  No heap has grown lately. The workers' view shows their sizes.";
    if (browser_profile(browser)->info.mode == MODE_CPU)
        return "  No PHP has been seen running. If it is waiting, try --mode wall.";
    return "  No PHP has been seen at work.";
}

static void draw_help(const struct browser *browser)
{
    static const char *const keys[][2] = {
        {"q", " quit  "},   {"1-4", " view  "}, {"Enter", " open  "}, {"Esc", " back  "},
        {"/", " filter  "}, {"s", " sort  "},   {"p", " pause  "},    {"r", " reset"},
    };
    if (browser->typing_filter) {
        terminal_put("filter: ", STYLE_ACCENT | STYLE_BOLD);
        terminal_put(browser->query.filter, STYLE_PLAIN);
        terminal_put(" ", STYLE_REVERSE);
        terminal_put("  Enter keeps it, Esc drops it", STYLE_DIM);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        terminal_put(keys[i][0], STYLE_ACCENT | STYLE_BOLD);
        terminal_put(keys[i][1], STYLE_PLAIN);
    }
}

void draw_browser(struct browser *browser)
{
    static void (*const header[])(const struct browser *,
                                  struct buffer *) = {[LINE_TITLE] = draw_title,
                                                      [LINE_TALLY] = draw_tally,
                                                      [LINE_MEMORY] = draw_memory,
                                                      [LINE_TABS] = draw_tabs,
                                                      [LINE_COLUMNS] = draw_column_titles};
    struct buffer text = {0};
    erase();
    for (int line = 0; line < MIN(LINE_ROWS, LINES - 1); line++) {
        move(line, 0);
        header[line](browser, &text);
    }
    if (browser->table.rows.count)
        draw_rows(browser, &text);
    else if (LINE_ROWS < LINES - 1 && move(LINE_ROWS, 0) != ERR)
        terminal_put(reason_for_no_rows(browser), STYLE_DIM);
    move(LINES - 1, 0);
    draw_help(browser);
    refresh();
    buffer_free(&text);
}
