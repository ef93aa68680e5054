/* Finds the values that are written like names: bare passwords, and SQLite's "strings". */
#include "rule/sql_tokens.h"

/* What a double-quoted word is when it starts an item of the list that is being read. */
enum items {
    ITEMS_VALUES,
    ITEMS_NAMES,
    ITEMS_ORDER, /* names, if nothing is computed from them */
};

#define MAX_DEPTH 32

static bool is_value(const struct sql_tokens *tokens, size_t index)
{
    enum token_kind kind = sql_token(tokens, index)->kind;
    return kind == TOKEN_VALUE || kind == TOKEN_PARAMETER || sql_token_is(tokens, index, "NULL");
}

/* As in "id" = 1 and "id" NOT IN (1): nobody compares two constants. */
static bool is_compared_with_value(const struct sql_tokens *tokens, size_t index)
{
    if (!sql_token_is(tokens, index - 1, "WHERE AND OR NOT ON HAVING ("))
        return false;
    size_t next = index + 1;
    while (next < index + 4 &&
           sql_token_is(tokens, next, "= == <> != < > <= >= IS NOT LIKE GLOB BETWEEN IN ("))
        next++;
    return next > index + 1 && is_value(tokens, next) &&
           (sql_token(tokens, next + 1)->kind != TOKEN_SYMBOL ||
            sql_token_is(tokens, next + 1, ", ) ;")) &&
           !sql_token_is(tokens, index - 3, "BETWEEN");
}

static bool starts_names(const struct sql_tokens *tokens, size_t index)
{
    return sql_token_is(tokens, index, "SET FROM") && !sql_token_is(tokens, index - 1, "DISTINCT");
}

static bool is_surely_name(const struct sql_tokens *tokens, size_t index, enum items items)
{
    if (sql_token_is(tokens, index + 1, ". (") || starts_names(tokens, index - 1) ||
        sql_token_is(tokens, index - 1,
                     ". AS JOIN UPDATE TABLE INDEX VIEW TRIGGER EXISTS COLUMN REFERENCES") ||
        (sql_token_is(tokens, index - 1, "INTO") && !sql_token_is(tokens, 0, "VACUUM")))
        return true;
    if (items == ITEMS_NAMES && sql_token_is(tokens, index - 1, "( ,"))
        return true;
    if (items == ITEMS_ORDER && sql_token_is(tokens, index - 1, "BY ,"))
        return (index + 1 == tokens->list.count && !tokens->is_partial) ||
               sql_token_is(tokens, index + 1, ", ) ; ASC DESC LIMIT HAVING ORDER COLLATE");
    return is_compared_with_value(tokens, index);
}

static enum items items_after(const struct sql_tokens *tokens, size_t index, enum items before)
{
    if (starts_names(tokens, index))
        return ITEMS_NAMES;
    if (sql_token_is(tokens, index, "BY"))
        return ITEMS_ORDER;
    return sql_token_is(tokens, index, "SELECT VALUES WHERE LIMIT RETURNING ;") ? ITEMS_VALUES
                                                                                : before;
}

static void hide_quoted_strings(struct sql_tokens *tokens)
{
    enum items lists[MAX_DEPTH + 1] = {ITEMS_VALUES};
    size_t depth = 0;
    for (size_t i = 0; i < tokens->list.count; i++) {
        struct token *token = &tokens->list.items[i];
        if (token->kind == TOKEN_NAME_OR_STRING) {
            if (!is_surely_name(tokens, i, depth < MAX_DEPTH ? lists[depth] : ITEMS_VALUES))
                token->kind = TOKEN_VALUE;
        } else if (sql_token_is(tokens, i, "(")) {
            bool has_names = sql_token_opens_columns(tokens, i) ||
                             sql_token_is(tokens, i - 1, "USING CONFLICT KEY UNIQUE");
            depth++;
            lists[MIN(depth, MAX_DEPTH)] = has_names ? ITEMS_NAMES : ITEMS_VALUES;
        } else if (sql_token_is(tokens, i, ")")) {
            depth -= depth > 0;
        } else if (depth < MAX_DEPTH) {
            lists[depth] = items_after(tokens, i, lists[depth]);
        }
    }
}

#define PASSWORD_WORDS "PASSWORD OLD_PASSWORD MASTER_PASSWORD SOURCE_PASSWORD SECRET"
#define KEY_WORDS "KEY REKEY HEXKEY HEXREKEY TEXTKEY TEXTREKEY"

/* In a statement that has spoken of a password. */
static bool is_password(const struct sql_tokens *tokens, size_t index)
{
    if (sql_token_is(tokens, index, "= ( ) , ; FOR") ||
        (sql_token_is(tokens, index, PASSWORD_WORDS) &&
         (is_value(tokens, index + 1) || sql_token_is(tokens, index + 1, "("))))
        return false;
    return sql_token(tokens, index)->kind != TOKEN_PARAMETER &&
           sql_token_is(tokens, index - 1, "BY AS USING REPLACE = ( " PASSWORD_WORDS " " KEY_WORDS);
}

/* A bare password goes on to the next space, whatever symbols it holds. */
static void hide_to_space(struct sql_tokens *tokens, size_t index)
{
    struct token *items = tokens->list.items;
    bool is_bracketed = sql_token_is(tokens, index - 1, "(");
    items[index].kind = TOKEN_VALUE;
    while (++index < tokens->list.count && items[index].text.start == items[index - 1].text.end &&
           !(is_bracketed && sql_token_is(tokens, index, ")")))
        items[index].kind = TOKEN_SPACE;
}

static void hide_passwords(struct sql_tokens *tokens)
{
    /* Where there are columns, "password" is usually one of them. */
    bool has_columns = false, has_keys = false, has_password = false;
    for (size_t i = 0; i < tokens->list.count; i++) {
        enum token_kind kind = sql_token(tokens, i)->kind;
        if (sql_token_is(tokens, i, ";"))
            has_columns = has_keys = has_password = false;
        if (has_password && kind != TOKEN_SPACE && is_password(tokens, i) &&
            (kind != TOKEN_VALUE || !sql_token_is(tokens, i + 1, ", ; )")))
            hide_to_space(tokens, i);
        if (sql_token(tokens, i)->kind != TOKEN_WORD)
            continue;
        has_columns |= sql_token_is(tokens, i, "SELECT INSERT UPDATE DELETE INTO TABLE INDEX");
        has_keys |= sql_token_is(tokens, i, "PRAGMA ATTACH");
        has_password |=
            (sql_token_is(tokens, i, "IDENTIFIED") && sql_token_is(tokens, i + 1, "BY WITH VIA")) ||
            (!has_columns && sql_token_is(tokens, i, PASSWORD_WORDS)) ||
            (has_keys && sql_token_is(tokens, i, KEY_WORDS));
    }
    size_t kept = 0;
    ARRAY_FOR_EACH (token, tokens->list)
        if (token->kind != TOKEN_SPACE)
            tokens->list.items[kept++] = *token;
    tokens->list.count = kept;
}

void sql_tokens_hide_values(struct sql_tokens *tokens)
{
    hide_passwords(tokens);
    ARRAY_FOR_EACH (token, tokens->list) {
        if (token->kind == TOKEN_NAME_OR_STRING) {
            hide_quoted_strings(tokens);
            break;
        }
    }
}
