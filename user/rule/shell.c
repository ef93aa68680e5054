#include "rule/shell.h"

#include "rule/ids.h"

/* Takes a word and unquotes it. False if its end cannot be found without a shell's grammar. */
static bool take_word(struct span *line, struct buffer *word)
{
    unsigned char quote = 0;
    buffer_clear(word);
    for (; line->start < line->end; line->start++) {
        unsigned char byte = span_at(*line, 0), next = span_at(*line, 1);
        bool expands = byte == '`' || (byte == '$' && byte_in(next, "({['"));
        if (!byte || (expands && quote != '\''))
            return false;
        if (!quote && (isspace(byte) || byte_in(byte, ";&|<>()")))
            return byte != '(';
        if (quote ? byte == quote : byte_in(byte, "'\"")) {
            quote ^= byte;
            continue;
        }
        if (byte == '\\' && next && (!quote || (quote == '"' && byte_in(next, "\"\\$`\n"))) &&
            *++line->start == '\n')
            continue;
        buffer_append(word, line->start, 1);
    }
    return !quote;
}

/* Spaces may be in the names of folders, but a whole command is often quoted by mistake. */
static const char *program_end(struct span word)
{
    const char *first = span_find(word, " \t\r\n");
    for (const char *space = first; space < word.end;) {
        struct span part = {space + 1, word.end};
        space = part.end = span_find(part, " \t\r\n");
        if (*word.start != '/' || !isalnum(span_at(part, 0)) || !span_has(part, "/") ||
            span_word_end(part, "/._-") != part.end)
            return first;
    }
    return word.end;
}

void shell_append_program(struct buffer *out, struct span line, bool is_cut)
{
    struct buffer word = {0};
    for (;;) {
        while (isspace(span_at(line, 0)) || byte_in(span_at(line, 0), "({;&|"))
            line.start++;
        if (span_at(line, 0) == '#' || !take_word(&line, &word) || !word.size ||
            (is_cut && !span_size(line)))
            break;
        struct span program = {word.data, word.data + word.size};
        program.end = program_end(program);
        /* Symfony's Process puts this before every command. */
        if (span_is(program, "EXEC") && isspace(span_at(line, 0)))
            continue;
        if (!span_has(program, "=")) {
            if (!span_has(program, ":"))
                ids_append_replaced(out, program, SHAPE_COMMAND, false);
            break;
        }
        /* To the shell this is an assignment only if a plain name comes first. */
        if (*span_word_end(program, "_+") != '=')
            break;
    }
    buffer_free(&word);
}
