/*
 * When the values of a profile came about. Its entries are then split by slices of time, which are
 * equally long, and merge in pairs as the run gets longer.
 */
#pragma once

#include "base/clock.h"
#include "profile/profile.h"

/* Every width is this times a power of two, so slices of any two profiles nest. */
#define FINEST_SLICE_NS (NS_PER_S / 64)
#define MAX_SLICES 256

/* For a profile with no entries yet. */
void slices_begin(struct profile *profile);
/* Gives slices to a profile that knows only its start and length: none shorter than that. */
void slices_from_span(struct profile *profile);
void slices_drop(struct profile *profile);

/* Adds an entry, shared out evenly over a time that may be an instant. Without slices, adds it. */
void slices_add(struct profile *profile, struct profile_entry entry, int64_t start_epoch_ns,
                int64_t end_epoch_ns);
/* Has the slices cover this time too, with a width of at least `width_ns`. */
void slices_cover(struct profile *profile, int64_t start_epoch_ns, int64_t end_epoch_ns,
                  int64_t width_ns);
/* Makes the slices longer if they have made the entries over four times as many. */
void slices_limit_entries(struct profile *profile);

/* From 0 to slicing->count - 1. */
uint32_t slice_position(const struct slicing *slicing, const struct profile_entry *entry);
int64_t slice_start_epoch_ns(const struct slicing *slicing, uint32_t position);
/* An entry's `slice` for a time that is covered. */
uint32_t slice_at(const struct slicing *slicing, int64_t epoch_ns);
