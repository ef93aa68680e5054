#include "pprof/file.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/array.h"
#include "pprof/gzip.h"

#define MALLOC_OVERHEAD 16

struct pprof_place {
    uint64_t id;
    size_t place;
};

struct memory_limit {
    size_t left;
    bool exceeded;
};

/* One more byte than is asked for, and zeroed: so each string ends in a NUL. */
static void *allocate(void *context, size_t size)
{
    struct memory_limit *memory_limit = context;
    memory_limit->exceeded |=
        size >= memory_limit->left || memory_limit->left - size < MALLOC_OVERHEAD;
    if (memory_limit->exceeded)
        return NULL;
    memory_limit->left -= size + MALLOC_OVERHEAD;
    return xcalloc(size + 1, 1);
}

static void release(void *context, void *memory)
{
    (void)context;
    free(memory);
}

static int compare_ids(const void *left, const void *right)
{
    const struct pprof_place *a = left, *b = right;
    return ORDER(a->id, b->id);
}

static int sort_index(struct pprof_index *index, const char *what, struct error *error)
{
    qsort(index->places, index->count, sizeof(*index->places), compare_ids);
    for (size_t i = 0; i < index->count; i++)
        if (index->places[i].id == (i ? index->places[i - 1].id : 0))
            return FAIL(error, EBADMSG, "the id %" PRIu64 " of one of its %s is 0 or used twice",
                        index->places[i].id, what);
    return 0;
}

