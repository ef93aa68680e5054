/* Moving data between profiles, whose ids differ. */
#pragma once

#include "profile/profile.h"

/* Chooses entries. A NULL filter keeps them all. */
struct profile_filter {
    bool (*keeps)(const struct profile *profile, const struct profile_entry *entry, void *context);
    void *context;
};

static inline bool profile_filter_keeps(const struct profile_filter *filter,
                                        const struct profile *profile,
                                        const struct profile_entry *entry)
{
    return !filter || filter->keeps(profile, entry, filter->context);
}

/* Turns ids of `from` into ids of `into`, copying each thing once. `from` may go on growing. */
struct profile_copier;

struct profile_copier *profile_copier_new(struct profile *into, const struct profile *from);
void profile_copier_free(struct profile_copier *copier);
uint32_t profile_copy_frame(struct profile_copier *copier, uint32_t frame);
uint32_t profile_copy_stack(struct profile_copier *copier, uint32_t stack);
uint32_t profile_copy_labels(struct profile_copier *copier, uint32_t labels);

/* Adds the chosen entries of `from` to `into`, whose info stays as it is. */
void profile_merge(struct profile *into, const struct profile *from,
                   const struct profile_filter *filter);
/* A profile with the info of `from` and no entries. */
struct profile *profile_new_like(const struct profile *from);
