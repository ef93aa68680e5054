/* The tokens of a statement that are the same however its server reads it. */
#pragma once

#include "base/array.h"
#include "rule/sql_lexer.h"

/* It has no spaces or comments, and each literal is a TOKEN_VALUE whose text is not to be shown. */
struct sql_tokens {
    ARRAY(struct token) list;
    bool is_partial;
};

/* The caller frees the list. */
void sql_tokens_read(struct sql_tokens *tokens, const struct raw_text *text);
/* Turns into values the words and quoted names that may be values by their place. */
void sql_tokens_hide_values(struct sql_tokens *tokens);

/* A TOKEN_END for an index outside the list, also one that has wrapped below 0. */
const struct token *sql_token(const struct sql_tokens *tokens, size_t index);
/* Whether it is a bare word or a symbol, and among `words` as span_is() takes them. */
bool sql_token_is(const struct sql_tokens *tokens, size_t index, const char *words);
bool sql_token_is_name(const struct sql_tokens *tokens, size_t index);
/* Whether it is the "(" of the columns that follow a table's name. */
bool sql_token_opens_columns(const struct sql_tokens *tokens, size_t index);
