#include "sampler/kernel_types.h"

#include <bpf/btf.h>
#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/array.h"

struct extraction {
    uint32_t *new_ids;      /* by the kernel's id; 0 if not chosen */
    ARRAY(uint32_t) chosen; /* the kernel's ids, in the order of the new ones */
};

static uint32_t choose(struct extraction *extraction, uint32_t id)
{
    if (id && !extraction->new_ids[id]) {
        ARRAY_PUSH(extraction->chosen, id);
        extraction->new_ids[id] = extraction->chosen.count;
    }
    return extraction->new_ids[id];
}

static const char *searchable_name(const struct btf *btf, uint32_t id)
{
    const struct btf_type *type = btf__type_by_id(btf, id);
    return type->name_off && (btf_is_struct(type) || btf_is_enum(type))
               ? btf__name_by_offset(btf, type->name_off)
               : NULL;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void choose_by_name(struct extraction *extraction, const struct btf *kernel,
                           const struct btf *wanted)
{
    /* A flavour such as inode___5_10 has its plain name beside it. */
    ARRAY(const char *) names = {0};
    for (uint32_t id = 1; id < btf__type_cnt(wanted); id++)
        if (searchable_name(wanted, id))
            ARRAY_PUSH(names, searchable_name(wanted, id));
    if (!names.count)
        return;
    qsort(names.items, names.count, sizeof(*names.items), by_name);
    for (uint32_t id = 1, count = btf__type_cnt(kernel); id < count; id++) {
        const char *name = searchable_name(kernel, id);
        if (name && bsearch(&name, names.items, names.count, sizeof(*names.items), by_name))
            choose(extraction, id);
    }
    ARRAY_FREE(names);
}

/* What a type holds by value comes along. CO-RE never follows a pointer. */
static void renumber(struct extraction *extraction, struct btf_type *type)
{
    if (btf_is_ptr(type)) {
        type->type = 0;
    } else if (btf_is_composite(type)) {
        for (int i = 0; i < btf_vlen(type); i++)
            btf_members(type)[i].type = choose(extraction, btf_members(type)[i].type);
    } else if (btf_is_array(type)) {
        btf_array(type)->type = choose(extraction, btf_array(type)->type);
        btf_array(type)->index_type = choose(extraction, btf_array(type)->index_type);
    } else if (btf_is_mod(type) || btf_is_typedef(type)) {
        type->type = choose(extraction, type->type);
    }
}

static int write_to_memory(const struct btf *btf)
{
    uint32_t size;
    const void *raw = btf__raw_data(btf, &size);
    int fd = raw ? memfd_create("kernel types", MFD_CLOEXEC) : -1;
    if (fd < 0)
        return -errno;
    if (write(fd, raw, size) == size)
        return fd;
    close(fd);
    return -EIO;
}

int kernel_types_extract(const char *kernel_btf_path, const struct btf *wanted)
{
    struct btf *kernel = btf__parse_raw(kernel_btf_path);
    if (!kernel)
        return -errno;
    struct btf *extract = btf__new_empty();
    if (!extract)
        out_of_memory();
    struct extraction extraction = {.new_ids = xcalloc(btf__type_cnt(kernel), sizeof(uint32_t))};
    choose_by_name(&extraction, kernel, wanted);
    int result = 0;
    for (size_t i = 0; i < extraction.chosen.count && result >= 0; i++) {
        result =
            btf__add_type(extract, kernel, btf__type_by_id(kernel, extraction.chosen.items[i]));
        if (result > 0)
            renumber(&extraction, (struct btf_type *)btf__type_by_id(extract, result));
    }
    if (result >= 0)
        result = write_to_memory(extract);
    ARRAY_FREE(extraction.chosen);
    free(extraction.new_ids);
    btf__free(extract);
    btf__free(kernel);
    return result;
}
