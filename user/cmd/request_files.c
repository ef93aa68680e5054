#include "cmd/request_files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/text.h"
#include "output/chrome_trace.h"
#include "output/requests_page.h"

#define FLUSHED_PAST_BYTES (256U << 10)

#define FOR_EACH_FILE(file, all)                                                                   \
    for (struct request_file * (file) = (all)->files; (file) < (all)->files + (all)->count;        \
         (file)++)

bool request_files_add(struct request_files *files, const char *path)
{
    struct request_file file = {.path = path};
    if (text_ends_with(path, ".html") || text_ends_with(path, ".htm"))
        file.format = REQUESTS_PAGE;
    else if (text_ends_with(path, ".trace.json"))
        file.format = REQUESTS_TRACE;
    else if (!text_ends_with(path, REQFILE_ENDING))
        return false;
    files->files[files->count++] = file;
    return true;
}

static bool note_result(struct request_files *files, int result, const struct error *error)
{
    if (result < 0) {
        log_error("%s", error->text);
        files->has_failed = true;
    }
    return result == 0;
}

bool request_files_open(struct request_files *files)
{
    struct error error;
    FOR_EACH_FILE (file, files) {
        if (!note_result(files, outfile_open(&file->file, file->path, &error), &error))
            return false;
        if (file->format == REQUESTS_KEPT && !files->writer)
            files->writer = reqfile_writer_new();
        if (file->format != REQUESTS_KEPT && !files->collection.store.symbols)
            files->collection = request_collection_new(COLLECTION_LIMITS);
    }
    return true;
}

/* Puts the file in its place, and keeps it open. */
static int publish(struct request_file *file, struct error *error)
{
    int fd = fcntl(fileno(file->file.stream), F_DUPFD_CLOEXEC, 3);
    if (fd < 0)
        return FAIL(error, errno, "cannot keep '%s' open: %m; raise ulimit -n", file->path);
    file->growing = fdopen(fd, "w");
    if (!file->growing)
        out_of_memory();
    return outfile_commit(&file->file, error);
}

static int write_out(struct request_files *files, struct request_file *file, struct error *error)
{
    FILE *out = file->growing ?: file->file.stream;
    if (fwrite(files->unwritten.data, files->unwritten.size, 1, out) != 1 || fflush(out) != 0)
        return FAIL(error, errno, "cannot write '%s': %m; free some space or choose another path",
                    file->path);
    return files->is_live && !file->growing ? publish(file, error) : 0;
}

bool request_files_flush(struct request_files *files)
{
    struct error error;
    FOR_EACH_FILE (file, files)
        if (file->format == REQUESTS_KEPT && files->unwritten.size && !file->has_failed)
            file->has_failed = !note_result(files, write_out(files, file, &error), &error);
    buffer_clear(&files->unwritten);
    return !files->has_failed;
}

void request_files_append(struct request_files *files, const struct reqfile_header *header,
                          const struct request_record *request)
{
    if (!files->writer)
        return;
    reqfile_write(files->writer, header, request, &files->unwritten);
    files->has_part = true;
    if (files->unwritten.size > FLUSHED_PAST_BYTES)
        request_files_flush(files);
}

void request_files_collect(struct request_files *files, const struct request_record *request)
{
    if (files->collection.store.symbols)
        request_collection_add(&files->collection, request);
}

/* The title, with what a reader of the page must know about its numbers. */
static char *full_title(const struct request_collection *collection, const char *title,
                        bool is_selection)
{
    if (collection->left_out)
        log_warning("a page or a trace has no room for the %" PRIu64 " fastest requests; choose "
                    "fewer, as with --since or --endpoint",
                    collection->left_out);
    if (collection->stripped)
        log_warning("a page or a trace has no room for the samples and calls of %" PRIu64
                    " fast requests; choose fewer, as with --since or --endpoint",
                    collection->stripped);
    struct buffer text = {0};
    text_append_clean(&text, title, strlen(title));
    if (is_selection || collection->left_out)
        buffer_append_text(&text, " (chosen requests, not all traffic)");
    return text.data;
}

bool request_files_finish(struct request_files *files, const struct reqfile_header *header,
                          const char *title, const condition_list *conditions,
                          const finding_list *findings)
{
    if (files->writer && !files->has_part)
        reqfile_begin_part(files->writer, header, &files->unwritten);
    for (size_t i = 0; files->writer && i < conditions->count; i++)
        reqfile_write_conditions(&conditions->items[i], &files->unwritten);
    request_files_flush(files);
    struct request_collection *collection = &files->collection;
    request_collection_sort(collection);
    char *heading = full_title(collection, title, header->is_selection);
    struct error error;
    FOR_EACH_FILE (file, files) {
        if (file->format == REQUESTS_PAGE)
            requests_page_write(file->file.stream, collection->requests.items,
                                collection->requests.count, heading, findings);
        else if (file->format == REQUESTS_TRACE)
            chrome_trace_write(file->file.stream, collection->requests.items,
                               collection->requests.count);
        if (!file->growing && !file->has_failed)
            note_result(files, outfile_commit(&file->file, &error), &error);
    }
    free(heading);
    return !files->has_failed;
}

void request_files_free(struct request_files *files)
{
    FOR_EACH_FILE (file, files) {
        outfile_discard(&file->file);
        if (file->growing)
            fclose(file->growing);
    }
    reqfile_writer_free(files->writer);
    buffer_free(&files->unwritten);
    request_collection_free(&files->collection);
}
