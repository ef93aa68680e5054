/* The table of all that a finding can be about. findings.c goes through it. */
#pragma once

#include "analysis/costs.h"
#include "analysis/findings.h"
#include "analysis/repetition.h"

/* What is known of one fault in one run. */
struct proof {
    const struct profile_info *info;
    const struct costs *costs;
    const struct repetition *repetition;
    int64_t ns[COSTS]; /* in the groups that have the fault */
    /* Of the one among those that it costs most. */
    const struct cost_group *group;
    const struct conditions *conditions;
    /* These start as the table has them. */
    enum share_bound bound;
    const char *search;
    struct buffer evidence;
};

#define COST_BIT(cost) (1U << (cost))

struct fault {
    const char *id, *title, *remedy, *search;
    /* Whether a group has it; NULL if stacks alone prove it. Unknown conditions are all zeros. */
    bool (*holds)(const struct cost_group *group, const struct conditions *conditions);
    /* Its time: COST_BITs, or else what this function gives. */
    unsigned costs;
    int64_t (*measure)(const struct proof *proof);
    enum share_bound bound;
    double least_share;           /* of one group's time, or of the whole */
    bool is_proved_by_conditions; /* so with less time than that, its share is unknown */
    /* Appends sentences to the evidence. */
    void (*explain)(struct proof *proof);
};

const struct fault *faults_all(size_t *count);
