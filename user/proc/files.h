/* A target's files are untrusted: these open only regular files, and never leave its root. */
#pragma once

#include "proc/maps.h"

/* Each returns a read-only descriptor or a negative errno. */
int proc_open_in_root(pid_t pid, const char *path);
/* The very file that is mapped, even if it was deleted or replaced since. */
int proc_open_mapped(pid_t pid, const struct proc_mapping *mapping);

/* A mapping's path as the process itself would name it, which differs after chroot(). */
const char *proc_path_in_root(pid_t pid, const char *mapped_path);
/* Equal for processes with one root and mount namespace, which see the same files. 0 if gone. */
uint64_t proc_view_id(pid_t pid);
