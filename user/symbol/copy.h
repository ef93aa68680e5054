/* Moving symbols between stores, whose ids differ. */
#pragma once

#include "symbol/symbols.h"

/* Turns ids of `from` into ids of `into`, copying each thing once. `from` may go on growing. */
struct symbol_copier;

struct symbol_copier *symbol_copier_new(struct symbols *into, const struct symbols *from);
void symbol_copier_free(struct symbol_copier *copier);
/* Each string is passed through `rename`, whose result need last only until its next call. */
void symbol_copier_rename(struct symbol_copier *copier,
                          const char *(*rename)(void *context, const char *text), void *context);
uint32_t symbol_copy_stack(struct symbol_copier *copier, uint32_t stack);
uint32_t symbol_copy_labels(struct symbol_copier *copier, uint32_t labels);
