/*
 * One function can have several names: under each release's folder, and in the output of a tool
 * that says less of a closure. This gives it one, so that profiles merge and compare.
 */
#pragma once

#include "base/array.h"
#include "profile/profile.h"

/* Folders that hold the same application. A "*" in one stands for any part of a folder's name. */
typedef ARRAY(const char *) root_list;

/*
 * Either profile may be replaced, and `earlier` may be NULL. With no `roots` they are found from
 * the paths. A file takes the path that the later profile has, or else that of its last release.
 */
void same_code_unite(struct profile **earlier, struct profile **later, const root_list *roots);
