/* Which service a sample belongs to. */
#pragma once

#include "agent/config.h"

/* Each service is a series in the receiver, so scripts with random names must not make more. */
#define MAX_SERVICES 100
#define OTHER_SERVICES "[other]"
#define SERVICE_MEMORY_NS (INT64_C(3600) * 1000000000)

/* The names that we made up and have used lately. A zeroed one is empty. */
struct services {
    struct known_service *known;
};

/* The labels that services_name() reads. */
#define SERVICE_LABELS (LABELS_ALL & ~(LABEL_BIT(LABEL_PID) | LABEL_BIT(LABEL_THREAD)))

/* The name lasts until the next services_forget(), or until `config` is freed. */
const char *services_name(struct services *services, const struct agent_config *config,
                          const struct profile *profile, uint32_t labels, int64_t now_ns);
/* Makes room, by forgetting the names that were last used before `ns`. */
void services_forget(struct services *services, int64_t ns);
