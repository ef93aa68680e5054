/* One-line messages on stderr, made clean text first. Safe on any thread. */
#pragma once

enum log_level {
    LOG_LEVEL_NOTE,
    LOG_LEVEL_WARNING,
    LOG_LEVEL_ERROR
};

void log_message(enum log_level level, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
#define log_note(...) log_message(LOG_LEVEL_NOTE, __VA_ARGS__)
#define log_warning(...) log_message(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_error(...) log_message(LOG_LEVEL_ERROR, __VA_ARGS__)

/* Shows a status line, on a terminal only, until the next message. "" erases it. */
void log_progress(const char *line);

/* While a full-screen view is up, messages wait; log_release() prints them. */
void log_hold(void);
void log_release(void);
