#include "rule/handles.h"

#include <string.h>

#define MAX_BYTES (4 << 20)

static void free_handle(struct handle *handle)
{
    free(handle->shape);
    free(handle);
}

void handles_clear(struct handles *handles)
{
    HASH_RELEASE_ALL(handles->by_key, free_handle);
    handles->bytes = 0;
}

void handles_check(struct handles *handles, uint64_t losses)
{
    if (losses != handles->losses || handles->is_off)
        handles_clear(handles);
    handles->losses = losses;
}

struct handle *handles_find(struct handles *handles, uint64_t key)
{
    struct handle *handle;
    HASH_FIND(hh, handles->by_key, &key, sizeof(key), handle);
    if (handle && handle->hh.next) {
        HASH_DEL(handles->by_key, handle);
        HASH_ADD(hh, handles->by_key, key, sizeof(key), handle);
    }
    return handle;
}

void handles_set_shape(struct handles *handles, struct handle *handle, const char *shape)
{
    handles->bytes += (shape ? strlen(shape) : 0) - (handle->shape ? strlen(handle->shape) : 0);
    free(handle->shape);
    handle->shape = shape ? xstrdup(shape) : NULL;
}

static void forget_oldest(struct handles *handles)
{
    struct handle *oldest = handles->by_key;
    handles_set_shape(handles, oldest, NULL);
    HASH_DEL(handles->by_key, oldest);
    free_handle(oldest);
    handles->bytes -= sizeof(struct handle);
}

struct handle *handles_add(struct handles *handles, uint64_t key)
{
    while (handles->by_key && handles->bytes > MAX_BYTES)
        forget_oldest(handles);
    struct handle *handle = handles_find(handles, key);
    if (!handle) {
        handle = xcalloc(1, sizeof(*handle));
        handle->key = key;
        HASH_ADD(hh, handles->by_key, key, sizeof(key), handle);
        handles->bytes += sizeof(*handle);
    }
    return handle;
}
