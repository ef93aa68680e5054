/* Chooses the sampling rate that keeps the agent within its share of a core. */
#pragma once

#include <stdbool.h>

struct budget {
    double limit; /* a share of one core; 0 for none */
    int wanted_hz, hz;
    bool was_over; /* in the interval before */
};

/* Takes the share of a core that the last interval used, and returns the rate for the next. */
int budget_review(struct budget *budget, double used);
