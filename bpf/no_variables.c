// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* In place of variables/: code that never runs would still slow the loading of each program. */
#include "bpf/variables/state.h"

GLOBAL int walk_variables(walk_handle handle)
{
    return 0;
}
