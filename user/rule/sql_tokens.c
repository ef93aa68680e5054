/*
 * Where a literal ends depends on settings of the server and the connection, which cannot be seen.
 * So the text is read in each way that fits it, in step, as far as those readings agree.
 */
#include "rule/sql_tokens.h"

#define MAX_READINGS (DIALECTS * 3 * CHARSETS)

struct readings {
    struct sql_lexer lexers[MAX_READINGS];
    size_t count;
    bool has_sound_one;
};

const struct token *sql_token(const struct sql_tokens *tokens, size_t index)
{
    static const struct token end = {.kind = TOKEN_END};
    return index < tokens->list.count ? &tokens->list.items[index] : &end;
}

bool sql_token_is(const struct sql_tokens *tokens, size_t index, const char *words)
{
    const struct token *token = sql_token(tokens, index);
    return (token->kind == TOKEN_WORD || token->kind == TOKEN_SYMBOL) &&
           span_is(token->text, words);
}

bool sql_token_is_name(const struct sql_tokens *tokens, size_t index)
{
    enum token_kind kind = sql_token(tokens, index)->kind;
    return kind == TOKEN_WORD || kind == TOKEN_QUOTED_NAME || kind == TOKEN_NAME_OR_STRING;
}

bool sql_token_opens_columns(const struct sql_tokens *tokens, size_t index)
{
    if (!sql_token_is(tokens, index, "(") || !sql_token_is_name(tokens, index - 1))
        return false;
    size_t before = index - (sql_token_is(tokens, index - 2, ".") ? 4 : 2);
    return sql_token_is(tokens, before, "INTO TABLE EXISTS REFERENCES VIEW KEY INDEX COPY") ||
           (sql_token_is(tokens, before, "ON") && sql_token_is(tokens, before - 2, "INDEX EXISTS"));
}

static bool is_sound(struct sql_lexer lexer, bool is_cut)
{
    for (;;) {
        enum token_kind kind = sql_lexer_next(&lexer).kind;
        if (kind == TOKEN_END || kind == TOKEN_DOUBT)
            return true;
        /* What is stray may be the start of a token that is cut. */
        if (kind == TOKEN_UNCLOSED || kind == TOKEN_STRAY)
            return is_cut && span_size(lexer.rest) <= 1;
    }
}

static bool charset_matters(const struct raw_text *text)
{
    for (size_t i = 1; i < text->size; i++)
        if ((unsigned char)text->bytes[i - 1] > 0x80 && byte_in(text->bytes[i], "\\`"))
            return true;
    return false;
}

static void add_readings(struct readings *readings, const struct raw_text *text,
                         enum dialect dialect)
{
    /* The default comes first. The last of MySQL's is that of ANSI_QUOTES. */
    static const struct {
        size_t count;
        enum backslashes ways[3];
    } settings[DIALECTS] = {
        [DIALECT_MYSQL] = {3,
                           {BACKSLASHES_ESCAPE, BACKSLASHES_PLAIN,
                            BACKSLASHES_ESCAPE_IN_SINGLE_QUOTES}},
        [DIALECT_POSTGRESQL] = {2, {BACKSLASHES_PLAIN, BACKSLASHES_ESCAPE_IN_SINGLE_QUOTES}},
        [DIALECT_SQLITE] = {1, {BACKSLASHES_PLAIN}},
    };
    size_t ways = memchr(text->bytes, '\\', text->size) ? settings[dialect].count : 1;
    size_t charsets = dialect != DIALECT_SQLITE && charset_matters(text) ? CHARSETS : 1;
    for (size_t i = 0; i < ways * charsets; i++) {
        struct sql_lexer lexer = {.rest = {text->bytes, text->bytes + text->size},
                                  .dialect = dialect,
                                  .backslashes = settings[dialect].ways[i % ways],
                                  .charset = i / ways};
        bool fits = is_sound(lexer, text->is_cut);
        readings->has_sound_one |= fits;
        /* A faulty statement is likelier than a rare setting, so the default always counts. */
        if (fits || (i == 0 && text->dialect == dialect))
            readings->lexers[readings->count++] = lexer;
    }
}

