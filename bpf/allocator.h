/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What every version of Zend's allocator has in common. No header of PHP's has its structs. */
#pragma once

/* Each chunk starts with a pointer to the heap, which lies in the first. */
#define CHUNK_BYTES (2ULL << 20)
#define HEAP_PAGE_BYTES 4096ULL
#define HEAP_IN_CHUNK 64
#define SIZE_IN_HEAP 16
#define PEAK_IN_HEAP 24
/* No size is this large, so that many can be added up. */
#define MAX_HEAP_BYTES (1ULL << 46)
