#include "input/release_roots.h"

#include <string.h>

#include "base/alloc.h"
#include "base/array.h"
#include "base/buffer.h"
#include "base/log.h"
#include "input/filter.h"

#define DIGITS "0123456789"
#define MAX_SAME_NAMES 64 /* index.php says little of its root, and would take long */

struct release_roots {
    ARRAY(char *) folders; /* stated, or found by comparing; with no slash at the end */
    bool goes_by_names;
    struct intern_table keys;
    ARRAY(const char *) chosen; /* by id in keys */
    struct buffer key;
    size_t joined;
};

static const char *path_at(const struct intern_table *paths, uint32_t id)
{
    return INTERNED(struct blob, *paths, id)->bytes;
}

/* What follows the root, from its slash; or NULL. */
static const char *below(const char *root, const char *path)
{
    path += strspn(path, "/") - 1; /* phar:/// has three */
    const char *end = path - 1;
    for (const char *slash = root - 1; slash && end; slash = strchr(slash + 1, '/'))
        end = strchr(end + 1, '/');
    char *start = end ? xmemdup(path, end - path) : NULL;
    bool matches = start && filter_matches(root, start);
    free(start);
    return matches ? end : NULL;
}

/* As Capistrano, Deployer and Envoyer name theirs; or a time of day, or a whole commit's hash. */
static bool is_release(const char *parent, const char *name, size_t size)
{
    static const char *const parents[] = {"/releases/", "/revisions/", "/deployments/",
                                          "/deploys/"};
    for (size_t i = 0; i < COUNT_OF(parents); i++)
        if (!strncmp(parent, parents[i], strlen(parents[i])))
            return true;
    return (size == 14 && !strncmp(name, "20", 2) && strspn(name, DIGITS) == size) ||
           (size == 40 && strspn(name, DIGITS "abcdef") == size);
}

/* Leaves in roots->key what the path has in every release. */
static void make_key(struct release_roots *roots, const char *path)
{
    buffer_clear(&roots->key);
    ARRAY_FOR_EACH (folder, roots->folders) {
        const char *rest = below(*folder, path);
        if (rest) {
            buffer_printf(&roots->key, "%zu%s", strspn(path, "/"), rest);
            return;
        }
    }
    const char *parent = path;
    for (const char *name = path + 1, *end; roots->goes_by_names && (end = strchr(name, '/'));
         name = end + 1) {
        if (is_release(parent, name, end - name) && name > path + 1) {
            buffer_printf(&roots->key, "%.*s%s", (int)(name - path), path, end);
            return;
        }
        parent = name - 1;
    }
    buffer_append_text(&roots->key, path);
}

const char *release_roots_path(struct release_roots *roots, const char *path)
{
    make_key(roots, path);
    return roots->chosen.items[intern_find(&roots->keys, roots->key.data, roots->key.size)];
}

typedef ARRAY(const char *) path_list;

static int compare_names(const void *left, const void *right)
{
    return strcmp(basename(*(const char *const *)left), basename(*(const char *const *)right));
}

static path_list only_in(const struct intern_table *paths, const struct intern_table *other)
{
    path_list list = {0};
    for (uint32_t id = 1; id < paths->count; id++)
        if (!intern_find(other, path_at(paths, id), strlen(path_at(paths, id))))
            ARRAY_PUSH(list, path_at(paths, id));
    ARRAY_SORT(list, compare_names);
    return list;
}

/* Appends the two folders that are left when all that the paths share at the end is taken off. */
static void append_roots(struct buffer *pair, const char *one, const char *other)
{
    one += strspn(one, "/") - 1;
    other += strspn(other, "/") - 1;
    size_t size = strlen(one), other_size = strlen(other), shared = 0;
    for (size_t i = 1; i <= MIN(size, other_size) && one[size - i] == other[other_size - i]; i++)
        shared = one[size - i] == '/' ? i : shared;
    buffer_printf(pair, "%.*s%c%.*s", (int)(size - shared), one, '\0', (int)(other_size - shared),
                  other);
}

