#include "analysis/caller.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "symbol/frames.h"
#include "symbol/markers.h"

/* A folded file may have no paths, and a layer may be installed anywhere: so both are listed. */
static const char *const layer_paths[] = {
    "/vendor/",
    "/usr/share/php/",
    "/wp-includes/class-wpdb.php",
    "/wp-includes/wp-db.php",
    "/wp-content/db.php",
    "/sqlite-database-integration/",
    "/wp-includes/plugin.php",
    "/wp-includes/class-wp-hook.php",
    "/wp-includes/http.php",
    "/wp-includes/Requests/",
    "/includes/libs/rdbms/",
    "/includes/libs/Rdbms/",
    "/includes/HookContainer/",
    "/Core/Database/",
    "/src/Driver/Database/",
};
static const char *const layer_classes[] = {
    "wpdb::",
    "WP_Hook::",
    "WP_Http::",
    "WP_Http_",
    "Wikimedia\\Rdbms\\",
    "MediaWiki\\HookContainer\\",
    "Hooks::run",
    "Drupal\\Core\\Database\\",
    "Doctrine\\DBAL\\",
    "Illuminate\\Database\\",
    "Illuminate\\Events\\",
    "Symfony\\Component\\EventDispatcher\\",
    "Symfony\\Component\\HttpClient\\",
    "GuzzleHttp\\",
    "Predis\\",
};
static const char *const layer_functions[] = {"do_action", "do_action_ref_array", "apply_filters",
                                              "apply_filters_ref_array"};

/* Of two frames, the one with the higher rank is the better answer. */
enum rank {
    NOT_PHP,
    IN_LAYER,
    IN_APPLICATION
};

static enum rank rank_of(const struct symbols *symbols, const struct symbol_function *function)
{
    if (function->kind != FUNCTION_PHP || !function->name)
        return NOT_PHP;
    const char *name = symbol_string(symbols, function->name),
               *file = symbol_string(symbols, function->file);
    /* MediaWiki has such a class in its core, and in many an extension. */
    bool is_layer = strstr(name, "HookRunner::");
    for (size_t i = 0; i < COUNT_OF(layer_paths) && !is_layer; i++)
        is_layer = strstr(*file ? file : name, layer_paths[i]);
    for (size_t i = 0; i < COUNT_OF(layer_classes) && !is_layer; i++)
        is_layer = text_starts_with(name, layer_classes[i]);
    for (size_t i = 0; i < COUNT_OF(layer_functions) && !is_layer; i++)
        is_layer = !strcmp(name, layer_functions[i]);
    return is_layer ? IN_LAYER : IN_APPLICATION;
}

int application_rank(const struct symbols *symbols, uint32_t function)
{
    return rank_of(symbols, symbol_function(symbols, function));
}

static uint32_t leaf_function(const struct symbols *symbols, uint32_t stack)
{
    return symbol_frame(symbols, symbol_stack(symbols, stack)->frame)->function;
}

static bool is_call_marker(const struct symbols *symbols, uint32_t function)
{
    return call_marker_parse(symbol_string(symbols, symbol_function(symbols, function)->name),
                             &(struct call_marker){0});
}

static uint32_t above_the_call(const struct symbols *symbols, uint32_t marker)
{
    return symbol_stack(symbols, symbol_stack(symbols, marker)->caller)->caller;
}

uint32_t application_frame(const struct symbols *symbols, uint32_t stack)
{
    if (is_call_marker(symbols, leaf_function(symbols, stack)))
        stack = above_the_call(symbols, stack);
    uint32_t best = 0;
    for (enum rank best_rank = NOT_PHP; stack && best_rank != IN_APPLICATION;
         stack = symbol_stack(symbols, stack)->caller) {
        enum rank rank = rank_of(symbols, symbol_function(symbols, leaf_function(symbols, stack)));
        if (rank > best_rank) {
            best = stack;
            best_rank = rank;
        }
    }
    return symbol_stack(symbols, best)->frame;
}

uint32_t *application_stacks(const struct symbols *symbols)
{
    struct symbol_sizes sizes = symbol_sizes(symbols);
    struct {
        enum rank rank;
        bool is_marker;
    } *functions = xcalloc(sizes.functions, sizeof(*functions));
    for (uint32_t id = 1; id < sizes.functions; id++) {
        functions[id].rank = rank_of(symbols, symbol_function(symbols, id));
        functions[id].is_marker = is_call_marker(symbols, id);
    }
    uint32_t *best = xcalloc(sizes.stacks, sizeof(*best));
    for (uint32_t id = 1; id < sizes.stacks; id++) {
        uint32_t above = best[symbol_stack(symbols, id)->caller];
        enum rank rank = functions[leaf_function(symbols, id)].rank;
        best[id] = rank && rank >= functions[leaf_function(symbols, above)].rank ? id : above;
    }
    /* Leaves first, as each takes what a shorter stack had before this. */
    for (uint32_t id = sizes.stacks - 1; id; id--)
        if (functions[leaf_function(symbols, id)].is_marker)
            best[id] = best[above_the_call(symbols, id)];
    free(functions);
    return best;
}
