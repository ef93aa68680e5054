/* What a binary says of itself in its constant strings. Its name is not asked, nor is it run. */
#pragma once

#include "binfile/binfile.h"
#include "php/layout.h"

struct php_identity {
    struct php_build build;
    char version[32];    /* "8.2.32" */
    uint32_t module_api; /* ZEND_MODULE_API_NO; 0 if not found */
    bool is_debug;       /* --enable-debug */
    const char *sapi;    /* "" if unknown */
    enum server server;
};

/* False if the file does not hold the Zend engine. */
bool php_identify(struct binfile *file, struct php_identity *identity);
