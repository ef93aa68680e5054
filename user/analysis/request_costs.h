/* The costs of any number of requests, in bounded memory. */
#pragma once

#include "analysis/costs.h"
#include "request/record.h"

/* A zeroed one is empty. */
struct request_costs {
    struct costs costs;
    struct profile *batch; /* those that are not in `costs` yet, in their own store */
};

void request_costs_add(struct request_costs *sum, const struct request_record *request);
/* Of all that were added. */
const struct costs *request_costs_total(struct request_costs *sum);
void request_costs_free(struct request_costs *sum);
