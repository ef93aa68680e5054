#include "rule/curl.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "rule/shape.h"

static uint64_t key_of(uint32_t pid, uint32_t serial, uint64_t address)
{
    return XXH3_64bits((uint64_t[]){(uint64_t)pid << 32 | serial, address}, 2 * sizeof(uint64_t));
}

static void set_url(struct handles *handles, struct handle *handle,
                    const struct curl_record *record)
{
    struct buffer url = {0}, shape = {0};
    buffer_append_text(&url, " "); /* so that no part of it is taken for a method */
    buffer_append(&url, record->text, record->size);
    if (record->value_type == VALUE_IS_TEXT)
        shape_append(
            &shape, SHAPE_URL,
            &(struct raw_text){.bytes = url.data, .size = url.size, .is_cut = record->is_cut});
    handles_set_shape(handles, handle, shape.size ? shape.data : NULL);
    buffer_free(&url);
    buffer_free(&shape);
}

static void set_own_method(struct handle *handle, const struct curl_record *record)
{
    bool is_word = record->value_type == VALUE_IS_TEXT && record->size <= MAX_METHOD_BYTES;
    for (size_t i = 0; is_word && i < record->size; i++)
        is_word = isalpha((unsigned char)record->text[i]);
    handle->has_own_method = record->value_type != VALUE_IS_EMPTY;
    snprintf(handle->own_method, sizeof(handle->own_method), "%.*s",
             is_word ? (int)record->size : 0, record->text);
}

/* As libcurl's setopt.c has it. */
static void set_method(struct handle *handle, enum curl_option option, bool is_on)
{
    const char *method = "POST";
    if (option == CURL_NO_BODY) {
        handle->has_no_body = is_on;
        if (!is_on && strcmp(handle->method, "HEAD") != 0)
            return;
        method = is_on ? "HEAD" : "GET";
    } else if (option == CURL_GET && !is_on) {
        return;
    } else if (option == CURL_GET || (option < CURL_URL && !is_on)) {
        method = "GET";
    } else if (option == CURL_UPLOAD || option == CURL_PUT) {
        method = "PUT";
    }
    if (option == CURL_FORM || option == CURL_MIME ||
        (is_on && option < CURL_URL && option != CURL_NO_BODY))
        handle->has_no_body = false;
    snprintf(handle->method, sizeof(handle->method), "%s", method);
}

void curl_take_option(struct handles *handles, const struct curl_record *record)
{
    handles_check(handles, record->losses);
    struct handle *handle =
        handles_add(handles, key_of(record->pid, record->serial, record->handle));
    bool was_new = handle->is_new;
    handle->is_new = record->option == CURL_ERROR_BUFFER;
    if (handle->is_new) {
        handles_set_shape(handles, handle, NULL);
        handle->has_no_body = handle->has_own_method = handle->is_seen_from_start = false;
        set_method(handle, CURL_GET, true);
    } else if (record->option == CURL_WRITER) {
        handle->is_seen_from_start |= was_new;
    } else if (record->option == CURL_URL) {
        set_url(handles, handle, record);
    } else if (record->option == CURL_METHOD) {
        set_own_method(handle, record);
    } else {
        set_method(handle, record->option, record->value_type != VALUE_IS_EMPTY);
    }
}

void curl_append_shape(struct buffer *out, struct handles *handles,
                       const struct sample_header *sample, uint64_t address)
{
    const struct handle *handle =
        handles_find(handles, key_of(sample->pid, sample->serial, address));
    if (!handle || !handle->shape)
        return;
    const char *method = handle->has_no_body ? "HEAD" : handle->method;
    if (handle->has_own_method || !handle->is_seen_from_start)
        method = handle->has_own_method ? handle->own_method : "";
    buffer_printf(out, "%s%s%s", method, *method ? " " : "", handle->shape);
}
