/* Splits SQL into tokens as one kind of server does, with one choice of its settings. */
#pragma once

#include "rule/shape.h"
#include "rule/span.h"

/* Where readings differ on a token's kind, the later one here holds. */
enum token_kind {
    TOKEN_END,
    TOKEN_SPACE,
    TOKEN_SYMBOL,
    TOKEN_WORD,
    TOKEN_PARAMETER, /* :name */
    TOKEN_QUOTED_NAME,
    TOKEN_NAME_OR_STRING, /* SQLite's double quotes */
    TOKEN_VALUE,          /* a number or a placeholder */
    TOKEN_STRING,
    TOKEN_COMMENT,
    TOKEN_UNCLOSED, /* a quote that runs to the end of the text */
    TOKEN_DOUBT,    /* there is no telling where it ends */
    TOKEN_STRAY,    /* no statement has this outside quotes */
};

struct token {
    struct span text;
    enum token_kind kind;
};

enum backslashes {
    BACKSLASHES_PLAIN,
    BACKSLASHES_ESCAPE,
    BACKSLASHES_ESCAPE_IN_SINGLE_QUOTES,
};

/* In all but the first, a character's second byte can be that of a backslash or a backtick. */
enum charset {
    CHARSET_ASCII_SAFE,
    CHARSET_GBK,
    CHARSET_BIG5,
    CHARSET_SHIFT_JIS,
    CHARSETS
};

struct sql_lexer {
    struct span rest;
    enum dialect dialect; /* a known one */
    enum backslashes backslashes;
    enum charset charset;
    bool follows_escape_string;
};

struct token sql_lexer_next(struct sql_lexer *lexer);
