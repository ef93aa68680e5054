/*
 * The bias is run-time less link-time addresses. The true one puts the address of each location
 * that names its function inside the symbol of that name.
 */
#pragma once

#include "binfile/binfile.h"
#include "pprof/file.h"

struct range {
    uint64_t start, size;
};

struct named_address {
    uint64_t address;
    struct range symbol;
};

struct named_addresses {
    const struct pprof_file *profile;
    struct range *of_function; /* by place in the profile */
    ARRAY(struct named_address) all;
};

struct named_addresses named_addresses_new(const struct pprof_file *profile,
                                           struct binfile *binary);
void named_addresses_free(struct named_addresses *named);
/* One whose function the binary has no symbol for is passed over. */
void named_addresses_add(struct named_addresses *named, const Pprof__Location *location);
/* Whether enough of them lie in their symbol, as they were when added. True of none. */
bool named_addresses_fit(const struct named_addresses *named, uint64_t bias);
/* Finds the one bias that they fit. */
int named_addresses_infer_bias(const struct named_addresses *named, uint64_t *bias,
                               struct error *error);
