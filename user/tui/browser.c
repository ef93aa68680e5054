#include "tui/browser.h"

#include <curses.h>
#include <string.h>

#include "base/alloc.h"
#include "profile/profile.h"
#include "tui/draw.h"
#include "tui/terminal.h"

#define KEY_ESCAPE 27
#define KEY_DELETE 127
#define CONTROL(letter) ((letter) - 'A' + 1)

static void set_text(char **field, const char *text)
{
    free(*field);
    *field = text ? xstrdup(text) : NULL;
}

static void free_page(struct page *page)
{
    free(page->function);
    free(page->focus);
    free(page->selected_name);
    free(page->selected_detail);
    *page = (struct page){0};
}

static struct page *page_of(struct browser *browser)
{
    return &browser->pages[browser->depth];
}

static void select_row(struct browser *browser, long index)
{
    struct page *page = page_of(browser);
    page->selected = MAX(0, MIN(index, (long)browser->table.rows.count - 1));
    const struct table_row *row =
        page->selected ? &browser->table.rows.items[page->selected] : NULL;
    set_text(&page->selected_name, row ? row->name : NULL);
    set_text(&page->selected_detail, row ? row->detail : NULL);
    page->selected_section = row ? row->section : SECTION_MAIN;
}

static bool was_selected(const struct page *page, const struct table_row *row)
{
    bool is_line = row->section == SECTION_LINES || (page->view == VIEW_LINES && !page->function);
    return page->selected_name && row->section == page->selected_section &&
           strcmp(row->name, page->selected_name) == 0 &&
           (!is_line || strcmp(row->detail, page->selected_detail) == 0);
}

static void rebuild(struct browser *browser)
{
    struct page *page = page_of(browser);
    browser->query =
        (struct table_query){page->view,       browser->sort, page->filter,    page->function,
                             page->focus_view, page->focus,   &browser->memory};
    table_free(&browser->table);
    browser->table = table_build(browser_profile(browser), &browser->query);
    if (page->function)
        table_fit_sections(&browser->table, MAX(draw_table_height() - SECTION_COUNT + 1, 0));
    ARRAY_FOR_EACH (row, browser->table.rows)
        if (was_selected(page, row))
            page->selected = row - browser->table.rows.items;
    select_row(browser, (long)page->selected);
}

void browser_init(struct browser *browser, const struct table_query *query)
{
    *browser = (struct browser){.pages[0].view = query->view, .sort = query->sort};
    snprintf(browser->pages[0].filter, MAX_FILTER, "%s", query->filter ? query->filter : "");
}

void browser_free(struct browser *browser)
{
    for (size_t i = 0; i <= browser->depth; i++)
        free_page(&browser->pages[i]);
    table_free(&browser->table);
    profile_free(browser->paused);
    ARRAY_FREE(browser->memory);
}

bool browser_wants_memory(const struct browser *browser)
{
    return !browser->paused && browser->pages[browser->depth].view == VIEW_WORKERS;
}

void browser_update(struct browser *browser, const struct profile *profile,
                    const struct top_status *status)
{
    browser->live = profile;
    if (!browser->paused) {
        browser->status = *status;
        rebuild(browser);
    }
    draw_browser(browser);
}

static void open_selected(struct browser *browser)
{
    const struct page *from = page_of(browser);
    if (!browser->table.rows.count)
        return;
    const char *name = browser->table.rows.items[from->selected].name;
    if (from->function && strcmp(name, from->function) == 0)
        return;
    struct page page = {.view = from->view, .focus_view = from->focus_view};
    if (table_shows_labels(&browser->query)) {
        page = (struct page){VIEW_FUNCTIONS, from->view, .focus = xstrdup(name)};
    } else {
        set_text(&page.function, name);
        set_text(&page.focus, from->focus);
    }
    if (browser->depth + 1 < MAX_PAGES)
        browser->depth++;
    free_page(page_of(browser));
    *page_of(browser) = page;
}

static void go_back(struct browser *browser)
{
    if (page_of(browser)->filter[0])
        page_of(browser)->filter[0] = '\0';
    else if (browser->depth)
        free_page(&browser->pages[browser->depth--]);
}