#define BUILD_INDEX(file, list, error)                                                             \
    __extension__({                                                                                \
        struct pprof_index *index = &(file)->list;                                                 \
        index->count = (file)->message->n_##list;                                                  \
        index->places = xcalloc(index->count, sizeof(*index->places));                             \
        for (size_t i = 0; i < index->count; i++)                                                  \
            index->places[i] =                                                                     \
                (struct pprof_place){.id = (file)->message->list[i]->id, .place = i};              \
        sort_index(index, #list, error);                                                           \
    })

size_t pprof_place(const struct pprof_index *index, uint64_t id)
{
    /* Nearly every producer counts from 1. */
    if (id && id <= index->count && index->places[id - 1].id == id)
        return index->places[id - 1].place;
    const struct pprof_place *found = bsearch(&(struct pprof_place){.id = id}, index->places,
                                              index->count, sizeof(*index->places), compare_ids);
    return found ? found->place : PPROF_NO_PLACE;
}

static bool has_id(const struct pprof_index *index, uint64_t id)
{
    return pprof_place(index, id) != PPROF_NO_PLACE;
}

static bool has_string(const Pprof__Profile *message, int64_t index)
{
    return (uint64_t)index < message->n_strings;
}

static bool value_type_is_whole(const Pprof__Profile *message, const Pprof__ValueType *type)
{
    return !type || (has_string(message, type->type) && has_string(message, type->unit));
}

static bool header_is_whole(const Pprof__Profile *message)
{
    bool whole = value_type_is_whole(message, message->period_type) &&
                 has_string(message, message->default_sample_type);
    for (size_t i = 0; i < message->n_sample_types; i++)
        whole &= value_type_is_whole(message, message->sample_types[i]);
    for (size_t i = 0; i < message->n_comments; i++)
        whole &= has_string(message, message->comments[i]);
    return whole;
}

static bool mapping_is_whole(const struct pprof_file *file, const Pprof__Mapping *mapping)
{
    return has_string(file->message, mapping->file) && has_string(file->message, mapping->build_id);
}

static bool function_is_whole(const struct pprof_file *file, const Pprof__Function *function)
{
    return has_string(file->message, function->name) && has_string(file->message, function->file) &&
           has_string(file->message, function->system_name);
}

static bool location_is_whole(const struct pprof_file *file, const Pprof__Location *location)
{
    bool whole = !location->mapping_id || has_id(&file->mappings, location->mapping_id);
    for (size_t i = 0; i < location->n_lines; i++) {
        uint64_t function = location->lines[i]->function_id;
        whole &= !function || has_id(&file->functions, function);
    }
    return whole;
}

static bool has_labels(const struct pprof_file *file, Pprof__Label *const *labels, size_t count)
{
    bool whole = true;
    for (size_t i = 0; i < count; i++)
        whole &=
            has_string(file->message, labels[i]->key) && has_string(file->message, labels[i]->text);
    return whole;
}

static bool request_is_whole(const struct pprof_file *file, const Pprof__Requests *requests)
{
    return has_labels(file, requests->labels, requests->n_labels);
}

static bool sample_is_whole(const struct pprof_file *file, const Pprof__Sample *sample)
{
    bool whole = sample->n_values == file->message->n_sample_types;
    for (size_t i = 0; i < sample->n_location_ids; i++)
        whole &= has_id(&file->locations, sample->location_ids[i]);
    return whole && has_labels(file, sample->labels, sample->n_labels);
}

#define CHECK_EACH(file, item, error)                                                              \
    for (size_t i = 0; i < (file)->message->n_##item##s; i++)                                      \
        if (!item##_is_whole(file, (file)->message->item##s[i]))                                   \
    return FAIL(error, EBADMSG, "its " #item " number %zu needs something that it lacks", i + 1)

static int check(struct pprof_file *file, struct error *error)
{
    const Pprof__Profile *message = file->message;
    if (!message->n_strings || message->strings[0].len || !header_is_whole(message))
        return FAIL(error, EBADMSG, "its table of strings is not whole");
    if (!message->n_sample_types)
        return FAIL(error, EBADMSG, "it has no sample type");
    if (BUILD_INDEX(file, mappings, error) < 0 || BUILD_INDEX(file, functions, error) < 0 ||
        BUILD_INDEX(file, locations, error) < 0)
        return -EBADMSG;
    CHECK_EACH(file, mapping, error);
    CHECK_EACH(file, function, error);
    CHECK_EACH(file, location, error);
    CHECK_EACH(file, sample, error);
    CHECK_EACH(file, request, error);
    return 0;
}

int pprof_file_decode(struct pprof_file *file, const struct buffer *content, size_t max_size,
                      struct error *error)
{
    struct memory_limit memory_limit = {.left = max_size * PPROF_MEMORY_PER_BYTE};
    ProtobufCAllocator allocator = {allocate, release, &memory_limit};
    *file = (struct pprof_file){.message = pprof__profile__unpack(&allocator, content->size,
                                                                  (const uint8_t *)content->data)};
    if (!file->message && memory_limit.exceeded)
        return FAIL(error, EFBIG, "decoding it takes more than %zu bytes of memory",
                    max_size * PPROF_MEMORY_PER_BYTE);
    if (!file->message)
        return FAIL(error, EBADMSG,
                    "it is not a pprof profile, or is cut short; copy or record it again");
    struct error cause;
    if (check(file, &cause) == 0)
        return 0;
    pprof_file_free(file);
    return FAIL(error, EBADMSG, "it is not a whole pprof profile: %s; copy or record it again",
                cause.text);
}

void pprof_file_encode(const struct pprof_file *file, struct buffer *gzipped)
{
    uint8_t *bytes = xcalloc(pprof__profile__get_packed_size(file->message), 1);
    gzip_compress(bytes, pprof__profile__pack(file->message, bytes), gzipped);
    free(bytes);
}

void pprof_file_free(struct pprof_file *file)
{
    pprof__profile__free_unpacked(file->message, NULL);
    free(file->mappings.places);
    free(file->locations.places);
    free(file->functions.places);
    *file = (struct pprof_file){0};
}

Pprof__Mapping *pprof_mapping(const struct pprof_file *file, uint64_t id)
{
    return id ? file->message->mappings[pprof_place(&file->mappings, id)] : NULL;
}

Pprof__Function *pprof_function(const struct pprof_file *file, uint64_t id)
{
    return id ? file->message->functions[pprof_place(&file->functions, id)] : NULL;
}

const char *pprof_string(const struct pprof_file *file, int64_t index)
{
    const ProtobufCBinaryData *string = &file->message->strings[index];
    return string->len ? (const char *)string->data : "";
}

int64_t pprof_add_string(struct pprof_file *file, const char *text)
{
    Pprof__Profile *message = file->message;
    if (!*text)
        return 0;
    message->strings =
        xreallocarray(message->strings, message->n_strings + 1, sizeof(*message->strings));
    message->strings[message->n_strings] =
        (ProtobufCBinaryData){strlen(text), (uint8_t *)xstrdup(text)};
    return (int64_t)message->n_strings++;
}
