#include "binfile/debugfile.h"

#include <elfutils/libdwelf.h>
#include <endian.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "binfile/debuginfod.h"

#define DEBUG_FOLDER "/usr/lib/debug"
#define MAX_LINK_SECTION (2 * PATH_MAX)

static const struct debug_search own_root;

/* What makes a candidate the right file: its build id, or with none the checksum of its bytes. */
struct wanted {
    const struct debug_search *search;
    struct build_id id;
    uint32_t checksum;
    struct binfile *found;
};

/* dwz names a supplement by a path and an id: in .gnu_debugaltlink, or DWARF 5's .debug_sup. */
struct supplement_link {
    const char *path;
    struct build_id id;
    bool is_own_id; /* .debug_sup in the supplement itself */
};

static const Elf_Data *link_section(const struct binfile *file, const char *name)
{
    Elf_Scn *section = binfile_section(file, name);
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header) || header.sh_size > MAX_LINK_SECTION)
        return NULL;
    const Elf_Data *data = elf_rawdata(section, NULL);
    return data && data->d_buf ? data : NULL;
}

static struct supplement_link read_supplement_link(const struct binfile *file)
{
    struct supplement_link link = {0};
    const Elf_Data *gnu = link_section(file, ".gnu_debugaltlink");
    const Elf_Data *data = gnu ? gnu : link_section(file, ".debug_sup");
    size_t before_path = gnu ? 0 : 3; /* a version and the flag "is a supplement" */
    size_t before_id = gnu ? 1 : 2;   /* the path's NUL, and the id's size */
    if (!data || data->d_size <= before_path)
        return link;
    const char *bytes = data->d_buf;
    size_t id = before_path + strnlen(bytes + before_path, data->d_size - before_path) + before_id;
    if (id >= data->d_size)
        return link;
    link.path = bytes + before_path;
    link.id = build_id_from_bytes(bytes + id, data->d_size - id);
    link.is_own_id = !gnu && bytes[2];
    return link;
}

static bool has_checksum(const struct binfile *file, uint32_t expected)
{
    if (file->size > BINFILE_MAX_SECTION)
        return false;
    unsigned char chunk[1 << 16];
    uLong checksum = 0;
    for (uint64_t offset = 0; offset < file->size; offset += sizeof(chunk)) {
        ssize_t size = pread(file->fd, chunk, sizeof(chunk), (off_t)offset);
        if (size <= 0)
            return false;
        checksum = crc32(checksum, chunk, size);
    }
    return checksum == expected;
}

static void consider(struct wanted *wanted, struct binfile *candidate)
{
    if (!candidate)
        return;
    struct supplement_link link = read_supplement_link(candidate);
    const struct build_id *id = link.is_own_id ? &link.id : &candidate->build_id;
    if (wanted->id.hex[0] ? strcmp(id->hex, wanted->id.hex) == 0
                          : has_checksum(candidate, wanted->checksum))
        wanted->found = candidate;
    else
        binfile_close(candidate);
}

__attribute__((format(printf, 3, 4))) static void
try_path(struct wanted *wanted, const struct debug_search *root, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(path, sizeof(path), format, arguments);
    va_end(arguments);
    if (wanted->found || size >= (int)sizeof(path))
        return;
    struct binfile *candidate = NULL;
    if (root->open_in_root) {
        int fd = root->open_in_root(root->pid, path);
        if (fd >= 0)
            binfile_open(fd, path, &candidate, NULL);
    } else {
        binfile_open_path(path, &candidate, NULL);
    }
    consider(wanted, candidate);
}

/* Our own folder is tried too: all that a target chooses of that path is hex digits. */
static void try_build_id(struct wanted *wanted)
{
    const char *hex = wanted->id.hex;
    const struct debug_search *roots[] = {wanted->search, &own_root};
    for (size_t i = 0; hex[0] && i < COUNT_OF(roots); i++)
        try_path(wanted, roots[i], DEBUG_FOLDER "/.build-id/%.2s/%s.debug", hex, hex + 2);
}

static void try_debuginfod(struct wanted *wanted)
{
    if (!wanted->found && wanted->search->debuginfod && wanted->id.hex[0])
        consider(wanted, debuginfod_fetch(&wanted->id));
}

/* With the last slash. */
static int folder_size(const char *path)
{
    return (int)(basename(path) - path);
}

static void try_debug_link(struct wanted *wanted, const struct binfile *binary, const char *path)
{
    if (!link_section(binary, ".gnu_debuglink"))
        return;
    const char *name = dwelf_elf_gnu_debuglink(binary->elf, &wanted->checksum);
    if (!name || strchr(name, '/'))
        return;
    if (strcmp(name, basename(path)) != 0)
        try_path(wanted, wanted->search, "%.*s%s", folder_size(path), path, name);
    try_path(wanted, wanted->search, "%.*s.debug/%s", folder_size(path), path, name);
    try_path(wanted, wanted->search, DEBUG_FOLDER "%.*s%s", folder_size(path), path, name);
}

struct binfile *debugfile_find(const struct binfile *binary, const char *path,
                               const struct debug_search *search)
{
    struct wanted wanted = {.search = search, .id = binary->build_id};
    try_build_id(&wanted);
    try_debug_link(&wanted, binary, path);
    try_debuginfod(&wanted);
    return wanted.found;
}

bool debugfile_is_supplement(const struct binfile *file)
{
    return file->header.e_type == ET_REL && !binfile_section(file, ".symtab");
}

struct build_id debugfile_wanted_supplement(const struct binfile *file)
{
    struct supplement_link link = read_supplement_link(file);
    return link.is_own_id ? (struct build_id){0} : link.id;
}

