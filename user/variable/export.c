#include "variable/export.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "symbol/variable.h"

#define MAX_DEPTH 8
#define MOST_DIGITS 17
/* PHP writes a float with an exponent outside these powers of ten. */
#define LEAST_PLAIN_POWER (-4)
#define MOST_PLAIN_POWER 16

const char *export_type(const struct item *item)
{
    static const char *const types[ITEM_FRAME + 1] = {
        [ITEM_NULL] = "null",     [ITEM_BOOL] = "bool",     [ITEM_INT] = "int",
        [ITEM_FLOAT] = "float",   [ITEM_STRING] = "string", [ITEM_ARRAY] = "array",
        [ITEM_OBJECT] = "object", [ITEM_ENUM] = "enum",     [ITEM_RESOURCE] = "resource",
    };
    return types[item->kind];
}

const char *export_reason(const struct item *item)
{
    static const char *const reasons[ITEM_FRAME + 1] = {
        [ITEM_TORN] = NOTE_TORN,
        [ITEM_IN_JIT] = "may be in a register",
        [ITEM_SENSITIVE] = "sensitive",
        [ITEM_UNSET] = "unset",
        [ITEM_NOT_RUNNING] = NOTE_NOT_RUNNING,
        [ITEM_NOT_FOUND] = "no such variable",
        [ITEM_NO_CLASS] = "class not loaded",
    };
    return reasons[item->kind] ?: "unreadable";
}

static void append_float(struct buffer *out, uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof(value));
    if (!isfinite(value)) {
        buffer_append_text(out, isnan(value) ? "NAN" : value < 0 ? "-INF" : "INF");
        return;
    }
    char text[32];
    int digits = 0;
    do
        snprintf(text, sizeof(text), "%.*e", digits++, value);
    while (digits < MOST_DIGITS && strtod(text, NULL) != value);
    char *exponent = strchr(text, 'e');
    int power = (int)strtol(exponent + 1, NULL, 10);
    if (power < LEAST_PLAIN_POWER || power > MOST_PLAIN_POWER)
        buffer_printf(out, "%.*s%sE%+d", (int)(exponent - text), text, digits == 1 ? ".0" : "",
                      power);
    else
        buffer_printf(out, "%.*f", MAX(digits - 1 - power, 1), value);
}

static void append_integer(struct buffer *out, uint64_t bits)
{
    if ((int64_t)bits == INT64_MIN) /* which PHP would read as a float */
        buffer_printf(out, "%" PRId64 "-1", INT64_MIN + 1);
    else
        buffer_printf(out, "%" PRId64, (int64_t)bits);
}

/* A cut may fall inside a character. */
static size_t whole_characters(const char *bytes, size_t size)
{
    for (size_t back = 1; back <= 3 && back <= size; back++)
        if ((unsigned char)bytes[size - back] >= 0xc0)
            return text_is_clean(bytes + size - back, back) ? size : size - back;
    return size;
}

/* Only double quotes can hold any byte as text. */
static void append_string(struct buffer *out, const char *bytes, size_t size, bool is_cut)
{
    size = is_cut ? whole_characters(bytes, size) : size;
    bool is_plain = text_is_clean(bytes, size);
    const char *special = is_plain ? "'\\" : "\"\\$\n\r\t",
               *escapes = is_plain ? special : "\"\\$nrt";
    buffer_append(out, special, 1);
    size_t start = 0;
    for (size_t i = 0; i < size; i++) {
        const char *found = bytes[i] ? strchr(special, bytes[i]) : NULL;
        if (!found)
            continue;
        text_append_clean(out, bytes + start, i - start);
        buffer_printf(out, "\\%c", escapes[found - special]);
        start = i + 1;
    }
    text_append_clean(out, bytes + start, size - start);
    buffer_append(out, special, 1);
    buffer_append_text(out, is_cut ? "..." : "");
}

/* An anonymous class has its file after a NUL. */
static void append_class(struct buffer *out, const struct node *node)
{
    text_append_clean(out, node->text, strnlen(node->text, node->item->text_size));
}

static void append_case(struct buffer *out, const struct node *node)
{
    const struct node *name = node->members;
    append_class(out, node);
    buffer_append_text(out, "::");
    if (name && name->item->kind == ITEM_STRING)
        text_append_clean(out, name->text, name->item->text_size);
    else
        buffer_append_text(out, "...");
}

