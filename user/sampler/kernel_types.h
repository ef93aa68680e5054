/*
 * libbpf searches all 140,000 of the kernel's types for each one that a program uses, which is a
 * third of our start-up. This makes one search, and hands it only what it will look for.
 */
#pragma once

#include <stddef.h>

struct btf;

/* Returns a descriptor of raw BTF with the kernel's types in `wanted`, or a negative errno. */
int kernel_types_extract(const char *kernel_btf_path, const struct btf *wanted);
