/* Finding a binary's separate debug file, and opening DWARF with its dwz supplement. */
#pragma once

#include <elfutils/libdw.h>
#include <sys/types.h>

#include "binfile/binfile.h"

/* Where to look. Zeroed, it looks in our own root, for a binary that the user named. */
struct debug_search {
    /* For a target's binary: proc_open_in_root and its process. */
    int (*open_in_root)(pid_t pid, const char *path);
    pid_t pid;
    const char *supplement; /* a dwz file that the user gave; used if its id is the one wanted */
    bool debuginfod;
};

/*
 * Looks by build id, by debug link beside `path` (the binary's, in that root), and last with
 * debuginfod. Returns NULL if no file of this very build is found.
 */
struct binfile *debugfile_find(const struct binfile *binary, const char *path,
                               const struct debug_search *search);
/* A dwz supplement holds the types that several debug files share, and describes no one binary. */
bool debugfile_is_supplement(const struct binfile *file);
/* The id of the supplement that `file` needs; "" if none. */
struct build_id debugfile_wanted_supplement(const struct binfile *file);

/*
 * libdw opens files by itself, at paths from the DWARF, in two cases. This settles the first, the
 * supplement. For the second, split units, always pass NULL as `subdie` to dwarf_get_units() and
 * dwarf_cu_info().
 */
struct debug_dwarf {
    Dwarf *dwarf;
    Dwarf *supplement; /* NULL if it needs none */
    struct binfile *supplement_file;
};

/*
 * `file` must outlive `dwarf`, and its name is its path in the search's root. Returns -ENODATA if
 * it has no DWARF, -ENOENT if its supplement is not found, -EFBIG past BINFILE_MAX_SECTION.
 */
int debug_dwarf_open(const struct binfile *file, const struct debug_search *search,
                     struct debug_dwarf *dwarf, struct error *error);
void debug_dwarf_close(struct debug_dwarf *dwarf);