static struct binfile *find_supplement(const struct binfile *file,
                                       const struct debug_search *search)
{
    struct supplement_link link = read_supplement_link(file);
    struct wanted wanted = {.search = search, .id = link.id};
    if (search->supplement)
        try_path(&wanted, &own_root, "%s", search->supplement);
    const char *beside = file->name;
    try_path(&wanted, search, "%.*s%s", link.path[0] == '/' ? 0 : folder_size(beside), beside,
             link.path);
    try_build_id(&wanted);

    /* A debug package that was unpacked elsewhere, or a debug file reached through a link. */
    const char *hidden = strstr(link.path, ".dwz/");
    if (hidden) {
        try_path(&wanted, search, DEBUG_FOLDER "/%s", hidden);
        for (const char *slash = beside; (slash = strchr(slash, '/')); slash++)
            try_path(&wanted, search, "%.*s/%s", (int)(slash - beside), beside, hidden);
    }
    try_path(&wanted, search, "%.*s%s", folder_size(beside), beside, basename(link.path));
    try_debuginfod(&wanted);
    return wanted.found;
}

/* What a section takes in memory once libdw has inflated it. */
static uint64_t loaded_size(Elf_Scn *section, const GElf_Shdr *header, const char *name)
{
    uint64_t inflated = 0;
    GElf_Chdr compression;
    if ((header->sh_flags & SHF_COMPRESSED) && gelf_getchdr(section, &compression)) {
        inflated = compression.ch_size;
    } else if (strstr(name, ".zdebug")) {
        const Elf_Data *data = elf_getdata(section, NULL); /* "ZLIB", then the size */
        if (data && data->d_buf && data->d_size >= 4 + sizeof(inflated))
            memcpy(&inflated, (const char *)data->d_buf + 4, sizeof(inflated));
        inflated = be64toh(inflated);
    }
    return header->sh_size + MIN(inflated, BINFILE_MAX_SECTION);
}

static int check_dwarf_sections(const struct binfile *file, struct error *error)
{
    uint64_t total = 0;
    const char *name;
    for (Elf_Scn *section = NULL; (section = binfile_next_section(file, section, &name));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) ||
            (!strstr(name, "debug") && header.sh_type != SHT_GROUP))
            continue;
        total += loaded_size(section, &header, name);
        bool is_packed_twice = (header.sh_flags & SHF_COMPRESSED) && strstr(name, ".zdebug");
        if (total > BINFILE_MAX_SECTION || is_packed_twice)
            return FAIL(error, EFBIG, "the DWARF in %s is over the limit of %u MiB", file->name,
                        BINFILE_MAX_SECTION >> 20);
    }
    return 0;
}

/* libdw hands out strings without checking that they end within their section. */
static void terminate_strings(const struct binfile *file)
{
    static const char *const holders[] = {"debug_str", "debug_line_str", "debug_info",
                                          "debug_types"};
    const char *name;
    for (Elf_Scn *section = NULL; (section = binfile_next_section(file, section, &name));) {
        for (size_t i = 0; i < COUNT_OF(holders); i++) {
            bool holds = strstr(name, holders[i]) && !strstr(name, "offsets");
            Elf_Data *data = holds ? elf_getdata(section, NULL) : NULL;
            if (data && data->d_buf && data->d_size)
                ((char *)data->d_buf)[data->d_size - 1] = '\0';
        }
    }
}

static int begin_dwarf(const struct binfile *file, Dwarf **dwarf, struct error *error)
{
    if (!binfile_section(file, ".debug_info") && !binfile_section(file, ".zdebug_info") &&
        !(debugfile_is_supplement(file) && binfile_section(file, ".debug_str")))
        return FAIL(error, ENODATA, "%s has no DWARF", file->name);
    int status = check_dwarf_sections(file, error);
    if (status < 0)
        return status;
    *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    if (!*dwarf)
        return FAIL(error, EBADMSG, "cannot read the DWARF in %s: %s", file->name,
                    dwarf_errmsg(-1));
    terminate_strings(file);
    /* With no supplement set, libdw would follow any link that it finds, in our root. */
    dwarf_setalt(*dwarf, *dwarf);
    return 0;
}

static int open_supplement(const struct binfile *file, const struct debug_search *search,
                           struct debug_dwarf *dwarf, struct error *error)
{
    dwarf->supplement_file = find_supplement(file, search);
    if (!dwarf->supplement_file)
        return FAIL(error, ENOENT,
                    "%s needs its dwz supplement %s (build id %s); install the whole debug "
                    "package, or put that file beside it",
                    file->name, read_supplement_link(file).path,
                    debugfile_wanted_supplement(file).hex);
    int status = begin_dwarf(dwarf->supplement_file, &dwarf->supplement, error);
    if (status == 0)
        dwarf_setalt(dwarf->dwarf, dwarf->supplement);
    return status;
}

int debug_dwarf_open(const struct binfile *file, const struct debug_search *search,
                     struct debug_dwarf *dwarf, struct error *error)
{
    *dwarf = (struct debug_dwarf){0};
    int status = begin_dwarf(file, &dwarf->dwarf, error);
    if (status == 0 && debugfile_wanted_supplement(file).hex[0])
        status = open_supplement(file, search, dwarf, error);
    if (status < 0)
        debug_dwarf_close(dwarf);
    return status;
}

void debug_dwarf_close(struct debug_dwarf *dwarf)
{
    dwarf_end(dwarf->dwarf);
    dwarf_end(dwarf->supplement);
    binfile_close(dwarf->supplement_file);
    *dwarf = (struct debug_dwarf){0};
}
