#include "push/secret.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

bool secret_is_set(const struct secret_source *source)
{
    return *source->file || *source->variable;
}

static int read_whole(const struct secret_source *source, struct buffer *whole, struct error *error)
{
    if (*source->file) {
        int result = buffer_read_file(whole, source->file, MAX_SECRET_SIZE);
        if (result < 0)
            return FAIL(error, -result,
                        "cannot read the secret's file: %s; give the path of a file of at most %d "
                        "bytes that the agent may read",
                        strerror(-result), MAX_SECRET_SIZE);
        return 0;
    }
    const char *value = getenv(source->variable);
    if (!value)
        return FAIL(error, ENOENT,
                    "the secret's variable is not set; give the name of one in the agent's "
                    "environment");
    buffer_append_text(whole, value);
    return 0;
}

/* No error quotes the source, in case the secret itself was written there by mistake. */
int secret_read(const struct secret_source *source, struct buffer *secret, struct error *error)
{
    struct buffer whole = {0};
    int result = read_whole(source, &whole, error);
    const char *start = buffer_text(&whole), *end = start + whole.size;
    while (start < end && isspace((unsigned char)*start))
        start++;
    while (start < end && isspace((unsigned char)end[-1]))
        end--;
    if (result == 0 && (start == end || !text_is_clean(start, end - start)))
        result = FAIL(error, EINVAL, "the secret is %s; store it alone, as one line of text",
                      start == end ? "empty" : "not one line of text");
    if (result == 0)
        buffer_append(secret, start, end - start);
    buffer_free(&whole);
    return result;
}

void secret_hide(struct buffer *text, const struct buffer *secret)
{
    if (!secret->size)
        return;
    struct buffer hidden = {0};
    const char *rest = buffer_text(text), *end = rest + text->size, *found;
    while ((found = memmem(rest, end - rest, secret->data, secret->size))) {
        buffer_append(&hidden, rest, found - rest);
        buffer_append_text(&hidden, "[secret]");
        rest = found + secret->size;
    }
    buffer_append(&hidden, rest, end - rest);
    buffer_free(text);
    *text = hidden;
}
