/* Requests as the bytes of a .requests file. It does no I/O. */
#pragma once

#include "base/buffer.h"
#include "reqfile/format.h"
#include "request/record.h"
#include "symbol/conditions.h"

struct reqfile_writer;

struct reqfile_writer *reqfile_writer_new(void);
void reqfile_writer_free(struct reqfile_writer *writer);
/* Appends the start of a part: what follows needs nothing that came before. */
void reqfile_begin_part(struct reqfile_writer *writer, const struct reqfile_header *header,
                        struct buffer *out);
/* Begins a part if there is none, or its header differs, or its tables have grown large. */
void reqfile_write(struct reqfile_writer *writer, const struct reqfile_header *header,
                   const struct request_record *request, struct buffer *out);
/* A part must have begun. */
void reqfile_write_conditions(const struct conditions *conditions, struct buffer *out);
/* Has the next request begin a part. */
void reqfile_end_part(struct reqfile_writer *writer);