static void append_value(struct buffer *out, const struct node *node, int depth);

/* Declared properties go by their place in the object, and all else stays in its order. */
static int by_place(const void *first, const void *second)
{
    const struct node *a = *(const struct node *const *)first,
                      *b = *(const struct node *const *)second;
    return ORDER(a->item->slot - 1, b->item->slot - 1) ?: ORDER(a, b);
}

static void append_members(struct buffer *out, const struct node *node, int depth)
{
    const struct node *members[MAX_MEMBERS];
    size_t count = depth < MAX_DEPTH ? MIN(node->member_count, MAX_MEMBERS) : 0;
    for (size_t i = 0; i < count; i++)
        members[i] = &node->members[i];
    qsort(members, count, sizeof(const struct node *), by_place);
    buffer_append_text(out, "array(");
    for (size_t i = 0; i < count; i++) {
        const struct item *member = members[i]->item;
        buffer_append_text(out, i ? ", " : "");
        if (member->flags & ITEM_HAS_INDEX)
            buffer_printf(out, "%" PRId64, (int64_t)member->index);
        else
            append_string(out, members[i]->name, member->name_size,
                          member->flags & ITEM_NAME_IS_CUT);
        buffer_append_text(out, " => ");
        append_value(out, members[i], depth + 1);
    }
    const struct item *item = node->item;
    if (item->kind == ITEM_ARRAY && item->number > count)
        buffer_printf(out, "%s... %" PRIu64 " more", count ? ", " : "",
                      (uint64_t)item->number - count);
    else if (item->kind != ITEM_ARRAY &&
             (item->flags & (ITEM_IS_WHOLE | ITEM_KEEPS_MORE)) != ITEM_IS_WHOLE)
        buffer_append_text(out, count ? ", ..." : "...");
    buffer_append_text(out, ")");
}

static void append_object(struct buffer *out, const struct node *node, int depth)
{
    static const char plain[] = "stdClass";
    if (node->item->text_size == strlen(plain) && !memcmp(node->text, plain, strlen(plain))) {
        buffer_append_text(out, "(object) ");
        append_members(out, node, depth);
        return;
    }
    buffer_append_text(out, "\\");
    append_class(out, node);
    buffer_append_text(out, "::__set_state(");
    append_members(out, node, depth);
    buffer_append_text(out, ")");
}

static void append_value(struct buffer *out, const struct node *node, int depth)
{
    const struct item *item = node->item;
    switch (item->kind) {
    case ITEM_NULL:
        buffer_append_text(out, "NULL");
        break;
    case ITEM_BOOL:
        buffer_append_text(out, item->number ? "true" : "false");
        break;
    case ITEM_INT:
        append_integer(out, item->number);
        break;
    case ITEM_FLOAT:
        append_float(out, item->number);
        break;
    case ITEM_STRING:
        append_string(out, node->text, item->text_size, item->number > item->text_size);
        if (item->number > item->text_size)
            buffer_printf(out, " (%" PRIu64 " bytes)", (uint64_t)item->number);
        break;
    case ITEM_ARRAY:
        append_members(out, node, depth);
        break;
    case ITEM_OBJECT:
        append_object(out, node, depth);
        break;
    case ITEM_ENUM:
        buffer_append_text(out, "\\");
        append_case(out, node);
        break;
    case ITEM_RESOURCE:
        buffer_printf(out, "resource(%" PRIu64 ")", (uint64_t)item->number);
        break;
    default:
        buffer_printf(out, "[%s]", export_reason(item));
    }
}

void export_value(struct buffer *out, const struct node *node)
{
    append_value(out, node, 0);
}

void export_briefly(struct buffer *out, const struct node *node)
{
    const struct item *item = node->item;
    if (item->kind == ITEM_STRING && item->number > item->text_size) {
        text_append_clean(out, node->text, whole_characters(node->text, item->text_size));
        buffer_append_text(out, "...");
    } else if (item->kind == ITEM_STRING && item->number) {
        text_append_clean(out, node->text, item->text_size);
    } else if (item->kind == ITEM_OBJECT) {
        append_class(out, node);
    } else if (item->kind == ITEM_ENUM) {
        append_case(out, node);
    } else if (item->kind == ITEM_ARRAY) {
        buffer_printf(out, "array(%" PRIu64 ")", (uint64_t)item->number);
    } else {
        export_value(out, node);
    }
}
