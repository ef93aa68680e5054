#include "rule/sql_lexer.h"

#include "base/array.h"

static unsigned char peek(const struct sql_lexer *lexer, size_t ahead)
{
    return span_at(lexer->rest, ahead);
}

static bool is_over(const struct sql_lexer *lexer)
{
    return lexer->rest.start == lexer->rest.end;
}

static enum token_kind take(struct sql_lexer *lexer, size_t size, enum token_kind kind)
{
    lexer->rest.start += MIN(size, span_size(lexer->rest));
    return kind;
}

static bool starts_word(unsigned char byte)
{
    return isalpha(byte) || byte == '_' || byte >= 0x80;
}

static size_t character_size(const struct sql_lexer *lexer)
{
    unsigned char first = peek(lexer, 0), second = peek(lexer, 1);
    if (first <= 0x80 || first == 0xff || second < 0x40 || second == 0x7f || second == 0xff)
        return 1;
    switch (lexer->charset) {
    case CHARSET_GBK:
        return 2;
    case CHARSET_BIG5:
        return 1 + (first >= 0xa1 && first <= 0xf9 && (second < 0x7f || second >= 0xa1));
    case CHARSET_SHIFT_JIS:
        return 1 + ((first <= 0x9f || (first >= 0xe0 && first <= 0xfc)) && second <= 0xfc);
    default:
        return 1;
    }
}

static void skip_word(struct sql_lexer *lexer)
{
    while (starts_word(peek(lexer, 0)) || isdigit(peek(lexer, 0)) || peek(lexer, 0) == '$')
        lexer->rest.start += character_size(lexer);
}

static enum token_kind read_quoted(struct sql_lexer *lexer, bool escapes, enum token_kind kind)
{
    unsigned char close = peek(lexer, 0) == '[' ? ']' : peek(lexer, 0);
    for (lexer->rest.start++; !is_over(lexer);) {
        if (peek(lexer, 0) == close) {
            if (close == ']' || peek(lexer, 1) != close)
                return take(lexer, 1, kind);
            lexer->rest.start += 2;
        } else if (escapes && peek(lexer, 0) == '\\') {
            lexer->rest.start++;
            /* MySQL escapes one byte, even of a longer character. */
            take(lexer, lexer->dialect == DIALECT_MYSQL ? 1 : character_size(lexer), kind);
        } else {
            lexer->rest.start += character_size(lexer);
        }
    }
    return TOKEN_UNCLOSED;
}

static enum token_kind read_string(struct sql_lexer *lexer)
{
    bool escapes = lexer->backslashes != BACKSLASHES_PLAIN || lexer->follows_escape_string;
    return read_quoted(lexer, escapes, TOKEN_STRING);
}

static enum token_kind read_double_quoted(struct sql_lexer *lexer)
{
    if (lexer->dialect == DIALECT_MYSQL)
        return read_quoted(lexer, lexer->backslashes == BACKSLASHES_ESCAPE, TOKEN_STRING);
    return read_quoted(lexer, false,
                       lexer->dialect == DIALECT_SQLITE ? TOKEN_NAME_OR_STRING : TOKEN_QUOTED_NAME);
}

static enum token_kind read_word(struct sql_lexer *lexer)
{
    if (span_starts_with(lexer->rest, "u&'")) {
        lexer->rest.start += 2;
        return read_string(lexer);
    }
    const char *start = lexer->rest.start;
    skip_word(lexer);
    struct span word = {start, lexer->rest.start};
    if (peek(lexer, 0) != '\'')
        return TOKEN_WORD;
    if (span_is(word, "q nq")) /* Oracle's q'[it's]', through a driver that is not known */
        return TOKEN_DOUBT;
    if (!span_is(word, "n e x b") && *start != '_')
        return TOKEN_WORD;
    lexer->follows_escape_string = lexer->dialect == DIALECT_POSTGRESQL && span_is(word, "e");
    return read_string(lexer);
}

/* Letters that touch a number go with it, unless they make a name such as 2fa_codes. */
static enum token_kind read_number(struct sql_lexer *lexer)
{
    struct span word = {lexer->rest.start, span_word_end(lexer->rest, "_")};
    const char *underscore = span_find(word, "_");
    if (underscore + 1 < word.end && isalpha((unsigned char)underscore[1]) &&
        !span_starts_with(word, "0x"))
        return take(lexer, span_size(word), TOKEN_WORD);
    for (;;) {
        lexer->rest.start = span_word_end(lexer->rest, "_.");
        if (!byte_in(lexer->rest.start[-1], "eE") || !byte_in(peek(lexer, 0), "+-") ||
            !isdigit(peek(lexer, 1)))
            return TOKEN_VALUE;
        lexer->rest.start++;
    }
}

static enum token_kind read_dollar(struct sql_lexer *lexer)
{
    const char *start = lexer->rest.start++;
    if (isdigit(peek(lexer, 0)))
        return take(lexer, span_digits(lexer->rest), TOKEN_VALUE);
    if (lexer->dialect != DIALECT_POSTGRESQL) {
        skip_word(lexer);
        return TOKEN_WORD;
    }
    while (starts_word(peek(lexer, 0)) || isdigit(peek(lexer, 0)))
        lexer->rest.start += character_size(lexer);
    if (peek(lexer, 0) != '$')
        return TOKEN_STRAY;
    size_t size = ++lexer->rest.start - start;
    const char *close = memmem(lexer->rest.start, span_size(lexer->rest), start, size);
    lexer->rest.start = close ? close + size : lexer->rest.end;
    return close ? TOKEN_STRING : TOKEN_UNCLOSED;
}

