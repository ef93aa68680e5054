/* The end of a run: its tally, in words and as JSON. */
#pragma once

#include <stdio.h>

#include "session/session.h"

/* Prints the tally, the source of each layout, and the reason if nothing was kept. */
void summary_print(const struct summary *summary);
void summary_write_json(const struct summary *summary, FILE *out);
/* A launched command's status, else EXIT_SUCCESS unless every PHP found was refused. */
int summary_exit_status(const struct summary *summary);
