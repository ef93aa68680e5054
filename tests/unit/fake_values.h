/* Arguments, arrays and objects for fake_php.h's frames, and rules for its walker. */
#pragma once

#include <stdio.h>

#include "base/text.h"
#include "fake_php.h"

#define FAKE_BUCKETS 32
#define FAKE_PRIVATE_BYTES 128

struct fake_value {
    uint32_t type;
    union {
        char *address;
        int64_t number;
    };
};

/* `text` lacks the line of the version. NULL stands for the built-in rules. */
static inline void fake_use_rules(struct fake_php *php, const char *text,
                                  struct call_options options)
{
    char *file = xasprintf("version = 1\n%s", text ?: "");
    if (!text)
        rules_add_built_in(&php->parsed);
    if (rules_parse(&php->parsed, "", file, strlen(file), NULL) < 0)
        abort();
    free(file);
    ARRAY_FOR_EACH (rule, php->parsed.list)
        ARRAY_PUSH(php->rules.paths, rule->paths);
    ARRAY_FOR_EACH (function, php->parsed.functions)
        ARRAY_PUSH(php->rules.functions, (struct ruled_function){function->key, function->rule});
    options.rules = &php->parsed;
    php->calls = calls_new(&options, php->names, &php->tally);
    php->config.flags |= CONFIG_CALLS;
}

static inline char *fake_pointer_at(const char *base, uint32_t offset)
{
    char *pointer;
    memcpy(&pointer, base + offset, sizeof(pointer));
    return pointer;
}

static inline uint32_t fake_number_at(const char *base, ptrdiff_t offset)
{
    uint32_t number;
    memcpy(&number, base + offset, sizeof(number));
    return number;
}

static inline void fake_store(const struct fake_php *php, char *zval, struct fake_value value)
{
    PUT(int64_t, zval, php->layout.zval_value, value.number);
    PUT(uint32_t, zval, php->layout.zval_type, value.type);
}

static inline struct fake_value fake_text_value(struct fake_php *php, const char *text)
{
    return (struct fake_value){php->layout.is_string, .address = fake_string(php, text)};
}

static inline struct fake_value fake_long(const struct fake_php *php, int64_t number)
{
    return (struct fake_value){php->layout.is_long, .number = number};
}

static inline struct fake_value fake_reference(struct fake_php *php, struct fake_value value)
{
    char *reference = fake_allocate(php, 32);
    fake_store(php, reference + php->layout.reference_val, value);
    return (struct fake_value){php->layout.is_reference, .address = reference};
}

/* It has only two chains, so that most keys share one. */
static inline void fake_table(struct fake_php *php, char *table, bool is_packed)
{
    char *heads = fake_allocate(php, 8 + (size_t)FAKE_BUCKETS * php->layout.bucket_size);
    memset(heads, 0xff, 8);
    PUT(char *, table, php->layout.array_data, heads + 8);
    PUT(int32_t, table, php->layout.array_mask, -2);
    PUT(uint32_t, table, php->layout.array_flags, is_packed ? php->layout.array_packed : 0);
}

static inline struct fake_value fake_array(struct fake_php *php, bool is_packed)
{
    char *table = fake_allocate(php, 56);
    fake_table(php, table, is_packed);
    return (struct fake_value){php->layout.is_array, .address = table};
}

static inline uint32_t fake_next_index(const struct fake_php *php, char *table)
{
    uint32_t index = fake_number_at(table, php->layout.array_used);
    PUT(uint32_t, table, php->layout.array_used, index + 1);
    return index;
}

/* To a packed array. */
static inline void fake_append(struct fake_php *php, struct fake_value array,
                               struct fake_value value)
{
    size_t at = (size_t)fake_next_index(php, array.address) * php->layout.array_packed_stride;
    fake_store(php, fake_pointer_at(array.address, php->layout.array_data) + at, value);
}

/* With no `key`, `hash` is an index. The newest entry heads its chain. */
static inline void fake_insert(struct fake_php *php, char *table, uint64_t hash, const char *key,
                               struct fake_value value)
{
    const struct php_layout *layout = &php->layout;
    uint32_t index = fake_next_index(php, table);
    char *data = fake_pointer_at(table, layout->array_data);
    char *bucket = data + (size_t)index * layout->bucket_size, *head = data - (hash % 2 ? 4 : 8);
    fake_store(php, bucket, value);
    PUT(uint64_t, bucket, layout->bucket_hash, hash);
    PUT(char *, bucket, layout->bucket_key, key ? fake_string(php, key) : NULL);
    PUT(uint32_t, bucket, layout->zval_next, fake_number_at(head, 0));
    PUT(uint32_t, head, 0, index);
}

