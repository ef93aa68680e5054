/* Which service a sample belongs to. */
#pragma once

#include "agent/config.h"
#include "base/recent.h"

#define MAX_SERVICES 100
#define OTHER_SERVICES "[other]"
/* The labels that rules can ask about. */
#define SERVICE_LABELS (LABELS_ALL & ~(LABEL_BIT(LABEL_PID) | LABEL_BIT(LABEL_THREAD)))
/* The kubelet keeps a folder NAMESPACE_NAME_UID here for each pod. */
#define POD_LOGS "/var/log/pods"

/* `values` has NULL for a missing label. The name belongs to `made_up` or to `config`. */
const char *service_name(struct recent *made_up, const struct agent_config *config,
                         const char *const values[LABEL_COUNT], const char *namespace,
                         int64_t now_ns);

struct pod_name {
    char *name, *namespace; /* the caller's to free */
};

/* A cgroup tells only a pod's uid. An unknown pod has that as its name, and no namespace. */
struct pod_name pod_name(const char *logs, const char *uid);

struct pod {
    const char *uid; /* the caller's */
    struct pod_name known;
};

/* Those looked up so far. */
typedef ARRAY(struct pod) pod_list;

/* A NULL uid has no name. The names belong to the list. */
struct pod_name pods_look_up(pod_list *pods, const char *uid);
void pods_free(pod_list *pods);
