/*
 * An untrusted ELF file, 64-bit, for x86-64 or arm64. It is read and never mapped, so truncating
 * it cannot raise SIGBUS.
 */
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/error.h"

/* The most that we read of one section, and of all DWARF sections together once uncompressed. */
#define BINFILE_MAX_SECTION (512U << 20)

#if defined(__x86_64__)
#define BINFILE_NATIVE_MACHINE EM_X86_64
#elif defined(__aarch64__)
#define BINFILE_NATIVE_MACHINE EM_AARCH64
#endif

#define MAX_BUILD_ID 64

struct build_id {
    char hex[2 * MAX_BUILD_ID + 1]; /* "" if there is none */
};

struct symbol_table;

struct binfile {
    int fd;     /* to keep it past binfile_close(), set this to -1 */
    char *name; /* for messages */
    uint64_t size;
    Elf *elf; /* each section's size is within the limit, and its bytes within the file */
    GElf_Ehdr header;
    ARRAY(GElf_Phdr) segments;
    struct build_id build_id;
    struct symbol_table *symbols; /* loaded at first use: see binfile/symbols.h */
};

/*
 * Takes over `fd`, also on failure. Returns -ENOEXEC for what is not an ELF file of our two
 * architectures, -EBADMSG for a truncated or corrupt one, -EFBIG past a limit.
 */
int binfile_open(int fd, const char *name, struct binfile **file, struct error *error);
/* For a path that the user gave. A target's files come from proc/files.h. */
int binfile_open_path(const char *path, struct binfile **file, struct error *error);
void binfile_close(struct binfile *file);

/* Of an EM_* number: "x86_64", "aarch64" or "unknown". */
const char *machine_name(uint16_t machine);
/* Fails with -ENOEXEC if this machine cannot run it. */
int binfile_require_native(const struct binfile *file, struct error *error);

/* The first of that type or name, or NULL. A section with no bytes in the file counts as absent. */
const GElf_Phdr *binfile_segment(const struct binfile *file, uint32_t type);
Elf_Scn *binfile_section(const struct binfile *file, const char *name);
/* The one after `section`, or the first for NULL, with its name. */
Elf_Scn *binfile_next_section(const struct binfile *file, Elf_Scn *section, const char **name);

/* Between link-time addresses and file offsets. False if no segment loads that byte. */
bool binfile_address_to_offset(const struct binfile *file, uint64_t address, uint64_t *offset);
bool binfile_offset_to_address(const struct binfile *file, uint64_t offset, uint64_t *address);
/* Reads up to `size` bytes at a link-time address, and returns how many there were. */
size_t binfile_read(const struct binfile *file, uint64_t address, void *out, size_t size);
/* Run-time less link-time addresses, given a mapping of its code: `file_offset` is at `start`. */
bool binfile_load_bias(const struct binfile *file, uint64_t start, uint64_t file_offset,
                       uint64_t *bias);
/* The value of a DT_* entry of the dynamic segment; 0 if absent. */
uint64_t binfile_dynamic_value(const struct binfile *file, int64_t tag);

/* "" if it is longer than MAX_BUILD_ID. */
struct build_id build_id_from_bytes(const void *bytes, size_t size);
