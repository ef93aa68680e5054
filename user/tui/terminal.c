#include "tui/terminal.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>
#include <wchar.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/log.h"

#define ESCAPE_DELAY_MS 50

/* SIGINT, SIGTERM and SIGHUP end the run in good order, and ncurses sees to SIGTSTP. */
static const int fatal_signals[] = {SIGQUIT, SIGABRT, SIGSEGV, SIGBUS,  SIGFPE,  SIGILL,
                                    SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGXFSZ, SIGSYS};

static SCREEN *screen;
static struct termios saved_modes;
static struct buffer leaving_codes;

/* endwin() is not safe in a signal handler. */
static void on_fatal_signal(int signal)
{
    if (screen) {
        tcsetattr(STDIN_FILENO, TCSANOW, &saved_modes);
        ssize_t written = write(STDOUT_FILENO, leaving_codes.data, leaving_codes.size);
        (void)written;
    }
    raise(signal);
}

static const char *capability(const char *name)
{
    const char *code = tigetstr(name);
    return code ? code : "";
}

static void prepare_to_leave(void)
{
    static const char *const names[] = {"sgr0", "cnorm", "rmkx", "rmcup"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *code = capability(names[i]);
        buffer_append(&leaving_codes, code, strcspn(code, "$")); /* less its padding, "$<2>" */
    }
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++) {
        struct sigaction action;
        if (sigaction(fatal_signals[i], NULL, &action) == 0 && action.sa_handler == SIG_DFL) {
            action = (struct sigaction){.sa_handler = on_fatal_signal, .sa_flags = SA_RESETHAND};
            sigaction(fatal_signals[i], &action, NULL);
        }
    }
    atexit(terminal_close);
}

static void set_up_colours(void)
{
    static const short colours[] = {[STYLE_RUNNING] = COLOR_GREEN,
                                    [STYLE_WAITING] = COLOR_BLUE,
                                    [STYLE_ACCENT] = COLOR_CYAN,
                                    [STYLE_NATIVE] = COLOR_YELLOW,
                                    [STYLE_ALERT] = COLOR_RED};
    const char *refusal = getenv("NO_COLOR");
    if ((refusal && *refusal) || !has_colors() || start_color() == ERR ||
        use_default_colors() == ERR)
        return;
    for (size_t pair = 1; pair < COUNT_OF(colours); pair++)
        init_pair((short)pair, colours[pair], -1);
}

bool terminal_open(void)
{
    if (!isatty(STDOUT_FILENO) || tcgetattr(STDIN_FILENO, &saved_modes) < 0)
        return false;
    setlocale(LC_CTYPE, "");
    screen = newterm(NULL, stdout, stdin);
    if (!screen || !*capability("cup")) {
        terminal_close();
        log_note("TERM names no terminal that can place its cursor, so the tables are plain");
        return false;
    }
    log_hold();
    prepare_to_leave();
    set_up_colours();
    cbreak();
    noecho();
    nonl();
    nodelay(stdscr, true);
    keypad(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    return true;
}

void terminal_close(void)
{
    if (!screen)
        return;
    endwin();
    delscreen(screen);
    screen = NULL;
    buffer_free(&leaving_codes);
    log_release();
}

void terminal_follow_size(void)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
        resizeterm(size.ws_row, size.ws_col);
    clearok(curscr, true);
}

bool terminal_has_hung_up(void)
{
    struct pollfd input = {.fd = STDIN_FILENO};
    return poll(&input, 1, 0) > 0;
}

/* Advances `text`, and returns the character's width. */
static int next_character(const char **text, wchar_t *character)
{
    size_t size = mbrtowc(character, *text, strnlen(*text, MB_CUR_MAX), &(mbstate_t){0});
    bool decoded = size <= MB_CUR_MAX;
    *text += decoded ? size : 1;
    if (!decoded || wcwidth(*character) < 0)
        *character = L'?';
    return wcwidth(*character);
}

int terminal_text_width(const char *text)
{
    int width = 0;
    for (wchar_t character; *text;)
        width += next_character(&text, &character);
    return width;
}

/* The last column stays empty: writing there would move the cursor to the next line. */
int terminal_room(void)
{
    return COLS - 1 - getcurx(stdscr);
}

void terminal_put(const char *text, unsigned style)
{
    attr_t attributes = (style & STYLE_BOLD ? A_BOLD : 0) | (style & STYLE_DIM ? A_DIM : 0) |
                        (style & STYLE_REVERSE ? A_REVERSE : 0);
    attr_set(attributes, COLORS ? (short)(style & STYLE_COLOURS) : 0, NULL);
    for (wchar_t character; *text && next_character(&text, &character) <= terminal_room();)
        addnwstr(&character, 1);
}

void terminal_put_tail(const char *text, int width, unsigned style)
{
    width = MIN(width, terminal_room());
    int needed = terminal_text_width(text);
    if (needed > width) {
        if (width < 1)
            return;
        terminal_put(terminal_glyph("…", "<"), style);
        for (wchar_t character; needed > width - 1;)
            needed -= next_character(&text, &character);
    }
    terminal_put(text, style);
}

void terminal_pad(int column, unsigned style)
{
    for (int spaces = column - getcurx(stdscr); spaces > 0; spaces--)
        terminal_put(" ", style);
}

const char *terminal_glyph(const char *unicode, const char *ascii)
{
    return strcmp(nl_langinfo(CODESET), "UTF-8") == 0 ? unicode : ascii;
}
