/* The layouts of offsets/, which the build embeds one a line: a name, a space, and the JSON. */
#include "php/layout_schema.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/embed.h"

EMBEDDED(layout_tables);

struct table {
    uint32_t minor;     /* PHP_VERSION_ID / 100 */
    const char *name;   /* "8.2-nts-x86_64 {...": not NUL-terminated, like the next two */
    const char *flavor; /* "-nts-x86_64 {..." */
    const char *end;
};

static bool is_skipped(const struct table *table)
{
    const char *list = getenv("PHPPERF_SKIP_TABLES");
    size_t version_size = table->flavor - table->name;

    if (list && strcmp(list, "all") == 0)
        return true;
    while (list && *list) {
        size_t size = strcspn(list, ", ");

        if (size == version_size && memcmp(list, table->name, size) == 0)
            return true;
        list += size + (list[size] != '\0');
    }
    return false;
}

/* Moves to the next table in order of version. A zeroed one stands before the first. */
static bool next_table(struct table *table)
{
    do {
        char *rest;

        table->name = table->end ? table->end + 1 : layout_tables;
        if (table->name >= layout_tables_end)
            return false;
        table->end = strchrnul(table->name, '\n');
        table->minor = strtoul(table->name, &rest, 10) * 100;
        table->minor += strtoul(rest + 1, &rest, 10);
        table->flavor = rest;
    } while (is_skipped(table));
    return true;
}

static bool load_table(const struct table *table, struct php_layout *layout)
{
    const char *json = strchrnul(table->name, ' ');

    return php_layout_parse(json, table->end - json, layout, NULL) == 0;
}

bool php_layout_nearest_table(const struct php_build *build, struct php_layout *layout)
{
    char name[PHP_BUILD_NAME_SIZE];
    const char *flavor = strchrnul(php_build_name(build, name), '-');
    int wanted = (int)(build->version / 100);
    struct table nearest = {0};

    /* Of two as near, the older: it has no macro that this version lacks. */
    for (struct table table = {0}; next_table(&table);)
        if (strncmp(table.flavor, flavor, strlen(flavor)) == 0 &&
            (!nearest.name || abs((int)table.minor - wanted) < abs((int)nearest.minor - wanted)))
            nearest = table;
    return nearest.name && load_table(&nearest, layout);
}

bool php_layout_table(const struct php_build *build, struct php_layout *layout)
{
    struct php_layout nearest;

    if (!php_layout_nearest_table(build, &nearest) || !php_build_matches(&nearest.build, build))
        return false;
    *layout = nearest;
    return true;
}

bool php_layout_table_at(size_t index, struct php_layout *layout)
{
    for (struct table table = {0}; next_table(&table); index--)
        if (index == 0)
            return load_table(&table, layout);
    return false;
}