static void show_view(struct browser *browser, enum table_view view)
{
    while (page_of(browser)->function)
        free_page(&browser->pages[browser->depth--]);
    page_of(browser)->view = view;
    page_of(browser)->filter[0] = '\0';
    select_row(browser, 0);
}

static void sort_by_next_column(struct browser *browser)
{
    bool has_waiting = browser->live->info.mode == MODE_WALL;
    do
        browser->sort = (browser->sort + 1) % SORT_COUNT;
    while ((browser->sort == SORT_WAITING && !has_waiting) ||
           (browser->sort == SORT_TOTAL && table_shows_labels(&browser->query)));
    select_row(browser, 0);
}

static void toggle_pause(struct browser *browser)
{
    if (browser->paused) {
        profile_free(browser->paused);
        browser->paused = NULL;
    } else {
        browser->paused = profile_new_like(browser->live);
        profile_merge(browser->paused, browser->live, NULL);
    }
}

static bool is_enter(int key)
{
    return key == '\r' || key == '\n' || key == KEY_ENTER;
}

static bool is_backspace(int key)
{
    return key == KEY_BACKSPACE || key == KEY_DELETE || key == '\b';
}

static void edit_filter(struct browser *browser, int key)
{
    char *filter = page_of(browser)->filter;
    size_t length = strlen(filter);
    if (key == KEY_ESCAPE || key == CONTROL('U')) {
        length = 0;
    } else if (is_backspace(key)) {
        while (length && (filter[--length] & 0xc0) == 0x80) {
        }
    } else if (key >= ' ' && key <= UINT8_MAX && length + 1 < MAX_FILTER) {
        filter[length++] = (char)key;
    }
    filter[length] = '\0';
    browser->typing_filter = key != KEY_ESCAPE && !is_enter(key);
    select_row(browser, 0);
}

/* In rows; 0 for a key that does not move. */
static long movement_of(int key)
{
    static const struct {
        int key, letter;
        long rows, pages;
    } moves[] = {
        {KEY_UP, 'k', -1, 0},
        {KEY_DOWN, 'j', 1, 0},
        {KEY_PPAGE, CONTROL('B'), 0, -1},
        {KEY_NPAGE, CONTROL('F'), 0, 1},
        {KEY_HOME, 'g', -INT32_MAX, 0},
        {KEY_END, 'G', INT32_MAX, 0},
    };
    for (size_t i = 0; i < COUNT_OF(moves); i++)
        if (key == moves[i].key || key == moves[i].letter)
            return moves[i].rows + moves[i].pages * draw_table_height();
    return 0;
}

static void handle_key(struct browser *browser, int key)
{
    if (movement_of(key) && (!browser->typing_filter || key > UINT8_MAX)) {
        select_row(browser, (long)page_of(browser)->selected + movement_of(key));
        return;
    }
    if (key == KEY_RESIZE || key == CONTROL('L'))
        clearok(curscr, true);
    else if (browser->typing_filter)
        edit_filter(browser, key);
    else if (is_enter(key) || key == KEY_RIGHT || key == 'l')
        open_selected(browser);
    else if (key == KEY_ESCAPE || key == KEY_LEFT || key == 'h' || is_backspace(key))
        go_back(browser);
    else if (key >= '1' && key < '1' + VIEW_COUNT)
        show_view(browser, key - '1');
    else if (key == '\t')
        show_view(browser, (page_of(browser)->view + 1) % VIEW_COUNT);
    else if (key == '/')
        browser->typing_filter = true;
    else if (key == 's')
        sort_by_next_column(browser);
    else if (key == 'p' || key == ' ' || (key == 'r' && browser->paused))
        toggle_pause(browser);
    rebuild(browser);
}

enum browser_request browser_read_keys(struct browser *browser)
{
    if (terminal_has_hung_up())
        return BROWSER_QUIT;
    enum browser_request request = BROWSER_GOES_ON;
    for (int key; (key = getch()) != ERR;) {
        if (!browser->typing_filter && key == 'q')
            return BROWSER_QUIT;
        if (!browser->typing_filter && key == 'r')
            request = BROWSER_RESET;
        handle_key(browser, key);
    }
    draw_browser(browser);
    return request;
}
