#include "symbol/conditions.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"

/* So no sum of two overflows. */
#define LARGEST_NUMBER (INT64_MAX / 2)

enum merging {
    MUST_AGREE,
    SUM,
    LEAST,
    MOST
};

#define FIELD(member) .name = #member, .offset = offsetof(struct conditions, member)

static const struct field {
    const char *name;
    size_t offset;
    enum merging merging;
} fields[] = {
    {FIELD(first_epoch_s), LEAST},     {FIELD(last_epoch_s), MOST},
    {FIELD(role), MUST_AGREE},         {FIELD(opcache), MUST_AGREE},
    {FIELD(has_xdebug), MUST_AGREE},   {FIELD(validates_timestamps), MUST_AGREE},
    {FIELD(revalidate_s), MUST_AGREE}, {FIELD(opcache_bytes), MUST_AGREE},
    {FIELD(opcache_keys), MUST_AGREE}, {FIELD(lacked_memory), MOST},
    {FIELD(lacked_keys), MOST},        {FIELD(memory_restarts), SUM},
    {FIELD(key_restarts), SUM},        {FIELD(manual_restarts), SUM},
    {FIELD(opcache_hits), SUM},        {FIELD(timestamp_checks), SUM},
    {FIELD(quota_watched_ns), SUM},    {FIELD(throttled_ns), SUM},
    {FIELD(quota_periods), SUM},       {FIELD(throttled_periods), SUM},
    {FIELD(max_workers), MUST_AGREE},  {FIELD(pool_looks), SUM},
    {FIELD(pool_watched_ns), SUM},     {FIELD(pool_full_ns), SUM},
};

static int64_t get(const struct conditions *conditions, const struct field *field)
{
    return *(const int64_t *)((const char *)conditions + field->offset);
}

static void set(struct conditions *conditions, const struct field *field, int64_t value)
{
    *(int64_t *)((char *)conditions + field->offset) = MIN(MAX(value, 0), LARGEST_NUMBER);
}

static struct group_name clean_and_cut(const char *text)
{
    struct group_name name = {0};
    char *clean = text_clean_copy(text);
    size_t size = strnlen(clean, sizeof(name.text) - 1);
    while (!text_is_clean(clean, size))
        size--;
    memcpy(name.text, clean, size);
    free(clean);
    return name;
}

struct group_name group_name_of(const char *const values[LABEL_COUNT])
{
    struct buffer text = {0};
    for (enum label label = 0; label < LABEL_COUNT; label++)
        if ((GROUP_LABELS & LABEL_BIT(label)) && values[label] && *values[label])
            buffer_printf(&text, "%s%s %.*s", text.size ? ", " : "", label_key(label),
                          (int)sizeof(struct group_name), values[label]);
    struct group_name name = clean_and_cut(buffer_text(&text));
    buffer_free(&text);
    return name;
}

struct group_name group_name_of_labels(const struct symbols *symbols, uint32_t labels)
{
    const char *values[LABEL_COUNT] = {0};
    for (enum label label = 0; label < LABEL_COUNT; label++)
        if (GROUP_LABELS & LABEL_BIT(label))
            values[label] = symbol_label_value(symbols, labels, label_key(label));
    return group_name_of(values);
}

static bool agree(const struct conditions *a, const struct conditions *b)
{
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++)
        if (field->merging == MUST_AGREE && get(a, field) != get(b, field))
            return false;
    return !strcmp(a->group.text, b->group.text);
}

void conditions_add(condition_list *list, const struct conditions *conditions)
{
    struct conditions added = *conditions;
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++)
        set(&added, field, get(&added, field));
    ARRAY_FOR_EACH (known, *list) {
        if (!agree(known, &added))
            continue;
        for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++) {
            int64_t a = get(known, field), b = get(&added, field);
            set(known, field,
                field->merging == SUM     ? a + b
                : field->merging == LEAST ? MIN(a, b)
                                          : MAX(a, b));
        }
        return;
    }
    if (list->count < MAX_CONDITIONS)
        ARRAY_PUSH(*list, added);
}

void conditions_add_all(condition_list *list, const condition_list *from)
{
    ARRAY_FOR_EACH (conditions, *from)
        conditions_add(list, conditions);
}

bool conditions_touch(const struct conditions *conditions, int64_t since_epoch_ns,
                      int64_t until_epoch_ns)
{
    return conditions->last_epoch_s >= since_epoch_ns / NS_PER_S &&
           (!until_epoch_ns || conditions->first_epoch_s <= until_epoch_ns / NS_PER_S);
}

void conditions_append_text(struct buffer *out, const struct conditions *conditions)
{
    const char *space = "";
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++) {
        if (!get(conditions, field))
            continue;
        buffer_printf(out, "%s%s=%" PRId64, space, field->name, get(conditions, field));
        space = " ";
    }
    buffer_printf(out, ";%s", conditions->group.text);
}

bool conditions_parse(const char *text, struct conditions *conditions)
{
    const char *end = strchr(text, ';');
    if (!end)
        return false;
    *conditions = (struct conditions){.group = clean_and_cut(end + 1)};
    for (; text < end; text += strcspn(text, " ;") + 1) {
        size_t size = strcspn(text, "= ;");
        for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++)
            if (text[size] == '=' && !strncmp(text, field->name, size) && !field->name[size])
                set(conditions, field, strtoll(text + size + 1, NULL, 10));
    }
    return true;
}
