#include "binfile/binfile.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "binfile/symbols.h"

#define MAX_SEGMENTS 256
#define MAX_SECTIONS 4096
#define MAX_METADATA (4U << 20) /* all notes together; the section names */
#define MAX_DYNAMIC_ENTRIES 1024

#define GET_AGAIN "; copy or install it again"

static bool is_within(uint64_t offset, uint64_t size, uint64_t limit)
{
    return offset <= limit && size <= limit - offset;
}

static bool is_mach_o(const unsigned char *start)
{
    return memcmp(start, "\xcf\xfa\xed\xfe", 4) == 0 || memcmp(start, "\xce\xfa\xed\xfe", 4) == 0 ||
           memcmp(start, "\xca\xfe\xba\xbe", 4) == 0;
}

static int fail_truncated(const struct binfile *file, struct error *error)
{
    return FAIL(error, EBADMSG, "%s is truncated or corrupt: it names bytes past its end" GET_AGAIN,
                file->name);
}

static int fail_corrupt(const struct binfile *file, struct error *error)
{
    return FAIL(error, EBADMSG, "%s is a corrupt ELF file" GET_AGAIN, file->name);
}

/* Ahead of libelf, which allocates for whatever counts the header claims. */
static int read_header(struct binfile *file, struct error *error)
{
    GElf_Ehdr *header = &file->header;
    ssize_t size = pread(file->fd, header, sizeof(*header), 0);
    if (size < 0)
        return FAIL(error, errno, "cannot read %s: %m", file->name);
    if (is_mach_o(header->e_ident))
        return FAIL(error, ENOEXEC, "%s is a Mach-O file, for macOS; give a Linux ELF file",
                    file->name);
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return FAIL(error, ENOEXEC, "%s is not an ELF file; give a program, library or debug file",
                    file->name);
    if ((size_t)size < sizeof(*header))
        return fail_truncated(file, error);
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
        (header->e_machine != EM_X86_64 && header->e_machine != EM_AARCH64))
        return FAIL(error, ENOEXEC,
                    "%s is for another architecture; phpperf reads 64-bit x86-64 and arm64 files",
                    file->name);
    bool has_extended_count = header->e_shoff && !header->e_shnum;
    if (header->e_phnum > MAX_SEGMENTS || header->e_shnum > MAX_SECTIONS || has_extended_count)
        return FAIL(error, EFBIG, "%s is corrupt: it claims over %d segments or %d sections",
                    file->name, MAX_SEGMENTS, MAX_SECTIONS);
    if (!is_within(header->e_phoff, header->e_phnum * sizeof(GElf_Phdr), file->size) ||
        !is_within(header->e_shoff, header->e_shnum * sizeof(GElf_Shdr), file->size))
        return fail_truncated(file, error);
    return 0;
}

static int fail_too_large(const struct binfile *file, struct error *error)
{
    return FAIL(error, EFBIG, "%s has a section over %u MiB, or notes or names over %u MiB",
                file->name, BINFILE_MAX_SECTION >> 20, MAX_METADATA >> 20);
}

static int read_segments(struct binfile *file, struct error *error)
{
    uint64_t notes = 0;
    for (int i = 0; i < file->header.e_phnum; i++) {
        GElf_Phdr segment;
        if (!gelf_getphdr(file->elf, i, &segment))
            return fail_corrupt(file, error);
        /* A debug file keeps the segments without their bytes, so only sections can tell there. */
        if (!file->header.e_shnum && !is_within(segment.p_offset, segment.p_filesz, file->size))
            return fail_truncated(file, error);
        if (segment.p_type == PT_NOTE)
            notes += MIN(segment.p_filesz, BINFILE_MAX_SECTION);
        ARRAY_PUSH(file->segments, segment);
    }
    return notes > MAX_METADATA ? fail_too_large(file, error) : 0;
}

static int check_sections(const struct binfile *file, struct error *error)
{
    size_t names = 0;
    if (file->header.e_shnum && elf_getshdrstrndx(file->elf, &names) < 0)
        return fail_corrupt(file, error);
    uint64_t metadata = 0;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header))
            return fail_corrupt(file, error);
        if (header.sh_type == SHT_NOBITS)
            continue;
        if (!is_within(header.sh_offset, header.sh_size, file->size))
            return fail_truncated(file, error);
        /* elf_strptr() would inflate it, whatever its size. */
        if (header.sh_type == SHT_STRTAB && (header.sh_flags & SHF_COMPRESSED))
            return fail_corrupt(file, error);
        if (header.sh_type == SHT_NOTE || elf_ndxscn(section) == names)
            metadata += header.sh_size;
        if (header.sh_size > BINFILE_MAX_SECTION || metadata > MAX_METADATA)
            return fail_too_large(file, error);
    }
    return 0;
}

static int load(struct binfile *file, struct error *error)
{
    struct stat about;
    if (fstat(file->fd, &about) < 0 || !S_ISREG(about.st_mode))
        return FAIL(error, ENOEXEC, "%s is not a regular file; give an ELF file", file->name);
    file->size = about.st_size;
    int status = read_header(file, error);
    if (status < 0)
        return status;
    elf_version(EV_CURRENT);
    file->elf = elf_begin(file->fd, ELF_C_READ, NULL);
    if (!file->elf || elf_kind(file->elf) != ELF_K_ELF)
        return fail_corrupt(file, error);
    status = read_segments(file, error);
    if (status == 0)
        status = check_sections(file, error);
    if (status < 0)
        return status;
    const void *id;
    ssize_t id_size = dwelf_elf_gnu_build_id(file->elf, &id);
    if (id_size > 0)
        file->build_id = build_id_from_bytes(id, id_size);
    return 0;
}

