/*
 * The input is any text, whose shape must be bounded. It is also a recipe for texts that hold a
 * secret where values go, which must not show, wherever they are cut.
 */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/array.h"
#include "rule/shape.h"

/* No code in a recipe has this letter, so even a part of a secret shows. */
#define SECRET 'Z'
#define PICK(recipe, choices) (choices)[take(recipe) % COUNT_OF(choices)]

struct recipe {
    const uint8_t *at, *end;
};

struct server {
    enum dialect dialect;
    bool escapes, is_gbk;
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static uint8_t take(struct recipe *recipe)
{
    return recipe->at < recipe->end ? *recipe->at++ : 0;
}

static void check(enum shape shape, struct raw_text text, bool has_secret)
{
    char *copy = xcalloc(MAX(text.size, 1), 1); /* so that reading past its end shows */
    text.bytes = memcpy(copy, text.bytes, text.size);
    struct buffer out = {0};
    shape_append(&out, shape, &text);
    if (out.size > MAX_SHAPE_BYTES ||
        (has_secret && out.size && memchr(out.data, SECRET, out.size)) ||
        (has_secret && shape == SHAPE_URL && strchr(buffer_text(&out), 'z')) ||
        (shape == SHAPE_SQL && text.is_cut && out.size &&
         memcmp(out.data + out.size - 3, "...", 3))) {
        fprintf(stderr, "dialect %d, cut %d: %.*s\ngives %s\n", text.dialect, text.is_cut,
                (int)text.size, copy, out.data);
        abort();
    }
    buffer_free(&out);
    free(copy);
}

static void check_whole_and_cut(enum shape shape, const struct buffer *text, enum dialect dialect,
                                size_t cut)
{
    check(shape, (struct raw_text){buffer_text(text), text->size, false, dialect}, true);
    check(shape, (struct raw_text){buffer_text(text), cut % (text->size + 1), true, dialect}, true);
}

/* Up to 15 bytes of `others` and of the secret. */
static void add_secret(struct buffer *text, struct recipe *recipe, const char *others)
{
    for (int count = take(recipe) % 16; count; count--) {
        size_t choice = take(recipe) % (strlen(others) + 4);
        buffer_append(text, choice < strlen(others) ? &others[choice] : &(char){SECRET}, 1);
    }
}

static void add_string(struct buffer *text, struct recipe *recipe, struct server server, char quote)
{
    struct buffer value = {0};
    add_secret(&value, recipe, "'\"`\\ \n-#/*$[](),;G");
    buffer_append(text, &quote, 1);
    for (size_t i = 0; i < value.size; i++) {
        char byte = value.data[i];
        if (byte == quote)
            buffer_append(text, server.escapes && take(recipe) % 2 ? "\\" : &quote, 1);
        if (byte == '\\' && server.escapes)
            buffer_append_text(text, "\\");
        if (byte == 'G')
            buffer_append_text(text, server.is_gbk ? "\xbf\\" : "日");
        else
            buffer_append(text, &byte, 1);
    }
    buffer_append(text, &quote, 1);
    buffer_free(&value);
}

static void add_between(struct buffer *text, struct recipe *recipe, const char *open,
                        const char *others, const char *close)
{
    buffer_append_text(text, open);
    add_secret(text, recipe, others);
    buffer_append_text(text, close);
}

static void add_part(struct buffer *text, struct recipe *recipe, struct server server)
{
    static const char *const code[] = {"SELECT ", " a ",  " IN (",    "(",     ")",
                                       ",",       " = ",  " VALUES ", ";",     " NULL ",
                                       " - ",     "::t ", " :p ",     " 1.5 ", " ? "};
    bool is_mysql = server.dialect == DIALECT_MYSQL,
         is_postgresql = server.dialect == DIALECT_POSTGRESQL;
    switch (take(recipe) % 8) {
    case 0:
        buffer_append_text(text, take(recipe) % 2 ? " N" : " ");
        add_string(text, recipe, server, '\'');
        break;
    case 1:
        server.escapes |= is_postgresql;
        buffer_append_text(text, is_postgresql ? " = E" : " = ");
        add_string(text, recipe, server, is_postgresql ? '\'' : '"');
        buffer_append_text(text, ",");
        break;
    case 2:
        add_between(text, recipe, is_mysql && take(recipe) % 2 ? "#" : "-- ", "'\"`\\ /*$", "\n");
        break;
    case 3:
        add_between(text, recipe, "/* ", "'\"`\\ \n-#$", " */");
        break;
    case 4:
        if (is_postgresql && take(recipe) % 2)
            add_between(text, recipe, " $Z$ ", "'\"`\\ \n-#/*", " $$ $Z$");
        else if (is_postgresql)
            add_between(text, recipe, "/* /* */", "'\"`\\ \n-#$", " */");
        break;
    default:
        buffer_append_text(text, PICK(recipe, code));
    }
}

static void check_statement(struct recipe recipe, size_t cut)
{
    struct server server = {.dialect = DIALECT_MYSQL + take(&recipe) % (DIALECTS - DIALECT_MYSQL)};
    server.escapes = take(&recipe) % 2 && server.dialect != DIALECT_SQLITE;
    server.is_gbk = take(&recipe) % 2 && server.dialect != DIALECT_SQLITE;
    struct buffer text = {0};
    for (int count = 0; count < 40 && recipe.at < recipe.end; count++)
        add_part(&text, &recipe, server);
    check_whole_and_cut(SHAPE_SQL, &text, server.dialect, cut);
    check_whole_and_cut(SHAPE_SQL, &text, DIALECT_UNKNOWN, cut);
    buffer_free(&text);
}

static void check_url(struct recipe recipe, size_t cut)
{
    static const char *const hosts[] = {"@host", "@api.example.com:81/a/", "@[::1]:/a"};
    struct buffer text = {0};
    add_between(&text, &recipe, "https://Z:", "/?#@:;=1", PICK(&recipe, hosts));
    add_between(&text, &recipe, "?", "/?#@:;=&.", "");
    check_whole_and_cut(SHAPE_URL, &text, DIALECT_UNKNOWN, cut);
    check_whole_and_cut(SHAPE_PATH, &text, DIALECT_UNKNOWN, cut);
    buffer_free(&text);
}

static void check_command(struct recipe recipe, size_t cut)
{
    struct buffer text = {0};
    add_between(&text, &recipe, "A='", "\" \\;$(`=/", "' ");
    add_between(&text, &recipe, "B=\"", "' ;(=/", "\\\" Z\" ");
    add_between(&text, &recipe, "run ", "'\" \\;$(`=/", "");
    check_whole_and_cut(SHAPE_COMMAND, &text, DIALECT_UNKNOWN, cut);
    buffer_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    struct raw_text text = {(const char *)data + 2, size - 2, data[0] & 1, data[1] % DIALECTS};
    for (enum shape shape = 0; shape < SHAPES; shape++)
        check(shape, text, false);
    struct recipe recipe = {data + 2, data + size};
    size_t cut = data[0] | data[1] << 8;
    check_statement(recipe, cut);
    check_url(recipe, cut);
    check_command(recipe, cut);
    return 0;
}
