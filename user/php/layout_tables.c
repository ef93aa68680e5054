/* The layouts of offsets/, which the build embeds. */
#include "php/layout.h"

#include <string.h>

#include "base/array.h"

/* In order of version. */
static const struct table {
    int minor;                    /* PHP_VERSION_ID / 100 */
    const char *version, *flavor; /* "8.2", "-nts-x86_64" */
    const char *json;
} tables[] = {
#include "php/layout_tables.inc"
};

static bool is_skipped(const struct table *table)
{
    const char *list = getenv("PHPPERF_SKIP_TABLES");

    if (list && strcmp(list, "all") == 0)
        return true;
    while (list && *list) {
        size_t size = strcspn(list, ", ");

        if (size == strlen(table->version) && memcmp(list, table->version, size) == 0)
            return true;
        list += size + (list[size] != '\0');
    }
    return false;
}

bool php_layout_nearest_table(const struct php_build *build, struct php_layout *layout)
{
    char name[PHP_BUILD_NAME_SIZE];
    const char *flavor = strchrnul(php_build_name(build, name), '-');
    int wanted = (int)(build->version / 100);
    const struct table *nearest = NULL;

    /* Of two as near, the older: it has no macro that this version lacks. */
    for (const struct table *table = tables; table < tables + COUNT_OF(tables); table++)
        if (strcmp(table->flavor, flavor) == 0 && !is_skipped(table) &&
            (!nearest || abs(table->minor - wanted) < abs(nearest->minor - wanted)))
            nearest = table;
    return nearest && php_layout_parse(nearest->json, strlen(nearest->json), layout, NULL) == 0;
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
    for (const struct table *table = tables; table < tables + COUNT_OF(tables); table++)
        if (!is_skipped(table) && index-- == 0)
            return php_layout_parse(table->json, strlen(table->json), layout, NULL) == 0;
    return false;
}
