#include "base/recent.h"

#include "base/hash.h"

struct recent_name {
    char *text;
    int64_t used_ns;
    UT_hash_handle hh;
};

const char *recent_admit(struct recent *recent, const char *name, size_t limit, int64_t now_ns)
{
    struct recent_name *known;
    HASH_FIND_STR(recent->names, name, known);
    if (!known && HASH_COUNT(recent->names) >= limit)
        return NULL;
    if (!known) {
        known = xcalloc(1, sizeof(*known));
        known->text = xstrdup(name);
        HASH_ADD_STR(recent->names, text, known);
    }
    known->used_ns = now_ns;
    return known->text;
}

void recent_forget(struct recent *recent, int64_t ns)
{
    struct recent_name *known = recent->names;
    HASH_CLEAR(hh, recent->names);
    while (known) {
        struct recent_name *next = known->hh.next;
        if (known->used_ns < ns) {
            free(known->text);
            free(known);
        } else {
            HASH_ADD_STR(recent->names, text, known);
        }
        known = next;
    }
}
