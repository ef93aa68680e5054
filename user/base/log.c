#include "base/log.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

#define MAX_HELD_BYTES 65536

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct buffer waiting;
static bool holding, progress_shown;

static void erase_progress(void)
{
    if (progress_shown)
        fputs("\r\033[K", stderr);
    progress_shown = false;
}

static void print_waiting(void)
{
    erase_progress();
    fputs(buffer_text(&waiting), stderr);
    buffer_free(&waiting);
}

void log_message(enum log_level level, const char *format, ...)
{
    static const char *const prefixes[] = {"", "warning: ", "error: "};
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);

    pthread_mutex_lock(&lock);
    if (waiting.size < MAX_HELD_BYTES) {
        buffer_printf(&waiting, "phpperf: %s", prefixes[level]);
        text_append_clean(&waiting, text, strlen(text));
        buffer_append_text(&waiting, "\n");
    }
    if (!holding)
        print_waiting();
    pthread_mutex_unlock(&lock);
}

void log_progress(const char *line)
{
    pthread_mutex_lock(&lock);
    if (!holding && isatty(STDERR_FILENO)) {
        erase_progress();
        fputs(line, stderr);
        progress_shown = *line;
    }
    pthread_mutex_unlock(&lock);
}

void log_hold(void)
{
    pthread_mutex_lock(&lock);
    holding = true;
    pthread_mutex_unlock(&lock);
}

void log_release(void)
{
    pthread_mutex_lock(&lock);
    holding = false;
    print_waiting();
    pthread_mutex_unlock(&lock);
}