static enum token_kind read_block_comment(struct sql_lexer *lexer)
{
    lexer->rest.start += 2;
    /* By its version, MySQL skips these or reads them as code, where a quote can hide the end. */
    bool may_be_code = lexer->dialect == DIALECT_MYSQL &&
                       (byte_in(peek(lexer, 0), "!+") || span_starts_with(lexer->rest, "M!"));
    unsigned char quote = 0;
    for (size_t depth = 1; depth && !is_over(lexer); lexer->rest.start++) {
        unsigned char byte = peek(lexer, 0), next = peek(lexer, 1);
        bool opens = byte == '/' && next == '*', closes = byte == '*' && next == '/';
        if (may_be_code && (opens || (closes && quote) || byte_in(byte, "#\\") || byte >= 0x80 ||
                            (byte == '-' && next == '-')))
            return TOKEN_DOUBT;
        if (quote ? byte == quote : byte_in(byte, "'\"`"))
            quote ^= byte;
        if (closes || (opens && lexer->dialect == DIALECT_POSTGRESQL)) {
            depth = closes ? depth - 1 : depth + 1;
            lexer->rest.start++;
        }
    }
    return TOKEN_COMMENT;
}

static bool is_at_line_comment(const struct sql_lexer *lexer)
{
    bool has_dashes = peek(lexer, 0) == '-' && peek(lexer, 1) == '-';
    if (lexer->dialect != DIALECT_MYSQL)
        return has_dashes;
    return peek(lexer, 0) == '#' ||
           (has_dashes && (peek(lexer, 2) <= ' ' || peek(lexer, 2) == 0x7f));
}

static enum token_kind read_symbol(struct sql_lexer *lexer)
{
    const char *start = lexer->rest.start;
    unsigned char byte = peek(lexer, 0), next = peek(lexer, 1);
    bool is_mysql = lexer->dialect == DIALECT_MYSQL;
    if (byte == '\\' && next == 'N' && is_mysql)
        return take(lexer, 2, TOKEN_VALUE);
    if (!byte) /* some drivers end the statement here */
        return take(lexer, 1, TOKEN_DOUBT);
    if (!ispunct(byte) || byte_in(byte, "\\`") ||
        (byte == '*' && next == '/' && peek(lexer, 2) != '*'))
        return take(lexer, 1, TOKEN_STRAY);
    if (!byte_in(next, "<>=:|&@~*-") || (is_mysql && byte == '<' && next == '@'))
        return take(lexer, 1, TOKEN_SYMBOL);
    if (peek(lexer, 2) && span_is((struct span){start, start + 3}, "->> #>> <=> <-> !~*"))
        return take(lexer, 3, TOKEN_SYMBOL);
    bool is_pair = span_is((struct span){start, start + 2},
                           "<= >= <> != == :: := => || && << >> -> #> @> <@ @@ ~* !~ ~~");
    return take(lexer, 1 + is_pair, TOKEN_SYMBOL);
}

static enum token_kind read_token(struct sql_lexer *lexer)
{
    unsigned char byte = peek(lexer, 0), next = peek(lexer, 1);
    bool is_postgresql = lexer->dialect == DIALECT_POSTGRESQL;
    if (is_over(lexer))
        return TOKEN_END;
    if (isspace(byte))
        return take(lexer, 1, TOKEN_SPACE);
    if (starts_word(byte))
        return read_word(lexer);
    if (isdigit(byte) || (byte == '.' && isdigit(next)))
        return read_number(lexer);
    if (byte == '\'')
        return read_string(lexer);
    if (byte == '"')
        return read_double_quoted(lexer);
    if ((byte == '`' && !is_postgresql) || (byte == '[' && lexer->dialect == DIALECT_SQLITE))
        return read_quoted(lexer, false, TOKEN_QUOTED_NAME);
    if (byte == '$')
        return read_dollar(lexer);
    if (byte == '/' && next == '*')
        return read_block_comment(lexer);
    if (is_at_line_comment(lexer)) {
        lexer->rest.start = span_find(lexer->rest, is_postgresql ? "\r\n" : "\n");
        return TOKEN_COMMENT;
    }
    if (byte == '?') {
        lexer->rest.start++;
        return take(lexer, span_digits(lexer->rest), TOKEN_VALUE);
    }
    if (byte == ':' && starts_word(next)) {
        struct sql_lexer name = *lexer;
        name.rest.start++;
        skip_word(&name);
        if (peek(&name, 0) != '\'') /* or it is a string's prefix */
            return take(lexer, name.rest.start - lexer->rest.start, TOKEN_PARAMETER);
    }
    return read_symbol(lexer);
}

struct token sql_lexer_next(struct sql_lexer *lexer)
{
    const char *start = lexer->rest.start;
    enum token_kind kind = read_token(lexer);
    /* PostgreSQL goes on with E'…' in the next string, and keeps its escapes. */
    if (kind != TOKEN_STRING && kind != TOKEN_SPACE && kind != TOKEN_COMMENT)
        lexer->follows_escape_string = false;
    return (struct token){{start, lexer->rest.start}, kind};
}
