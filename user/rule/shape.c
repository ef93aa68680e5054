#include "rule/shape.h"

#include "base/text.h"
#include "rule/ids.h"
#include "rule/shell.h"
#include "rule/sql.h"
#include "rule/url.h"

#define MAX_COMMAND_BYTES 32

static bool takes_key(struct span command)
{
    static const char others[] =
        "AUTH HELLO ECHO PING SCRIPT FUNCTION CONFIG ACL MIGRATE CLIENT CLUSTER SENTINEL COMMAND "
        "DEBUG MODULE MEMORY OBJECT LATENCY SLOWLOG INFO SELECT SWAPDB REPLICAOF SLAVEOF FAILOVER "
        "SHUTDOWN WAIT SCAN CONNECT PCONNECT OPEN POPEN RAWCOMMAND EXECUTERAW SETOPTION "
        "SETSASLAUTHDATA";
    return !span_is(command, others) && !span_starts_with(command, "EVAL") &&
           !span_starts_with(command, "FCALL") && *command.start != '_';
}

static void append_key(struct buffer *out, struct span text, bool is_cut)
{
    struct span command = {text.start, span_word_end(text, "_.-")};
    if (span_size(command) > MAX_COMMAND_BYTES || !span_size(command) ||
        (command.end == text.end ? is_cut : *command.end != ' '))
        return;
    for (const char *at = command.start; at < command.end; at++)
        buffer_append(out, &(char){toupper((unsigned char)*at)}, 1);
    if (span_size(text) <= span_size(command) + 1 || !takes_key(command))
        return;
    struct span key = {command.end + 1, text.end};
    buffer_append_text(out, " ");
    size_t start = out->size;
    if (text_is_clean(key.start, span_size(key))) {
        /* What a key has of a sentence, of JSON or of a URL is all one id. */
        const char *url = memmem(key.start, span_size(key), "://", 3);
        const char *free_text = span_find((struct span){key.start, url ? url : key.end}, " \"?");
        bool has_free_text = free_text < key.end;
        if (has_free_text)
            key.end = span_after_last((struct span){key.start, free_text}, ":");
        ids_append_replaced(out, key, SHAPE_KEY, is_cut && !has_free_text);
        if (!has_free_text && out->size > start)
            return;
    }
    buffer_append_text(out, ID);
}

static void limit_size(struct buffer *out, size_t start)
{
    if (out->size - start <= MAX_SHAPE_BYTES)
        return;
    out->size = start + MAX_SHAPE_BYTES - strlen("...");
    /* Back to the start of a character in UTF-8. */
    for (int i = 0; i < 3 && (out->data[out->size] & 0xc0) == 0x80; i++)
        out->size--;
    buffer_append_text(out, "...");
}

void shape_append(struct buffer *out, enum shape shape, const struct raw_text *text)
{
    if (!text->size)
        return;
    struct span span = {text->bytes, text->bytes + text->size};
    size_t start = out->size;
    switch (shape) {
    case SHAPE_NAME:
        ids_append_replaced(out, span, shape, text->is_cut);
        break;
    case SHAPE_SQL:
        sql_append_shape(out, text);
        break;
    case SHAPE_URL:
        url_append_request(out, span, text->is_cut);
        break;
    case SHAPE_KEY:
        append_key(out, span, text->is_cut);
        break;
    case SHAPE_COMMAND:
        shell_append_program(out, span, text->is_cut);
        break;
    case SHAPE_PATH:
        url_append_path(out, span, text->is_cut);
        break;
    case SHAPES:
        break;
    }
    limit_size(out, start);
}

bool shape_is_http(const struct raw_text *text)
{
    if (!text->size)
        return false;
    struct span span = {text->bytes, text->bytes + text->size};
    return span_starts_with(span, "http://") || span_starts_with(span, "https://");
}
