#include "output/table_json.h"

#include <string.h>

#include "symbol/frames.h"

static void set(json_t *object, const char *key, json_t *value)
{
    json_object_set_new(object, key, value ?: json_null());
}

static json_t *text_or_null(const char *text)
{
    return text && *text ? json_string(text) : NULL;
}

static json_t *count_or_null(int64_t count)
{
    return count ? json_integer(count) : NULL;
}

/* In the column's unit. */
static int64_t amount(const struct profile *profile, int64_t value)
{
    return profile_is_time(&profile->info) ? value : profile_count(profile, value);
}

static json_t *share(int64_t part, int64_t whole)
{
    return json_real(whole ? (double)part / (double)whole : 0);
}

static void set_total(json_t *object, const struct profile *profile, int64_t value)
{
    set(object, "total", json_integer(amount(profile, value)));
    set(object, "total_share", share(value, profile_total(profile)));
}

static void set_times(json_t *object, const struct profile *profile, const struct time_row *time)
{
    set(object, "self", json_integer(amount(profile, time->self_ns)));
    set(object, "self_share", share(time->self_ns, profile_total(profile)));
    set_total(object, profile, time->total_ns);
    set(object, "waiting", json_integer(amount(profile, time->self_by_state[THREAD_BLOCKED])));
    set(object, "waiting_for_cpu",
        json_integer(amount(profile, time->self_by_state[THREAD_RUNNABLE])));
}

static void set_place(json_t *object, const struct symbols *symbols, uint32_t frame)
{
    const struct symbol_function *function = symbol_frame_function(symbols, frame);
    set(object, "function", text_or_null(symbol_string(symbols, function->name)));
    set(object, "file", text_or_null(symbol_string(symbols, function->file)));
    set(object, "line", count_or_null(function->file ? symbol_frame(symbols, frame)->line : 0));
}

static json_t *document(const struct profile *profile, const char *table)
{
    const struct profile_info *info = &profile->info;
    json_t *object =
        json_pack("{ss si ss ss ss}", "format", "phpperf report", "version", REPORT_JSON_VERSION,
                  "table", table, "column", info->column.name, "unit", info->column.unit);
    set(object, "title", text_or_null(symbol_string(profile->symbols, info->title)));
    set(object, "total", json_integer(amount(profile, profile_total(profile))));
    set(object, "period_ns", count_or_null(profile_is_time(info) ? info->period_ns : 0));
    set(object, "duration_ns", count_or_null(info->duration_ns));
    set(object, "requests", info->requests ? json_integer(profile->total_requests) : NULL);
    set(object, "call_counts", json_string(call_counts_name(calls_certainty(profile))));
    return object;
}

static json_t *row_json(const struct profile *profile, const struct ranking_query *query,
                        const struct ranking_row *row)
{
    json_t *object = json_object();
    set(object, "name", text_or_null(row->name));
    set_times(object, profile, &row->time);
    if (!strcmp(query->key, FUNCTION_KEY)) {
        if (query->lines)
            set_place(object, profile->symbols, row->time.frame);
        return object;
    }
    bool has_calls = calls_certainty(profile) != CALLS_UNKNOWN;
    set(object, "calls", has_calls ? json_integer(row->time.calls) : NULL);
    set(object, "requests", count_or_null(row->requests));
    set(object, "per_request",
        row->requests ? share(amount(profile, row->time.self_ns), row->requests) : NULL);
    return object;
}

static void set_rows(json_t *object, const struct profile *profile,
                     const struct ranking_query *query, const struct ranking_part *part)
{
    json_t *rows = json_array();
    ARRAY_FOR_EACH (row, part->rows)
        json_array_append_new(rows, row_json(profile, query, row));
    set(object, "rows", rows);
    set(object, "rows_left_out", json_integer((json_int_t)part->rows_left_out));
}

static json_t *part_json(const struct profile *profile, const struct ranking_query *query,
                         const struct ranking_part *part)
{
    json_t *object = json_object(), *labels = json_object();
    for (size_t i = 0; i < query->by_count; i++)
        set(labels, query->by[i],
            text_or_null(symbol_label_value(profile->symbols, part->labels, query->by[i])));
    set(object, "labels", labels);
    set_total(object, profile, part->total_ns);
    set(object, "requests", count_or_null(part->requests));
    set_rows(object, profile, query, part);
    return object;
}

json_t *ranking_json(const struct profile *profile, const struct ranking *ranking)
{
    const struct ranking_query *query = &ranking->query;
    json_t *object = document(profile, query->key);
    if (!query->by_count) {
        set_rows(object, profile, query,
                 ranking->parts.count ? ranking->parts.items : &(struct ranking_part){0});
        return object;
    }
    json_t *groups = json_array();
    ARRAY_FOR_EACH (part, ranking->parts)
        json_array_append_new(groups, part_json(profile, query, part));
    set(object, "groups", groups);
    set(object, "groups_left_out", json_integer((json_int_t)ranking->parts_left_out));
    return object;
}

static json_t *neighbours_json(const struct profile *profile, const struct neighbour_list *list,
                               int64_t whole_ns)
{
    json_t *rows = json_array();
    ARRAY_FOR_EACH (neighbour, list->first) {
        json_t *object = json_pack("{ss}", "name", neighbour->name);
        set_total(object, profile, neighbour->ns);
        set(object, "share_of_function", share(neighbour->ns, whole_ns));
        json_array_append_new(rows, object);
    }
    return rows;
}

json_t *neighbourhoods_json(const struct profile *profile, const struct neighbourhoods *found)
{
    json_t *object = document(profile, "callers"), *rows = json_array();
    ARRAY_FOR_EACH (each, found->first) {
        json_t *row = json_pack("{ss}", "name", each->name);
        set_times(row, profile, &each->time);
        set(row, "rows_overlap", json_boolean(each->callers.overlaps || each->callees.overlaps));
        set(row, "callers", neighbours_json(profile, &each->callers, each->time.total_ns));
        set(row, "callers_left_out", json_integer((json_int_t)each->callers.left_out));
        set(row, "callees", neighbours_json(profile, &each->callees, each->time.total_ns));
        set(row, "callees_left_out", json_integer((json_int_t)each->callees.left_out));
        json_array_append_new(rows, row);
    }
    set(object, "rows", rows);
    set(object, "rows_left_out", json_integer((json_int_t)found->left_out));
    return object;
}

json_t *calls_json(const struct profile *profile, const call_rows *rows, size_t limit)
{
    json_t *object = document(profile, "calls"), *array = json_array();
    size_t count = MIN(rows->count, limit);
    for (const struct call_row *row = rows->items; row < rows->items + count; row++) {
        json_t *item = json_pack("{ss# ss#}", "kind", row->marker.kind, row->marker.kind_size,
                                 "text", row->marker.text, row->marker.text_size);
        set(item, "calls", count_or_null(row->calls));
        set_total(item, profile, row->total_ns);
        set_place(item, profile->symbols, row->frame);
        json_array_append_new(array, item);
    }
    set(object, "rows", array);
    set(object, "rows_left_out", json_integer((json_int_t)(rows->count - count)));
    return object;
}