static void find_readings(struct readings *readings, const struct raw_text *text)
{
    for (enum dialect dialect = DIALECT_MYSQL; dialect < DIALECTS; dialect++)
        if (text->dialect == dialect || text->dialect == DIALECT_UNKNOWN)
            add_readings(readings, text, dialect);
    if (readings->count)
        return;
    for (enum dialect dialect = DIALECT_MYSQL; dialect < DIALECTS; dialect++)
        readings->lexers[readings->count++] =
            (struct sql_lexer){.rest = {text->bytes, text->bytes + text->size}, .dialect = dialect};
}

/* False if nothing after this token can be trusted. */
static bool read_in_step(struct readings *readings, struct token *token)
{
    bool agree = true;
    *token = sql_lexer_next(&readings->lexers[0]);
    for (size_t i = 1; i < readings->count; i++) {
        struct token other = sql_lexer_next(&readings->lexers[i]);
        agree &= other.text.end == token->text.end;
        token->kind = MAX(token->kind, other.kind);
    }
    /* In a faulty statement any quote may be the one that is out of place, as in 'O'Brien'. */
    if (!readings->has_sound_one && token->kind >= TOKEN_NAME_OR_STRING &&
        token->kind != TOKEN_VALUE)
        return false;
    return agree && token->kind < TOKEN_UNCLOSED;
}

static bool is_sign(const struct sql_tokens *tokens, size_t index)
{
    if (!sql_token_is(tokens, index, "- +"))
        return false;
    if (sql_token(tokens, index - 1)->kind == TOKEN_SYMBOL)
        return !sql_token_is(tokens, index - 1, ") ]");
    return index == 0 ||
           sql_token_is(tokens, index - 1,
                        "SELECT WHERE AND OR NOT BETWEEN CASE WHEN THEN ELSE LIMIT OFFSET INTERVAL "
                        "DEFAULT BY LIKE HAVING ON RETURN TO FROM FOR IS DIV MOD");
}

/* A value takes in its sign, its character set, and a string that it continues. */
static void push_value(struct sql_tokens *tokens, struct token token)
{
    bool is_string = token.kind != TOKEN_VALUE;
    while (tokens->list.count) {
        size_t last = tokens->list.count - 1;
        const struct token *before = sql_token(tokens, last);
        if (!is_sign(tokens, last) && !(is_string && before->kind == TOKEN_VALUE) &&
            !sql_token_is(tokens, last, "_binary _utf8 _utf8mb3 _utf8mb4 _latin1 _ascii"))
            break;
        token.text.start = before->text.start;
        tokens->list.count--;
    }
    token.kind = TOKEN_VALUE;
    ARRAY_PUSH(tokens->list, token);
}

void sql_tokens_read(struct sql_tokens *tokens, const struct raw_text *text)
{
    struct readings readings = {0};
    find_readings(&readings, text);
    for (bool goes_on = true; goes_on;) {
        struct token token;
        goes_on = read_in_step(&readings, &token);
        tokens->is_partial = text->is_cut || !goes_on;
        /* A word that is cut may be a string's prefix, and a symbol half of a comment's mark. */
        bool is_whole = goes_on && !(text->is_cut && token.text.end == text->bytes + text->size);
        if (token.kind == TOKEN_END)
            break;
        if (token.kind == TOKEN_VALUE || token.kind == TOKEN_STRING || token.kind == TOKEN_UNCLOSED)
            push_value(tokens, token);
        else if (is_whole && token.kind != TOKEN_SPACE && token.kind != TOKEN_COMMENT)
            ARRAY_PUSH(tokens->list, token);
    }
    while (sql_token_is(tokens, tokens->list.count - 1, ";"))
        tokens->list.count--;
}
