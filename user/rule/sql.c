/* Collapses a statement's lists, and writes its tokens with spacing that depends on them alone. */
#include "rule/sql.h"

#include "base/alloc.h"
#include "rule/sql_tokens.h"

struct statement {
    struct sql_tokens tokens, shown;
    /* Where each token's bracket closes, or the count of tokens. Other tokens close themselves. */
    size_t *closes;
    bool *is_dropped;
};

/* This is asked of most tokens, and is quicker than sql_token_is(). */
static bool is_mark(const struct sql_tokens *tokens, size_t index, const char *marks)
{
    const struct token *token = sql_token(tokens, index);
    return token->kind == TOKEN_SYMBOL && byte_in(*token->text.start, marks);
}

static void match_brackets(struct statement *statement)
{
    const struct sql_tokens *tokens = &statement->tokens;
    ARRAY(size_t) open = {0};
    for (size_t i = 0; i < tokens->list.count; i++) {
        statement->closes[i] = i;
        if (is_mark(tokens, i, "([")) {
            statement->closes[i] = tokens->list.count;
            ARRAY_PUSH(open, i);
        } else if (open.count && is_mark(tokens, i, ")]")) {
            statement->closes[open.items[--open.count]] = i;
        }
    }
    ARRAY_FREE(open);
}

static void show(struct statement *statement, enum token_kind kind, const char *text)
{
    ARRAY_PUSH(statement->shown.list, (struct token){{text, text + strlen(text)}, kind});
}

static void drop(struct statement *statement, size_t start, size_t end)
{
    for (; start < MIN(end, statement->tokens.list.count); start++)
        statement->is_dropped[start] = true;
}

static bool is_constant(const struct sql_tokens *tokens, size_t index)
{
    return sql_token(tokens, index)->kind == TOKEN_VALUE ||
           (sql_token_is(tokens, index, "NULL TRUE FALSE") && is_mark(tokens, index - 1, "([,"));
}

static bool are_alike(const struct sql_tokens *tokens, size_t a, size_t b, size_t count)
{
    for (; count; count--, a++, b++) {
        const struct token *one = sql_token(tokens, a), *other = sql_token(tokens, b);
        if ((is_constant(tokens, a) && is_constant(tokens, b)) ||
            (one->kind == TOKEN_PARAMETER && other->kind == TOKEN_PARAMETER))
            continue;
        if (one->kind != other->kind || span_size(one->text) != span_size(other->text) ||
            memcmp(one->text.start, other->text.start, span_size(one->text)))
            return false;
    }
    return true;
}

/* Drops each item that is like the one before. True if it is cut, but what stays is whole. */
static bool collapse_list(struct statement *statement, size_t open)
{
    const struct sql_tokens *tokens = &statement->tokens;
    size_t close = statement->closes[open], before = 0, before_size = 0;
    for (size_t start = open + 1, end; start <= close; start = end + 1) {
        for (end = start; end < close && !is_mark(tokens, end, ",");)
            end = MIN(statement->closes[end] + 1, close);
        if (end == tokens->list.count && tokens->is_partial) {
            if (before)
                drop(statement, start - 1, end);
            return before || (start < end && statement->closes[start] == end - 1 &&
                              (is_constant(tokens, start) || is_mark(tokens, start, "([")));
        }
        if (before && end - start == before_size && are_alike(tokens, before, start, before_size))
            drop(statement, start - 1, end);
        before = start;
        before_size = end - start;
    }
    return false;
}

static bool opens_list(const struct sql_tokens *tokens, size_t index)
{
    return is_mark(tokens, index, "([") && sql_token_is(tokens, index - 1, "IN ARRAY FIELD") &&
           !sql_token_is(tokens, index + 1, "SELECT WITH VALUES");
}

/* Not MySQL's function of that name, as in "a = VALUES(a)". */
static bool starts_rows(const struct sql_tokens *tokens, size_t index)
{
    if (sql_token_is(tokens, index, "VALUE"))
        return sql_token_is(tokens, 0, "INSERT REPLACE") &&
               (is_mark(tokens, index - 1, ")") || sql_token_is(tokens, index - 2, "INTO"));
    if (!sql_token_is(tokens, index, "VALUES"))
        return false;
    bool is_operand =
        sql_token(tokens, index - 1)->kind == TOKEN_SYMBOL && !is_mark(tokens, index - 1, ");");
    return !(is_operand && sql_token_is_name(tokens, index + 2) && is_mark(tokens, index + 3, ")"));
}

