#include "profile/slices.h"

#include "base/array.h"

#define MOST_ENTRIES_PER_STACK 4
/* So many are cheap, however few the stacks. */
#define SPARE_ENTRIES 65536
/* The year 2116. With these, the end of a slice cannot overflow, whatever a file says. */
#define LAST_EPOCH_NS (INT64_MAX / 2)
#define MOST_WIDTH_NS (INT64_MAX / 4)

static int64_t bounded(int64_t epoch_ns)
{
    return MIN(MAX(epoch_ns, 0), LAST_EPOCH_NS);
}

/* An entry holds the low bits of its slice's number since 1970, so earlier ones can be added. */
uint32_t slice_position(const struct slicing *slicing, const struct profile_entry *entry)
{
    return entry->slice - (uint32_t)slicing->first;
}

int64_t slice_start_epoch_ns(const struct slicing *slicing, uint32_t position)
{
    return (slicing->first + position) * slicing->width_ns;
}

uint32_t slice_at(const struct slicing *slicing, int64_t epoch_ns)
{
    return slicing->width_ns ? (uint32_t)(bounded(epoch_ns) / slicing->width_ns) : 0;
}

/* `slicing` must cover the profile's, with slices no shorter. */
static struct profile *copy_with(const struct profile *profile, struct slicing slicing)
{
    const struct slicing *old = &profile->info.slicing;
    struct profile *copy = profile_new_like(profile);
    copy->info.slicing = slicing;
    PROFILE_FOR_EACH (each, profile) {
        struct profile_entry entry = *each;
        entry.slice = slice_at(&slicing, slice_start_epoch_ns(old, slice_position(old, each)));
        profile_add(copy, entry);
    }
    return copy;
}

static void take_entries(struct profile *profile, struct profile *from)
{
    struct intern_table old = profile->entries;
    profile->entries = from->entries;
    profile->info.slicing = from->info.slicing;
    from->entries = old;
    profile_free(from);
}

static struct slicing doubled(struct slicing slicing)
{
    int64_t first = slicing.first / 2, last = (slicing.first + slicing.count - 1) / 2;
    return (struct slicing){slicing.width_ns * 2, first, slicing.count ? last - first + 1 : 0};
}

void slices_begin(struct profile *profile)
{
    profile->info.slicing = (struct slicing){.width_ns = FINEST_SLICE_NS};
}

void slices_drop(struct profile *profile)
{
    if (profile->info.slicing.width_ns)
        take_entries(profile, copy_with(profile, (struct slicing){0}));
}

void slices_cover(struct profile *profile, int64_t start_epoch_ns, int64_t end_epoch_ns,
                  int64_t width_ns)
{
    struct slicing slicing = profile->info.slicing;
    if (!slicing.width_ns)
        return;
    int64_t first = bounded(start_epoch_ns) / slicing.width_ns;
    int64_t last = MAX(bounded(end_epoch_ns) - 1, bounded(start_epoch_ns)) / slicing.width_ns;
    if (slicing.count) {
        first = MIN(first, slicing.first);
        last = MAX(last, slicing.first + slicing.count - 1);
    }
    slicing.first = first;
    slicing.count = last - first + 1;
    while (slicing.count > MAX_SLICES || slicing.width_ns < MIN(width_ns, MOST_WIDTH_NS))
        slicing = doubled(slicing);
    if (slicing.width_ns == profile->info.slicing.width_ns)
        profile->info.slicing = slicing;
    else
        take_entries(profile, copy_with(profile, slicing));
}

void slices_limit_entries(struct profile *profile)
{
    size_t checked = profile->entries_at_check;
    if (!profile->info.slicing.width_ns ||
        profile->entries.count < MAX(SPARE_ENTRIES, checked + checked / 2))
        return;
    struct profile *whole = copy_with(profile, (struct slicing){0});
    size_t most = (size_t)whole->entries.count * MOST_ENTRIES_PER_STACK + SPARE_ENTRIES;
    profile_free(whole);
    while (profile->entries.count > most)
        take_entries(profile, copy_with(profile, doubled(profile->info.slicing)));
    profile->entries_at_check = profile->entries.count;
}

static int64_t part_of(int64_t whole, int64_t part_ns, int64_t span_ns)
{
    return (int64_t)((__int128)whole * part_ns / span_ns);
}

void slices_add(struct profile *profile, struct profile_entry entry, int64_t start_epoch_ns,
                int64_t end_epoch_ns)
{
    const struct slicing *slicing = &profile->info.slicing;
    int64_t start_ns = bounded(start_epoch_ns), end_ns = MAX(bounded(end_epoch_ns), start_ns);
    slices_cover(profile, start_ns, end_ns, 0);
    struct profile_entry rest = entry;
    rest.slice = slice_at(slicing, start_ns);
    for (int64_t at_ns = start_ns; slicing->width_ns && at_ns < end_ns; rest.slice++) {
        int64_t to_edge_ns = slicing->width_ns - at_ns % slicing->width_ns;
        if (to_edge_ns >= end_ns - at_ns)
            break;
        struct profile_entry part = rest;
        part.value = part_of(rest.value, to_edge_ns, end_ns - at_ns);
        part.calls = part_of(rest.calls, to_edge_ns, end_ns - at_ns);
        profile_add(profile, part);
        rest.value -= part.value;
        rest.calls -= part.calls;
        at_ns += to_edge_ns;
    }
    profile_add(profile, rest);
    slices_limit_entries(profile);
}

void slices_from_span(struct profile *profile)
{
    const struct profile_info *info = &profile->info;
    if (info->slicing.width_ns || !info->start_epoch_ns || !info->duration_ns)
        return;
    int64_t end_ns = info->start_epoch_ns + info->duration_ns;
    struct profile *sliced = profile_new_like(profile);
    slices_begin(sliced);
    slices_cover(sliced, info->start_epoch_ns, end_ns, info->duration_ns);
    PROFILE_FOR_EACH (entry, profile)
        slices_add(sliced, *entry, info->start_epoch_ns, end_ns);
    take_entries(profile, sliced);
}