static inline uint64_t fake_hash(const char *key)
{
    uint64_t hash = 5381;
    for (; *key; key++)
        hash += (hash << 5) + (unsigned char)*key;
    return hash | 0x8000000000000000;
}

static inline void fake_set(struct fake_php *php, struct fake_value array, const char *key,
                            struct fake_value value)
{
    fake_insert(php, array.address, fake_hash(key), key, value);
}

static inline char *fake_class(struct fake_php *php, const char *name)
{
    char *class = fake_allocate(php, 576);
    PUT(char *, class, php->layout.class_name, fake_string(php, name));
    fake_table(php, class + php->layout.class_properties_info, false);
    return class;
}

/* An extension's struct of `size` bytes lies just before it. */
static inline struct fake_value fake_wrapper(struct fake_php *php, char *class, uint32_t handle,
                                             uint32_t size)
{
    char *object = fake_allocate(php, size + 128) + size, *handlers = fake_allocate(php, 16);
    PUT(char *, object, php->layout.object_class, class);
    PUT(uint32_t, object, php->layout.object_handle, handle);
    PUT(char *, object, php->layout.object_handlers, handlers);
    PUT(uint32_t, handlers, php->layout.handlers_offset, size);
    return (struct fake_value){php->layout.is_object, .address = object};
}

static inline struct fake_value fake_object(struct fake_php *php, char *class, uint32_t handle)
{
    return fake_wrapper(php, class, handle, FAKE_PRIVATE_BYTES);
}

/* Gives its class one more property, of at most five, and the object that value. */
static inline void fake_declare(struct fake_php *php, struct fake_value object, const char *name,
                                uint32_t flags, struct fake_value value)
{
    const struct php_layout *layout = &php->layout;
    char *table =
        fake_pointer_at(object.address, layout->object_class) + layout->class_properties_info;
    uint32_t offset = 40 + layout->zval_size * fake_number_at(table, layout->array_used);
    char *info = fake_allocate(php, 16);
    PUT(uint32_t, info, layout->property_offset, offset);
    PUT(uint32_t, info, layout->property_flags, flags);
    fake_insert(php, table, fake_hash(name), name, (struct fake_value){.address = info});
    fake_store(php, object.address + offset, value);
}

static inline struct fake_value fake_resource(struct fake_php *php, char *own)
{
    char *resource = fake_allocate(php, 32);
    PUT(char *, resource, php->layout.resource_ptr, own);
    return (struct fake_value){php->layout.is_resource, .address = resource};
}

static inline struct fake_value fake_stream(struct fake_php *php, const char *path)
{
    char *stream = fake_allocate(php, 168);
    struct fake_value resource = fake_resource(php, stream);
    PUT(char *, stream, php->layout.stream_resource, resource.address);
    PUT(char *, stream, php->layout.stream_path, fake_string(php, path) + php->layout.string_val);
    return resource;
}

static inline char *fake_slot(const struct fake_php *php, char *frame, size_t slot)
{
    return frame + (php->layout.frame_first_slot + slot) * php->layout.zval_size;
}

static inline void fake_pass(struct fake_php *php, char *frame, const struct fake_value *arguments,
                             size_t count)
{
    PUT(uint32_t, frame, php->layout.frame_num_args, count);
    for (size_t i = 0; i < count; i++)
        fake_store(php, fake_slot(php, frame, i), arguments[i]);
}

static inline void fake_set_this(struct fake_php *php, struct fake_value object)
{
    PUT(char *, php->current, php->layout.frame_this, object.address);
    PUT(uint32_t, php->current, php->layout.frame_call_info, object.type);
}

/* Enters the internal function "name" or "Class::name", and returns its frame. */
static inline char *fake_invoke(struct fake_php *php, const char *name,
                                const struct fake_value *arguments, size_t count)
{
    const char *colons = strstr(name, "::");
    char *func = fake_function(php, colons ? colons + 2 : name, NULL);
    if (colons) {
        char *class = xmemdup(name, colons - name);
        PUT(char *, func, php->layout.func_scope, fake_class(php, class));
        free(class);
    }
    fake_pass(php, fake_enter(php, fake_allocate(php, 256), func, 0), arguments, count);
    return php->current;
}

/* Walks, leaves all frames, and returns the last marker or else the leaf. */
static inline const char *fake_marker(struct fake_php *php)
{
    const char *stack = fake_walk(php), *last = strrchr(stack, ';');
    php->current = NULL;
    return last ? last + 1 : stack;
}

/* These need a `php` in scope. */
#define TEXT(text) fake_text_value(php, text)
#define INVOKE(name, ...)                                                                          \
    fake_invoke(php, name, (struct fake_value[]){__VA_ARGS__},                                     \
                COUNT_OF(((struct fake_value[]){__VA_ARGS__})))
#define MARKER(...) (INVOKE(__VA_ARGS__), fake_marker(php))
