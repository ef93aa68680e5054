/* The files that `requests -o` writes. */
#pragma once

#include "analysis/findings.h"
#include "base/outfile.h"
#include "reqfile/writer.h"
#include "request/collection.h"

#define MAX_REQUEST_FILES 16
#define REQUEST_FILE_ENDINGS REQFILE_ENDING ", .html or .trace.json"

struct request_file {
    const char *path;
    enum request_format {
        REQUESTS_KEPT,
        REQUESTS_PAGE,
        REQUESTS_TRACE
    } format;
    struct outfile file;
    FILE *growing; /* a .requests file that is in its place already */
    bool has_failed;
};

/* A zeroed one has no files. */
struct request_files {
    struct request_file files[MAX_REQUEST_FILES];
    size_t count;
    bool is_live; /* a .requests file takes its place with its first request, and then grows */
    struct reqfile_writer *writer;
    struct buffer unwritten;
    bool has_part;
    struct request_collection collection;
    bool has_failed;
};

/* False if the ending is none of ours. */
bool request_files_add(struct request_files *files, const char *path);
/* These three return false after an error, which they log. Nothing is replaced on opening. */
bool request_files_open(struct request_files *files);
bool request_files_flush(struct request_files *files);
bool request_files_finish(struct request_files *files, const struct reqfile_header *header,
                          const char *title, const condition_list *conditions,
                          const finding_list *findings);

/* Takes a record for the .requests files, which keep unfinished ones too. */
void request_files_append(struct request_files *files, const struct reqfile_header *header,
                          const struct request_record *request);
/* Takes a request's only record, for pages and traces. */
void request_files_collect(struct request_files *files, const struct request_record *request);
void request_files_free(struct request_files *files);
