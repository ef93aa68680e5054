#include "output/flame.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <xxhash.h>

#include "base/alloc.h"

static void describe_run(struct buffer *out, const struct profile *profile)
{
    const struct profile_info *info = &profile->info;
    int64_t total = profile_total(profile);
    buffer_append_text(out, output_amount_with_unit(profile, total).text);
    /* Waits are measured, not sampled. */
    if (profile_is_time(info) && info->mode == MODE_CPU && info->period_ns > 1)
        buffer_printf(out, " · %" PRId64 " samples at %.5g Hz", profile_count(profile, total),
                      1e9 / (double)info->period_ns);
    if (info->duration_ns > 0)
        buffer_printf(out, " · recorded for %s", duration_format(info->duration_ns).text);
    time_t start = info->start_epoch_ns / NS_PER_S;
    struct tm parts;
    char date[32];
    if (start > 0 && gmtime_r(&start, &parts) && strftime(date, sizeof(date), "%F %R", &parts))
        buffer_printf(out, " · %s UTC", date);
}

static void describe_comparison(struct buffer *out, const struct profile *before,
                                const struct profile *after, const struct output_options *options)
{
    buffer_printf(out, "before %s, after %s", output_amount(before, profile_total(before)).text,
                  output_amount_with_unit(after, profile_total(after)).text);
    if (options->diff_basis)
        buffer_printf(out, " · before is scaled ×%.3g, to the same %s", options->diff_scale,
                      options->diff_basis);
}

struct flame flame_new(const struct profile *before, const struct profile *after,
                       const struct output_options *options, enum call_detail detail)
{
    static const char *const measures[] = {
        [MODE_CPU] = "CPU time", [MODE_WALL] = "Wall-clock time", [MODE_OFFCPU] = "Off-CPU time"};
    const struct profile_info *info = &after->info;
    const char *untitled = before ? "Differential flame graph" : "Flame graph";
    struct flame flame = {
        .profiles = {[SIDE_AFTER] = after, [SIDE_BEFORE] = before},
        .before_scale = options->diff_basis ? options->diff_scale : 1,
        .tree = call_tree_new(detail),
        .title = info->title ? symbol_string(after->symbols, info->title) : untitled,
    };
    for (enum call_side side = 0; side < SIDE_COUNT && flame.profiles[side]; side++) {
        size_t count;
        profile_entries(flame.profiles[side], &count);
        flame.entry_nodes[side] = xcalloc(count, sizeof(uint32_t));
        call_tree_add(&flame.tree, flame.profiles[side], side, options, flame.entry_nodes[side]);
    }
    call_tree_finish(&flame.tree);

    if (profile_is_time(info))
        buffer_printf(&flame.summary, "%s · ",
                      profile_is_time_of_mode(info) ? measures[info->mode] : info->column.name);
    if (before)
        describe_comparison(&flame.summary, before, after, options);
    else
        describe_run(&flame.summary, after);
    return flame;
}

void flame_free(struct flame *flame)
{
    for (enum call_side side = 0; side < SIDE_COUNT; side++)
        free(flame->entry_nodes[side]);
    call_tree_free(&flame->tree);
    buffer_free(&flame->summary);
}

const char *flame_kind_key(enum function_kind kind)
{
    static const char *const keys[] = {
        [FUNCTION_PHP] = "php",       [FUNCTION_INTERNAL] = "internal",
        [FUNCTION_NATIVE] = "native", [FUNCTION_KERNEL] = "kernel",
        [FUNCTION_MARKER] = "marker", [FUNCTION_WAIT] = "wait",
    };
    return keys[kind];
}

void flame_append_short_name(struct buffer *out, const struct call_name *name)
{
    const char *text = name->text;
    if (*text == '[') {
        buffer_append_text(out, text);
        return;
    }
    /* An escaped byte, \xNN, does not end a namespace. */
    for (const char *at = text; *at && !strchr("/:( ", *at); at++)
        if (*at == '\\' && at[1] && at[1] != 'x')
            text = at + 1;
    while (*text) {
        size_t size = strcspn(text, ":(");
        size += text[size] != '\0';
        const char *slash = *text == '/' ? memrchr(text, '/', size) : NULL;
        const char *start = slash ? slash + 1 : text;
        buffer_append(out, start, text + size - start);
        text += size;
    }
}

unsigned flame_shade(const struct call_name *name)
{
    if (*name->file)
        return XXH3_64bits(name->file, strlen(name->file)) & 0xff;
    return XXH3_64bits(name->text, strcspn(name->text, ":")) & 0xff;
}