int binfile_open(int fd, const char *name, struct binfile **file, struct error *error)
{
    *file = xcalloc(1, sizeof(**file));
    (*file)->fd = fd;
    (*file)->name = xstrdup(name);
    int status = load(*file, error);
    if (status < 0) {
        binfile_close(*file);
        *file = NULL;
    }
    return status;
}

int binfile_open_path(const char *path, struct binfile **file, struct error *error)
{
    *file = NULL;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return FAIL(error, errno, "cannot open %s: %m", path);
    return binfile_open(fd, path, file, error);
}

void binfile_close(struct binfile *file)
{
    if (!file)
        return;
    binfile_drop_symbols(file);
    ARRAY_FREE(file->segments);
    elf_end(file->elf);
    if (file->fd >= 0)
        close(file->fd);
    free(file->name);
    free(file);
}

const char *machine_name(uint16_t machine)
{
    return machine == EM_X86_64 ? "x86_64" : machine == EM_AARCH64 ? "aarch64" : "unknown";
}

int binfile_require_native(const struct binfile *file, struct error *error)
{
    if (file->header.e_machine == BINFILE_NATIVE_MACHINE)
        return 0;
    return FAIL(error, ENOEXEC, "%s is for another architecture, %s; give this machine's build",
                file->name, machine_name(file->header.e_machine));
}

const GElf_Phdr *binfile_segment(const struct binfile *file, uint32_t type)
{
    ARRAY_FOR_EACH (segment, file->segments)
        if (segment->p_type == type)
            return segment;
    return NULL;
}

Elf_Scn *binfile_next_section(const struct binfile *file, Elf_Scn *section, const char **name)
{
    size_t names;
    if (elf_getshdrstrndx(file->elf, &names) < 0)
        return NULL;
    while ((section = elf_nextscn(file->elf, section))) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS &&
            (*name = elf_strptr(file->elf, names, header.sh_name)))
            break;
    }
    return section;
}

Elf_Scn *binfile_section(const struct binfile *file, const char *name)
{
    const char *its_name;
    for (Elf_Scn *section = NULL; (section = binfile_next_section(file, section, &its_name));)
        if (strcmp(its_name, name) == 0)
            return section;
    return NULL;
}

static const GElf_Phdr *segment_loading(const struct binfile *file, uint64_t address)
{
    ARRAY_FOR_EACH (segment, file->segments)
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return segment;
    return NULL;
}

bool binfile_address_to_offset(const struct binfile *file, uint64_t address, uint64_t *offset)
{
    const GElf_Phdr *segment = segment_loading(file, address);
    if (segment)
        *offset = address - segment->p_vaddr + segment->p_offset;
    return segment;
}

bool binfile_offset_to_address(const struct binfile *file, uint64_t offset, uint64_t *address)
{
    ARRAY_FOR_EACH (segment, file->segments) {
        if (segment->p_type == PT_LOAD && offset - segment->p_offset < segment->p_filesz) {
            *address = offset - segment->p_offset + segment->p_vaddr;
            return true;
        }
    }
    return false;
}

size_t binfile_read(const struct binfile *file, uint64_t address, void *out, size_t size)
{
    const GElf_Phdr *segment = segment_loading(file, address);
    if (!segment)
        return 0;
    uint64_t skipped = address - segment->p_vaddr;
    ssize_t done = pread(file->fd, out, MIN(size, segment->p_filesz - skipped),
                         (off_t)(segment->p_offset + skipped));
    return done < 0 ? 0 : done;
}

bool binfile_load_bias(const struct binfile *file, uint64_t start, uint64_t file_offset,
                       uint64_t *bias)
{
    uint64_t page_size = sysconf(_SC_PAGESIZE);
    ARRAY_FOR_EACH (segment, file->segments) {
        /* Two segments can share a page of the file, so only those with code count. */
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        uint64_t first_page = segment->p_offset & ~(page_size - 1);
        if (file_offset >= first_page && file_offset < segment->p_offset + segment->p_filesz) {
            *bias = start - (segment->p_vaddr - segment->p_offset + file_offset);
            return true;
        }
    }
    return false;
}

uint64_t binfile_dynamic_value(const struct binfile *file, int64_t tag)
{
    const GElf_Phdr *segment = binfile_segment(file, PT_DYNAMIC);
    if (!segment)
        return 0;
    GElf_Dyn entries[MAX_DYNAMIC_ENTRIES];
    size_t size =
        binfile_read(file, segment->p_vaddr, entries, MIN(sizeof(entries), segment->p_filesz));
    for (size_t i = 0; i < size / sizeof(*entries) && entries[i].d_tag != DT_NULL; i++)
        if (entries[i].d_tag == tag)
            return entries[i].d_un.d_val;
    return 0;
}

struct build_id build_id_from_bytes(const void *bytes, size_t size)
{
    struct build_id id = {0};
    for (size_t i = 0; size <= MAX_BUILD_ID && i < size; i++)
        snprintf(id.hex + 2 * i, 3, "%02x", ((const unsigned char *)bytes)[i]);
    return id;
}
