#include "output/script_json.h"

#include <string.h>

#include "base/alloc.h"
#include "output/flame.h"

/* With no "<" in it, the JSON can neither end its script element nor open a comment. */
static int write_without_tags(const char *bytes, size_t size, void *out)
{
    for (const char *tag; (tag = memchr(bytes, '<', size)); bytes = tag + 1) {
        fwrite(bytes, 1, tag - bytes, out);
        fputs("\\u003c", out);
        size -= tag + 1 - bytes;
    }
    fwrite(bytes, 1, size, out);
    return 0;
}

void script_json_write(FILE *out, const char *prefix, json_t *value)
{
    fputs(prefix, out);
    if (json_dump_callback(value, write_without_tags, out, JSON_COMPACT | JSON_ENCODE_ANY) != 0)
        out_of_memory();
    json_decref(value);
}

void script_json_write_blobs(FILE *out, const char *key, const struct intern_table *table)
{
    fprintf(out, ",\n\"%s\":[", key);
    for (uint32_t id = 0; id < table->count; id++)
        script_json_write(out, id ? "," : "",
                          json_string(INTERNED(struct blob, *table, id)->bytes));
    fputc(']', out);
}

json_t *script_json_name(const struct call_name *name, struct intern_table *files)
{
    struct buffer brief = {0};
    flame_append_short_name(&brief, name);
    json_int_t file = intern_blob(files, name->file, strlen(name->file));
    json_t *row = json_pack(
        "[sssIIi]", name->text, strcmp(buffer_text(&brief), name->text) ? buffer_text(&brief) : "",
        flame_kind_key(name->kind), file, (json_int_t)name->line, (int)flame_shade(name));
    buffer_free(&brief);
    return row;
}
