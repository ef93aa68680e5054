/* What a PHP file's path says of the package that it is in. It reads no file. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"

enum package_role {
    ROLE_NONE,       /* not PHP code */
    ROLE_PACKAGE,    /* owns the framework's work that it asks for */
    ROLE_FRONT,      /* the application's, but at file level it only starts the framework */
    ROLE_FRAMEWORK,  /* works for the package that called it, if any */
    ROLE_DISPATCHER, /* the framework, where it takes a request over from whoever passed it on */
};

/*
 * Names such as includes/ and modules/ mean something only in the folder of a known application,
 * which its other files give away. A zeroed one knows of none.
 */
struct package_roots {
    ARRAY(struct package_root) known;
};

void package_roots_learn(struct package_roots *roots, const char *path);
void package_roots_free(struct package_roots *roots);

/* Replaces the contents of `name`. */
enum package_role package_of_path(const struct package_roots *roots, const char *path,
                                  struct buffer *name);
