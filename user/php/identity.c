#include "php/identity.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "binfile/symbols.h"

#define MAX_CONSTANTS (256U << 20)
#define CHUNK (256U << 10)
#define MAX_TEXT 64

/* Every binary holds several SAPIs' names, so each is told by something that only it has. */
static const struct sapi {
    const char *name, *symbol, *text;
    enum server server;
} sapis[] = {
    {.name = "apache2handler", .symbol = "php_module", .server = SERVER_APACHE},
    {.name = "apache2handler", .symbol = "php7_module", .server = SERVER_APACHE},
    {"embed", .symbol = "php_embed_module"}, /* may hold the cli too */
    {"fpm-fcgi", .text = "FPM/FastCGI", .server = SERVER_FASTCGI},
    {"cgi-fcgi", .text = "CGI/FastCGI", .server = SERVER_FASTCGI},
    {"cli", .text = "Command Line Interface", .server = SERVER_BUILT_IN},
    {"litespeed", .text = "LiteSpeed V", .server = SERVER_LITESPEED},
    {"phpdbg", .text = "interactive PHP debugger"},
};

struct found_texts {
    char banner[MAX_TEXT]; /* "8.2.32" */
    char api[MAX_TEXT];    /* "20220829,NTS,debug" */
    const struct sapi *sapi;
};

struct chunk {
    const char *next, *end; /* MAX_TEXT more bytes follow the end, and then a NUL */
};

/* The text after the next `prefix` that starts in the chunk, or NULL. */
static const char *next_after(struct chunk *chunk, const char *prefix)
{
    size_t size = strlen(prefix);
    const char *found = memmem(chunk->next, chunk->end - chunk->next + size - 1, prefix, size);
    if (!found)
        return NULL;
    chunk->next = found + 1;
    return found + size;
}

static void copy_word(char word[MAX_TEXT], const char *text)
{
    size_t size = 0;
    while (size < MAX_TEXT - 1 && text[size] &&
           (isalnum((unsigned char)text[size]) || strchr(".,-+~_", text[size])))
        size++;
    memcpy(word, text, size);
    word[size] = '\0';
}

static void search_chunk(const struct chunk *whole, struct found_texts *found)
{
    const char *text;
    struct chunk chunk = *whole;
    while (!php_version_id(found->banner) && (text = next_after(&chunk, "X-Powered-By: PHP/")))
        copy_word(found->banner, text);
    chunk = *whole;
    while (!found->api[0] && (text = next_after(&chunk, "API20")))
        if (strspn(text, "0123456789") == 6 && text[6] == ',')
            copy_word(found->api, text - 2);
    for (size_t i = 0; !found->sapi && i < COUNT_OF(sapis); i++) {
        chunk = *whole;
        if (sapis[i].text && next_after(&chunk, sapis[i].text))
            found->sapi = &sapis[i];
    }
}

/* From the end: the engine is linked after the extensions, whose tables fill many megabytes. */
static void search_range(const struct binfile *file, uint64_t address, uint64_t size,
                         struct found_texts *found)
{
    char *bytes = xcalloc(CHUNK + MAX_TEXT + 1, 1);
    while (size && !(found->sapi && found->api[0] && php_version_id(found->banner))) {
        size_t step = MIN(size, CHUNK);
        size -= step;
        size_t got = binfile_read(file, address + size, bytes, step + MAX_TEXT);
        memset(bytes + got, 0, CHUNK + MAX_TEXT - got);
        search_chunk(&(struct chunk){.next = bytes, .end = bytes + MIN(got, step)}, found);
    }
    free(bytes);
}

static void search_constants(const struct binfile *file, struct found_texts *found)
{
    GElf_Shdr section;
    if (gelf_getshdr(binfile_section(file, ".rodata"), &section)) {
        search_range(file, section.sh_addr, MIN(section.sh_size, MAX_CONSTANTS), found);
        return;
    }
    uint64_t left = MAX_CONSTANTS;
    ARRAY_FOR_EACH (segment, file->segments) {
        if (segment->p_type != PT_LOAD || (segment->p_flags & PF_W))
            continue;
        uint64_t size = MIN(segment->p_filesz, left);
        search_range(file, segment->p_vaddr, size, found);
        left -= size;
    }
}

/* A vendor may have removed the banner. The API number still tells a version that we know. */
static void choose_version(const struct found_texts *found, struct php_identity *identity)
{
    identity->build.version = php_version_id(found->banner);
    snprintf(identity->version, sizeof(identity->version), "%.31s", found->banner);
    struct php_layout table;
    for (size_t i = 0; !identity->build.version && php_layout_table_at(i, &table); i++) {
        if (table.module_api != identity->module_api)
            continue;
        identity->build.version = table.build.version / 100 * 100;
        snprintf(identity->version, sizeof(identity->version), "%u.%u", table.build.version / 10000,
                 table.build.version / 100 % 100);
    }
}

/* A static program exports nothing, so only its strings can tell. */
static bool may_hold_engine(struct binfile *file)
{
    return binfile_symbol(file, "execute_ex").address || !binfile_dynamic_value(file, DT_NEEDED);
}

bool php_identify(struct binfile *file, struct php_identity *identity)
{
    if (!may_hold_engine(file))
        return false;
    struct found_texts found = {0};
    for (size_t i = 0; !found.sapi && i < COUNT_OF(sapis); i++)
        if (sapis[i].symbol && binfile_symbol(file, sapis[i].symbol).name)
            found.sapi = &sapis[i];
    search_constants(file, &found);
    if (!found.api[0])
        return false;

    *identity = (struct php_identity){
        .build = {.machine = file->header.e_machine, .zts = strstr(found.api, ",TS")},
        .module_api = strtoul(found.api, NULL, 10),
        .is_debug = strstr(found.api, ",debug"),
        .sapi = "",
    };
    choose_version(&found, identity);
    if (found.sapi) {
        identity->sapi = found.sapi->name;
        identity->server = found.sapi->server;
    }
    return identity->build.version != 0;
}
