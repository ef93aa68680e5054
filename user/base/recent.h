/* A bounded set of label values. Each value is a series in the receiver, which has a limit. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A zeroed one is empty. */
struct recent {
    struct recent_name *names;
};

/* Returns a copy that lasts until it is forgotten, or NULL if it is new and there is no room. */
const char *recent_admit(struct recent *recent, const char *name, size_t limit, int64_t now_ns);
/* Makes room, by forgetting the names that were last used before `ns`. */
void recent_forget(struct recent *recent, int64_t ns);
