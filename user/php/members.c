#include "php/members.h"

#include "base/text.h"

#define MAX_LISTED 65536
#define MAX_NAME_BYTES 256

/* 0 if it cannot be read. */
static uint64_t field(const struct php_memory *memory, uint64_t base, uint32_t offset, size_t size)
{
    uint64_t value = 0;
    bool is_read =
        base && offset != ABSENT && memory->read(memory->context, base + offset, &value, size) == 0;
    return is_read ? value : 0;
}

static void add(const struct php_memory *memory, uint64_t string, uint64_t place,
                php_member_list *list)
{
    char bytes[MAX_NAME_BYTES];
    size_t size = field(memory, string, memory->layout->string_len, 8);
    size = MIN(size, sizeof(bytes));
    if (!size || memory->read(memory->context, string + memory->layout->string_val, bytes, size))
        return;
    struct buffer name = {0};
    text_append_clean(&name, bytes, size);
    ARRAY_PUSH(*list, (struct php_member){name.data, place});
}

void php_list_variables(const struct php_memory *memory, uint64_t func, php_member_list *list)
{
    const struct php_layout *layout = memory->layout;
    uint64_t names = field(memory, func, layout->func_vars, 8);
    uint64_t count = field(memory, func, layout->func_last_var, 4);
    for (uint64_t i = 0; names && i < MIN(count, MAX_LISTED); i++)
        add(memory, field(memory, names, 8 * i, 8),
            (layout->frame_first_slot + i) * layout->zval_size, list);
}

/* With `statics`, the class's table of them, those; else the others. */
static void list_declared(const struct php_memory *memory, uint64_t class, uint64_t statics,
                          php_member_list *list)
{
    const struct php_layout *layout = memory->layout;
    uint64_t table = class + layout->class_properties_info;
    uint64_t bucket = field(memory, table, layout->array_data, 8);
    uint64_t count = field(memory, table, layout->array_used, 4);
    for (uint64_t i = 0; bucket && i < MIN(count, MAX_LISTED); i++, bucket += layout->bucket_size) {
        uint64_t info = field(memory, bucket, layout->bucket_val, 8);
        uint64_t name = field(memory, bucket, layout->bucket_key, 8);
        int32_t offset = (int32_t)field(memory, info, layout->property_offset, 4);
        bool is_static = field(memory, info, layout->property_flags, 4) & layout->acc_static;
        if (!statics && !is_static && offset > 0)
            add(memory, name, offset, list);
        if (statics && is_static && field(memory, info, layout->property_class, 8) == class)
            add(memory, name, statics + (uint64_t)offset * layout->zval_size, list);
    }
}

void php_list_properties(const struct php_memory *memory, uint64_t class, php_member_list *list)
{
    list_declared(memory, class, 0, list);
}

uint64_t php_map_ptr(const struct php_memory *memory, uint64_t compiler_globals, uint64_t address)
{
    const struct php_layout *layout = memory->layout;
    uint64_t value = field(memory, address, 0, 8);
    if (value & 1)
        value += field(memory, compiler_globals, layout->cg_map_ptr_base, 8) -
                 php_map_ptr_bias(&layout->build);
    else if (!php_map_ptr_is_indirect(&layout->build))
        return value;
    return field(memory, value, 0, 8);
}

void php_list_statics(const struct php_memory *memory, uint64_t compiler_globals, uint64_t class,
                      php_member_list *list)
{
    const struct php_layout *layout = memory->layout;
    uint64_t statics =
        layout->class_statics_ptr == ABSENT
            ? field(memory, class, layout->class_statics, 8)
            : php_map_ptr(memory, compiler_globals, class + layout->class_statics_ptr);
    if (statics)
        list_declared(memory, class, statics, list);
}

void php_members_free(php_member_list *list)
{
    ARRAY_FOR_EACH (member, *list)
        free(member->name);
    ARRAY_FREE(*list);
}
