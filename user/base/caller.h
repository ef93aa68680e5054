/* The user behind sudo, who should own our output and run the command that we launch. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* False unless we are root through sudo. */
bool caller_behind_sudo(uid_t *uid, gid_t *gid);
/* Gives a file or folder that we made to that user, if there is one. */
void caller_give(int fd);
