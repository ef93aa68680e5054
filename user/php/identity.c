#include "php/identity.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "binfile/symbols.h"

#define MAX_CONSTANTS (256U << 20)
#define CHUNK (256U << 10)
#define MAX_TEXT 64
#define MAX_BANNERS 8

/* sapi_module.pretty_name tells: every binary holds several of the short names. */
static const struct sapi {
    const char *pretty_name, *name;
    enum server server;
} sapis[] = {
    {"Apache 2.0 Handler", "apache2handler", SERVER_APACHE},
    {"FPM/FastCGI", "fpm-fcgi", SERVER_FASTCGI},
    {"PHP Embedded Library", "embed", SERVER_NONE}, /* may hold the cli too */
    {"CGI/FastCGI", "cgi-fcgi", SERVER_FASTCGI},
    {"Command Line Interface", "cli", SERVER_NONE},
    {"LiteSpeed V", "litespeed", SERVER_NONE},
};

struct findings {
    uint32_t engine_version; /* as a PHP_VERSION_ID */
    char banners[MAX_BANNERS][MAX_TEXT];
    size_t banner_count;
    char api[MAX_TEXT]; /* "20220829,NTS,debug" */
    size_t sapi;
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

static void search_chunk(const struct chunk *whole, struct findings *found)
{
    const char *text;
    struct chunk chunk = *whole;
    while (!found->engine_version && (text = next_after(&chunk, "Zend Engine v"))) {
        /* Engine 3 is PHP 7, and engine 4 is PHP 8. */
        if (text[0] >= '1' && text[0] <= '9' && text[1] == '.' && isdigit((unsigned char)text[2]))
            found->engine_version = (text[0] - '0' + 4) * 10000 + (text[2] - '0') * 100;
    }
    chunk = *whole;
    while (found->banner_count < MAX_BANNERS && (text = next_after(&chunk, "X-Powered-By: PHP/")))
        copy_word(found->banners[found->banner_count++], text);
    chunk = *whole;
    while (!found->api[0] && (text = next_after(&chunk, "API20")))
        if (strspn(text, "0123456789") == 6 && text[6] == ',')
            copy_word(found->api, text - 2);
    for (size_t i = 0; i < found->sapi; i++) {
        chunk = *whole;
        if (next_after(&chunk, sapis[i].pretty_name))
            found->sapi = i;
    }
}

static void search_range(const struct binfile *file, uint64_t address, uint64_t size,
                         struct findings *found)
{
    char *bytes = xcalloc(CHUNK + MAX_TEXT + 1, 1);
    for (uint64_t done = 0; done < size; done += CHUNK) {
        size_t got = binfile_read(file, address + done, bytes, CHUNK + MAX_TEXT);
        if (!got)
            break;
        memset(bytes + got, 0, CHUNK + MAX_TEXT - got);
        search_chunk(&(struct chunk){bytes, bytes + MIN(got, MIN(size - done, CHUNK))}, found);
    }
    free(bytes);
}

static void search_constants(const struct binfile *file, struct findings *found)
{
    GElf_Shdr section;
    if (gelf_getshdr(binfile_section(file, ".rodata"), &section)) {
        search_range(file, section.sh_addr, MIN(section.sh_size, MAX_CONSTANTS), found);
        return;
    }
    uint64_t budget = MAX_CONSTANTS;
    ARRAY_FOR_EACH (segment, file->segments) {
        if (segment->p_type != PT_LOAD || (segment->p_flags & PF_W))
            continue;
        uint64_t size = MIN(segment->p_filesz, budget);
        search_range(file, segment->p_vaddr, size, found);
        budget -= size;
    }
}

/* An application that is built into the binary may quote other versions' banners. */
static void choose_version(const struct findings *found, struct php_identity *identity)
{
    uint32_t version = found->engine_version;
    for (size_t i = 0; i < found->banner_count; i++) {
        if (php_version_id(found->banners[i]) / 100 == version / 100) {
            identity->build.version = php_version_id(found->banners[i]);
            snprintf(identity->version, sizeof(identity->version), "%.31s", found->banners[i]);
            return;
        }
    }
    /* Engine 2 is PHP 5: there was no PHP 6. */
    identity->build.version = version < 70000 ? version - 10000 : version;
    snprintf(identity->version, sizeof(identity->version), "%u.%u", identity->build.version / 10000,
             version / 100 % 100);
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
    struct findings found = {.sapi = COUNT_OF(sapis)};
    search_constants(file, &found);
    if (!found.engine_version || !found.api[0])
        return false;

    *identity = (struct php_identity){
        .build = {.machine = file->header.e_machine, .zts = strstr(found.api, ",TS")},
        .module_api = strtoul(found.api, NULL, 10),
        .is_debug = strstr(found.api, ",debug"),
        .sapi = "",
    };
    choose_version(&found, identity);
    if (found.sapi < COUNT_OF(sapis)) {
        identity->sapi = sapis[found.sapi].name;
        identity->server = sapis[found.sapi].server;
    }
    return true;
}
