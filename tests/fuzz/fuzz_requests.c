/* Files of requests: as a profile, through the analysis, and written and read again. */
#include <zlib.h>

#include "output/requests_json.h"
#include "output/requests_text.h"
#include "reader.h"
#include "reqfile/reader.h"
#include "reqfile/writer.h"

struct taken {
    struct activities activities;
    struct traffic traffic;
    struct reqfile_writer *writer;
    struct buffer again;
    FILE *out;
};

static void take(void *context, const struct request_record *request)
{
    struct taken *taken = context;
    struct buffer text = {0};
    activities_measure(&taken->activities, request);
    traffic_add(&taken->traffic, &taken->activities, request);
    requests_json_write(taken->out, &taken->activities, request);
    request_text_append(&text, &taken->activities, request);
    buffer_free(&text);
    reqfile_write(taken->writer, &(struct reqfile_header){.period_ns = 1}, request, &taken->again);
}

static void count_down(void *left, const struct request_record *request)
{
    (void)request;
    --*(uint64_t *)left;
}

/* Chance would never get past a checksum. */
static void mend_checksums(struct buffer *file)
{
    struct chunk_head head;
    for (size_t at = 0; at + sizeof(head) <= file->size;) {
        if (reqfile_detect(file->data + at, file->size - at)) {
            at += REQFILE_MAGIC_SIZE + 1;
            continue;
        }
        memcpy(&head, file->data + at, sizeof(head));
        if (head.stored_size > file->size - at - sizeof(head))
            return;
        head.crc = crc32(0, (uint8_t *)file->data + at + sizeof(head), head.stored_size);
        memcpy(file->data + at, &head, sizeof(head));
        at += sizeof(head) + head.stored_size;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buffer file = {0};
    buffer_append(&file, data, size);
    mend_checksums(&file);
    struct taken taken = {
        .traffic.rows = 2, .writer = reqfile_writer_new(), .out = fopen("/dev/null", "w")};
    struct error error;
    reqfile_read_bytes(&(struct reqfile_reader){.sink = {take, &taken}, .max_bytes = 1 << 20},
                       "input", file.data, file.size, &error);
    requests_text_write(taken.out, &taken.traffic, false);
    uint64_t left = taken.traffic.requests;
    struct reqfile_reader reader = {.sink = {count_down, &left}};
    if (reqfile_read_bytes(&reader, "again", taken.again.data, taken.again.size, &error) < 0 ||
        reader.damages || left)
        abort();
    FUZZ_READER("", (const uint8_t *)file.data, file.size);
    fclose(taken.out);
    reqfile_writer_free(taken.writer);
    traffic_free(&taken.traffic);
    activities_free(&taken.activities);
    buffer_free(&taken.again);
    buffer_free(&file);
    return 0;
}