static size_t count_below(const struct intern_table *paths, const char *root)
{
    size_t count = 0;
    for (uint32_t id = 1; id < paths->count; id++)
        count += below(root, path_at(paths, id)) != NULL;
    return count;
}

/* Two folders that each profile has alone, and that explain half of the files which differ. */
static void find_by_comparing(struct release_roots *roots, const struct intern_table *earlier,
                              const struct intern_table *later)
{
    path_list gone = only_in(earlier, later), come = only_in(later, earlier);
    struct intern_table pairs = intern_table_of_blobs();
    ARRAY(size_t) votes = {0};
    ARRAY_PUSH(votes, 0);
    uint32_t best = 0;
    for (size_t i = 0, first = 0; i < gone.count; i++) {
        while (first < come.count && compare_names(&come.items[first], &gone.items[i]) < 0)
            first++;
        for (size_t k = first; k < MIN(come.count, first + MAX_SAME_NAMES) &&
                               !compare_names(&come.items[k], &gone.items[i]);
             k++) {
            buffer_clear(&roots->key);
            append_roots(&roots->key, gone.items[i], come.items[k]);
            uint32_t id = intern_blob(&pairs, roots->key.data, roots->key.size);
            if (id == votes.count)
                ARRAY_PUSH(votes, 0);
            best = ++votes.items[id] > votes.items[best] ? id : best;
        }
    }
    const char *old = best ? path_at(&pairs, best) : NULL,
               *new = old ? old + strlen(old) + 1 : NULL;
    if (best && 2 * votes.items[best] >= MIN(gone.count, come.count) && !count_below(later, old) &&
        !count_below(earlier, new)) {
        ARRAY_PUSH(roots->folders, xstrdup(old));
        ARRAY_PUSH(roots->folders, xstrdup(new));
    }
    ARRAY_FREE(gone);
    ARRAY_FREE(come);
    ARRAY_FREE(votes);
    intern_table_free(&pairs);
}

static void choose(struct release_roots *roots, const char *path, const struct intern_table *later)
{
    make_key(roots, path);
    uint32_t id = intern_blob(&roots->keys, roots->key.data, roots->key.size);
    if (id == roots->chosen.count)
        ARRAY_PUSH(roots->chosen, path);
    const char **chosen = &roots->chosen.items[id], *known = *chosen;
    if (!strcmp(known, path))
        return;
    if (!intern_find(later, known, strlen(known)) || strverscmp(path, known) > 0)
        *chosen =
            intern_find(later, path, strlen(path)) || strverscmp(path, known) > 0 ? path : known;
    if (!roots->joined++ && roots->goes_by_names)
        log_note("files such as %s and %s are taken for one; --root states the application's "
                 "folders, and '--root /' keeps all apart",
                 known, path);
}

struct release_roots *release_roots_new(const struct intern_table *earlier,
                                        const struct intern_table *later, const char *const *stated,
                                        size_t stated_count)
{
    struct release_roots *roots = xcalloc(1, sizeof(*roots));
    *roots =
        (struct release_roots){.goes_by_names = !stated_count, .keys = intern_table_of_blobs()};
    ARRAY_PUSH(roots->chosen, NULL);
    for (size_t i = 0; i < stated_count; i++) {
        size_t size = strlen(stated[i]);
        while (size && stated[i][size - 1] == '/')
            size--;
        ARRAY_PUSH(roots->folders, xmemdup(stated[i], size));
    }
    if (!stated_count)
        find_by_comparing(roots, earlier, later);
    for (uint32_t id = 1; id < earlier->count; id++)
        choose(roots, path_at(earlier, id), later);
    for (uint32_t id = 1; id < later->count; id++)
        choose(roots, path_at(later, id), later);
    return roots;
}

void release_roots_free(struct release_roots *roots)
{
    ARRAY_FREE_ALL(roots->folders);
    ARRAY_FREE(roots->chosen);
    intern_table_free(&roots->keys);
    buffer_free(&roots->key);
    free(roots);
}

bool release_roots_join_any(const struct release_roots *roots)
{
    return roots->joined;
}
