#include "base/caller.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"

bool caller_behind_sudo(uid_t *uid, gid_t *gid)
{
    const char *uid_text = getenv("SUDO_UID"), *gid_text = getenv("SUDO_GID");
    long user, group;
    if (getuid() != 0 || !uid_text || !gid_text ||
        !text_to_long(uid_text, 1, UINT32_MAX - 1, &user) ||
        !text_to_long(gid_text, 0, UINT32_MAX - 1, &group))
        return false;
    *uid = user;
    *gid = group;
    return true;
}

void caller_give(int fd)
{
    uid_t uid;
    gid_t gid;
    if (caller_behind_sudo(&uid, &gid) && fchown(fd, uid, gid) != 0)
        log_warning("the output stays root's: %s", strerror(errno));
}
