/* Watches the conditions of the sampled processes: often at first, and more rarely as time goes. */
#pragma once

#include "target/tracker.h"

struct lookout;

struct lookout *lookout_new(struct tracker *tracker);
void lookout_free(struct lookout *lookout);
/* INT64_MAX while there is nothing to look at. */
int64_t lookout_due_ns(const struct lookout *lookout);
void lookout_look(struct lookout *lookout, int64_t now_ns);
/* Takes the last look. */
void lookout_finish(struct lookout *lookout, int64_t now_ns);
/* Whole once it has finished. */
const condition_list *lookout_conditions(const struct lookout *lookout);
