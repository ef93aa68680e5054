/* What the writer and the readers of a .requests file agree on. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define REQFILE_ENDING ".requests"
/* Starts each part. No clean text holds it, so it can be searched for after damage. */
#define REQFILE_MAGIC "\x89phpperf requests\n"
#define REQFILE_MAGIC_SIZE (sizeof(REQFILE_MAGIC) - 1)
/* The byte after the magic. A new field needs no new version. */
#define REQFILE_VERSION 1

#define REQFILE_MAX_CHUNK (8U << 20)
#define REQFILE_MAX_TEXT 65535
#define REQFILE_MAX_DEPTH 8192
#define REQFILE_MAX_LABELS 32
/* The memory that the tables of one part may take. */
#define REQFILE_MAX_TABLES (64U << 20)

/* Before each chunk, in little-endian order. If the sizes differ, zlib has compressed it. */
struct chunk_head {
    uint32_t stored_size, size;
    uint32_t crc; /* of the stored bytes */
};

/* The numbers in a row; see chunk.proto. */
enum {
    FUNCTION_NUMBERS = 4,
    MAPPING_NUMBERS = 5,
    FRAME_NUMBERS = 4,
    STACK_NUMBERS = 2,
    EVENT_NUMBERS = 4
};
#define EVENT_STATE_MASK 3
#define EVENT_IS_CALL 4
#define EVENT_THINNING_SHIFT 3

struct reqfile_header {
    int64_t period_ns;
    bool is_selection; /* requests were chosen by how they went, so they are no fair sample */
};
