/*
 * The slide is run-time less link-time addresses. A location that names its function is a witness:
 * the true slide puts its address inside the symbol of that name.
 */
#pragma once

#include "binfile/binfile.h"
#include "pprof/file.h"

struct witnesses;

struct witnesses *witnesses_new(const struct pprof_file *profile, struct binfile *binary);
void witnesses_free(struct witnesses *witnesses);
/* One whose function the binary has no symbol for is passed over. */
void witnesses_add(struct witnesses *witnesses, const Pprof__Location *location);
size_t witnesses_count(const struct witnesses *witnesses);
/* Whether enough of them have their address, as it was when added, in their symbol. True of none.
 */
bool witnesses_accept(const struct witnesses *witnesses, uint64_t slide);
/* Finds the one slide that they accept. */
int witnesses_infer(const struct witnesses *witnesses, uint64_t *slide, struct error *error);