/* Only the first row stays, and as "(?)" unless it has a subquery or named parameters. */
static void collapse_rows(struct statement *statement, size_t start)
{
    const struct sql_tokens *tokens = &statement->tokens;
    size_t count = tokens->list.count, open = start + sql_token_is(tokens, start, "ROW");
    if (!is_mark(tokens, open, "("))
        return;
    size_t first_end = MIN(statement->closes[open] + 1, count), end = first_end;
    while (is_mark(tokens, end, ",")) {
        size_t next = end + 1 + sql_token_is(tokens, end + 1, "ROW");
        if (next < count && !is_mark(tokens, next, "("))
            break;
        end = next < count ? statement->closes[next] + 1 : count;
    }
    drop(statement, first_end, end);
    for (size_t i = open; i < first_end; i++)
        if (sql_token(tokens, i)->kind == TOKEN_PARAMETER || sql_token_is(tokens, i, "SELECT"))
            return;
    drop(statement, start, first_end);
    show(statement, TOKEN_SYMBOL, "(");
    show(statement, TOKEN_VALUE, "?");
    show(statement, TOKEN_SYMBOL, ")");
}

static void collapse(struct statement *statement)
{
    const struct sql_tokens *tokens = &statement->tokens;
    size_t lists_end = 0, rows_end = 0;
    const char *missing_bracket = NULL;
    for (size_t i = 0; i < tokens->list.count; i++) {
        if (statement->is_dropped[i])
            continue;
        if (sql_token(tokens, i)->kind == TOKEN_VALUE || (i < lists_end && is_constant(tokens, i)))
            show(statement, TOKEN_VALUE, "?");
        else
            ARRAY_PUSH(statement->shown.list, tokens->list.items[i]);
        if (opens_list(tokens, i)) {
            lists_end = MAX(lists_end, statement->closes[i]);
            if (collapse_list(statement, i))
                missing_bracket = is_mark(tokens, i, "(") ? ")" : "]";
        } else if (i >= rows_end && i + 1 < tokens->list.count && starts_rows(tokens, i)) {
            /* Looking for rows inside rows would take quadratic time. */
            rows_end =
                statement
                    ->closes[i + 1 +
                             (i + 2 < tokens->list.count && sql_token_is(tokens, i + 1, "ROW"))];
            collapse_rows(statement, i + 1);
        }
    }
    if (missing_bracket)
        show(statement, TOKEN_SYMBOL, missing_bracket);
}

static bool is_call(const struct sql_tokens *tokens, size_t open)
{
    return sql_token(tokens, open - 1)->kind == TOKEN_WORD && !starts_rows(tokens, open - 1) &&
           !sql_token_opens_columns(tokens, open) &&
           !sql_token_is(tokens, open - 1,
                         "IN AND OR NOT ON WHERE FROM JOIN AS EXISTS SELECT USING UNION ALL ANY BY "
                         "SET KEY INDEX UNIQUE CHECK OVER FILTER WHEN THEN ELSE CASE HAVING LIKE "
                         "BETWEEN CONFLICT DISTINCT EXCEPT INTERSECT LATERAL DEFAULT AGAINST GROUP "
                         "LIMIT RETURNING WITH IS EXPLAIN");
}

static bool has_space_before(const struct sql_tokens *tokens, size_t index, enum dialect dialect)
{
    if (index == 0 || is_mark(tokens, index, ",;)].") || is_mark(tokens, index - 1, "([.") ||
        sql_token_is(tokens, index, ":: :") || sql_token_is(tokens, index - 1, ":: :"))
        return false;
    if (dialect != DIALECT_POSTGRESQL && sql_token_is(tokens, index - 1, "@ @@"))
        return false;
    if (is_mark(tokens, index, "["))
        return is_mark(tokens, index - 1, ",");
    return !is_mark(tokens, index, "(") || !is_call(tokens, index);
}

void sql_append_shape(struct buffer *out, const struct raw_text *text)
{
    struct statement statement = {0};
    sql_tokens_read(&statement.tokens, text);
    sql_tokens_hide_values(&statement.tokens);
    statement.closes = xcalloc(statement.tokens.list.count + 1, sizeof(size_t));
    statement.is_dropped = xcalloc(statement.tokens.list.count + 1, sizeof(bool));
    match_brackets(&statement);
    collapse(&statement);
    for (size_t i = 0; i < statement.shown.list.count; i++) {
        struct span token = statement.shown.list.items[i].text;
        if (has_space_before(&statement.shown, i, text->dialect))
            buffer_append_text(out, " ");
        buffer_append(out, token.start, span_size(token));
    }
    if (statement.shown.list.count && statement.tokens.is_partial)
        buffer_append_text(out, "...");
    ARRAY_FREE(statement.tokens.list);
    ARRAY_FREE(statement.shown.list);
    free(statement.closes);
    free(statement.is_dropped);
}
