/* Allocation that ends the program when memory runs out. Sizes from input are bounded first. */
#pragma once

#include <stddef.h>

_Noreturn void out_of_memory(void);
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xreallocarray(void *items, size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
/* Copies exactly `size` bytes and appends a NUL. */
void *xmemdup(const void *bytes, size_t size) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
