#include "rule/texts.h"

#include <inttypes.h>
#include <jansson.h>
#include <string.h>

#include "symbol/values.h"

void text_find_values(const struct value *values[MAX_RULE_VALUES], uint32_t number,
                      const struct values_record *record)
{
    static const struct value unknown = {.type = VALUE_IS_UNKNOWN};
    size_t count = 0;
    for (const struct value *value = NULL; (value = values_next(record, value));)
        if (value->call == number && count < MAX_RULE_VALUES)
            values[count++] = value;
    while (count < MAX_RULE_VALUES)
        values[count++] = &unknown;
}

/* The document may have been cut, so only what follows the first such key is parsed. */
static bool append_member(struct buffer *raw, const struct value *value, const char *quoted_key)
{
    const char *start = (const char *)(value + 1), *end = start + value->size;
    const char *at = memmem(start, value->size, quoted_key, strlen(quoted_key));
    if (value->type != VALUE_IS_TEXT || !at)
        return false;
    at += strlen(quoted_key);
    json_t *member = json_loadb(at, end - at, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, NULL);
    bool is_text = json_is_string(member);
    if (is_text)
        buffer_append_text(raw, json_string_value(member));
    json_decref(member);
    return is_text;
}

static bool append_value(struct buffer *raw, const struct rule *rule, const struct value *value)
{
    size_t start = raw->size;
    if (value->type == VALUE_IS_NUMBER)
        buffer_printf(raw, "%" PRId64, (int64_t)value->number);
    else if (value->type == VALUE_IS_TEXT)
        buffer_append(raw, value + 1, value->size);
    else if (value->type == VALUE_IS_OBJECT && rule->shape == SHAPE_NAME)
        /* An anonymous class's name goes on after a NUL. */
        buffer_append(raw, value + 1, strnlen((const char *)(value + 1), value->size));
    else if (value->type != VALUE_IS_EMPTY && value->type != VALUE_IS_FLOAT)
        return false;
    /* A job's name must be whole. */
    return !rule->role || raw->size > start;
}

bool text_join(struct buffer *raw, const struct text_source *source, struct raw_text *text)
{
    const struct rule *rule = source->rule;
    buffer_clear(raw);
    for (size_t i = source->first_part; i < rule->text.count && !text->is_cut; i++) {
        const struct text_part *part = &rule->text.items[i];
        const struct value *value = source->values[part->value];
        if (part->type == PART_OR)
            break;
        if (part->type == PART_LITERAL) {
            buffer_append_text(raw, part->literal);
        } else if (part->type == PART_FUNCTION) {
            buffer_append_text(raw, source->function ?: "?");
        } else if (part->type == PART_MEMBER) {
            if (!append_member(raw, value, part->literal))
                return false;
        } else {
            if (!append_value(raw, rule, value))
                return false;
            text->is_cut = value->type == VALUE_IS_TEXT && value->is_cut;
        }
    }
    text->bytes = buffer_text(raw);
    text->size = raw->size;
    return true;
}

bool text_next(struct text_source *source)
{
    while (source->first_part < source->rule->text.count)
        if (source->rule->text.items[source->first_part++].type == PART_OR)
            return true;
    return false;
}
