#include "analysis/package_paths.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

#define MAX_ROOTS 1024
#define SYSTEM_LIBRARIES "usr/share/php/"

#define APPLICATION "application"
#define AUTOLOADER "autoloader"
#define GENERATED "generated code"
#define WORDPRESS "wordpress"
#define DRUPAL "drupal"
#define MEDIAWIKI "mediawiki"

/*
 * A pattern starts at the start of a folder's or file's name, and * stays within one name. One that
 * ends in a slash matches all below it. A list ends with an empty rule.
 */
struct rule {
    const char *pattern;
    enum package_role role;
    const char *name; /* NULL: what the pattern has in parentheses */
};

/* Wherever these lie, they serve every package. */
static const struct rule shared_rules[] = {
    /* Of the copies that plugins bundle, the first to be loaded does the work of all. */
    {"vendor/composer/ClassLoader.php", ROLE_FRAMEWORK, AUTOLOADER},
    /* Stand-ins for WordPress's database and cache, which would own everyone's queries. */
    {"(wp-content/db.php)", ROLE_FRAMEWORK, NULL},
    {"(wp-content/object-cache.php)", ROLE_FRAMEWORK, NULL},
    {"web/app/(db.php)", ROLE_FRAMEWORK, NULL},
    {"web/app/(object-cache.php)", ROLE_FRAMEWORK, NULL},
    {"*plugins/(sqlite-database-integration)/", ROLE_FRAMEWORK, NULL},
    {"*plugins/(ludicrousdb)/", ROLE_FRAMEWORK, NULL},
    {"*plugins/query-monitor/classes/DB.php", ROLE_FRAMEWORK, WORDPRESS},
    {0},
};

/* Layouts that nothing else has. They hold even below a folder that is named vendor. */
static const struct rule certain_rules[] = {
    {"(wp-content/*plugins/*)/", ROLE_PACKAGE, NULL},
    {"(wp-content/*plugins/*.php)", ROLE_PACKAGE, NULL},
    {"(wp-content/themes/*)/", ROLE_PACKAGE, NULL},
    {"(wp-content/*.php)", ROLE_PACKAGE, NULL},
    {"wp-content/languages/", ROLE_FRAMEWORK, WORDPRESS},
    {"wp-content/cache/", ROLE_FRAMEWORK, GENERATED},
    {"wp-content/uploads/", ROLE_FRAMEWORK, GENERATED},
    {"web/(app/*plugins/*)/", ROLE_PACKAGE, NULL},
    {"web/(app/*plugins/*.php)", ROLE_PACKAGE, NULL},
    {"web/(app/themes/*)/", ROLE_PACKAGE, NULL},
    {"web/app/cache/", ROLE_FRAMEWORK, GENERATED},
    {"wp-includes/", ROLE_FRAMEWORK, WORDPRESS},
    {"wp-admin/", ROLE_FRAMEWORK, WORDPRESS},
    {"core/lib/Drupal/", ROLE_FRAMEWORK, DRUPAL},
    {"sites/*/files/php/", ROLE_FRAMEWORK, GENERATED},
    /* Debian keeps these apart from the core. */
    {"mediawiki/(extensions*/*)/", ROLE_PACKAGE, NULL},
    {"mediawiki/(skins/*)/", ROLE_PACKAGE, NULL},
    {0},
};

static const struct rule library_rules[] = {
    {"vendor/composer/*.php", ROLE_FRAMEWORK, AUTOLOADER},
    {"vendor/autoload*.php", ROLE_FRAMEWORK, AUTOLOADER},
    {"vendor/(laravel/*framework)/", ROLE_FRAMEWORK, NULL},
    {"vendor/(illuminate/*)/", ROLE_FRAMEWORK, NULL},
    {"vendor/(symfony/*)/", ROLE_FRAMEWORK, NULL},
    {"vendor/(doctrine/*)/", ROLE_FRAMEWORK, NULL},
    {"vendor/(twig/*)/", ROLE_FRAMEWORK, NULL},
    {"vendor/(psr/*)/", ROLE_FRAMEWORK, NULL},
    {"vendor/(guzzlehttp/*)/", ROLE_FRAMEWORK, NULL},
    {"vendor/(predis/predis)/", ROLE_FRAMEWORK, NULL},
    {"vendor/(cakephp/cakephp)/", ROLE_FRAMEWORK, NULL},
    {"vendor/(codeigniter4/framework)/", ROLE_FRAMEWORK, NULL},
    {"vendor/(laminas/*)/", ROLE_FRAMEWORK, NULL},
    {"vendor/(slim/*)/", ROLE_FRAMEWORK, NULL},
    {"vendor/(yiisoft/yii2)/", ROLE_FRAMEWORK, NULL},
    {"vendor/(*/*)/", ROLE_PACKAGE, NULL},
    {SYSTEM_LIBRARIES "(Illuminate)/", ROLE_FRAMEWORK, NULL},
    {SYSTEM_LIBRARIES "(Symfony/*/*)/", ROLE_FRAMEWORK, NULL},
    {SYSTEM_LIBRARIES "(Doctrine/*)/", ROLE_FRAMEWORK, NULL},
    {SYSTEM_LIBRARIES "(Twig)/", ROLE_FRAMEWORK, NULL},
    {SYSTEM_LIBRARIES "(Psr/*)/", ROLE_FRAMEWORK, NULL},
    {SYSTEM_LIBRARIES "(GuzzleHttp)/", ROLE_FRAMEWORK, NULL},
    {SYSTEM_LIBRARIES "(Predis)/", ROLE_FRAMEWORK, NULL},
    {SYSTEM_LIBRARIES "(Slim)/", ROLE_FRAMEWORK, NULL},
    {SYSTEM_LIBRARIES "(*)/", ROLE_PACKAGE, NULL},
    {SYSTEM_LIBRARIES "(*).php", ROLE_PACKAGE, NULL},
    {"(modules/contrib/*)/", ROLE_PACKAGE, NULL},
    {"(modules/custom/*)/", ROLE_PACKAGE, NULL},
    {"(themes/contrib/*)/", ROLE_PACKAGE, NULL},
    {"(themes/custom/*)/", ROLE_PACKAGE, NULL},
    {"(profiles/contrib/*)/", ROLE_PACKAGE, NULL},
    {"(profiles/custom/*)/", ROLE_PACKAGE, NULL},
    {"var/cache/*/Container*/", ROLE_FRAMEWORK, GENERATED},
    {0},
};

/* WP_CONTENT_DIR may be any folder. */
static const struct rule moved_content_rules[] = {
    {"(plugins/*)/", ROLE_PACKAGE, NULL},    {"(plugins/*.php)", ROLE_PACKAGE, NULL},
    {"(mu-plugins/*)/", ROLE_PACKAGE, NULL}, {"(mu-plugins/*.php)", ROLE_PACKAGE, NULL},
    {"(themes/*)/", ROLE_PACKAGE, NULL},     {0},
};

static const struct rule own_rules[] = {
    {"(*.phar)/", ROLE_PACKAGE, NULL},
    {"index.php", ROLE_FRONT, APPLICATION},
    {"artisan", ROLE_FRONT, APPLICATION},
    {"bin/console", ROLE_FRONT, APPLICATION},
    {"bootstrap/app.php", ROLE_FRONT, APPLICATION},
    {"wp-config.php", ROLE_FRONT, APPLICATION},
    {0},
};

/* The next four match only at the start of what is below a root. */
static const struct rule wordpress_rules[] = {
    {"wp-config.php", ROLE_FRONT, APPLICATION},
    {"wp-*.php", ROLE_DISPATCHER, WORDPRESS},
    {"index.php", ROLE_DISPATCHER, WORDPRESS},
    {"xmlrpc.php", ROLE_DISPATCHER, WORDPRESS},
    {0},
};

static const struct rule drupal_rules[] = {
    {"core/", ROLE_FRAMEWORK, DRUPAL},
    {"*.php", ROLE_FRAMEWORK, DRUPAL},
    {"(*/contrib/*)/", ROLE_PACKAGE, NULL},
    {"(*/custom/*)/", ROLE_PACKAGE, NULL},
    {"(modules/*)/", ROLE_PACKAGE, NULL},
    {"(themes/*)/", ROLE_PACKAGE, NULL},
    {"(profiles/*)/", ROLE_PACKAGE, NULL},
    {"(sites/*/*/contrib/*)/", ROLE_PACKAGE, NULL},
    {"(sites/*/*/custom/*)/", ROLE_PACKAGE, NULL},
    {"(sites/*/modules/*)/", ROLE_PACKAGE, NULL},
    {"(sites/*/themes/*)/", ROLE_PACKAGE, NULL},
    {0},
};

static const struct rule drupal_7_rules[] = {
    {"includes/", ROLE_FRAMEWORK, DRUPAL},         {"modules/", ROLE_FRAMEWORK, DRUPAL},
    {"themes/", ROLE_FRAMEWORK, DRUPAL},           {"*.php", ROLE_FRAMEWORK, DRUPAL},
    {"(profiles/*)/", ROLE_PACKAGE, NULL},         {"(sites/*/*/contrib/*)/", ROLE_PACKAGE, NULL},
    {"(sites/*/*/custom/*)/", ROLE_PACKAGE, NULL}, {"(sites/*/modules/*)/", ROLE_PACKAGE, NULL},
    {"(sites/*/themes/*)/", ROLE_PACKAGE, NULL},   {0},
};

static const struct rule mediawiki_rules[] = {
    {"(extensions/*)/", ROLE_PACKAGE, NULL},
    {"(skins/*)/", ROLE_PACKAGE, NULL},
    {"LocalSettings.php", ROLE_PACKAGE, APPLICATION},
    {"includes/", ROLE_FRAMEWORK, MEDIAWIKI},
    {"languages/", ROLE_FRAMEWORK, MEDIAWIKI},
    {"maintenance/", ROLE_FRAMEWORK, MEDIAWIKI},
    {"resources/", ROLE_FRAMEWORK, MEDIAWIKI},
    {"vendor/", ROLE_FRAMEWORK, MEDIAWIKI},
    {"cache/", ROLE_FRAMEWORK, GENERATED},
    {"*.php", ROLE_FRAMEWORK, MEDIAWIKI},
    {0},
};

/* Files that any profile of an application has. The first that matches counts. */
static const struct {
    const char *pattern;
    const struct rule *rules;
} landmarks[] = {
    {"wp-includes/", wordpress_rules},
    {"wp-settings.php", wordpress_rules},
    {"wp-blog-header.php", wordpress_rules},
    {"core/lib/Drupal/", drupal_rules},
    {"core/includes/*.inc", drupal_rules},
    {"includes/module.inc", drupal_7_rules},
    {"includes/database/database.inc", drupal_7_rules},
    {"includes/WebStart.php", mediawiki_rules},
    {"includes/MediaWiki*.php", mediawiki_rules},
    {"maintenance/doMaintenance.php", mediawiki_rules},
    {"maintenance/includes/MaintenanceRunner.php", mediawiki_rules},
};

/* Of a framework's files, those that a front controller or a middleware hands the request to. */
static const char *const dispatchers[] = {
    "wp-includes/class-wp.php",
    "wp-includes/template-loader.php",
    "Illuminate/Pipeline/",
    "illuminate/pipeline/",
    "Kernel.php",
    "HttpKernel.php",
    "DrupalKernel.php",
    "Core/StackMiddleware/",
    "*onsole/Application.php",
    "Worker.php",
    "includes/WebStart.php",
    "maintenance/doMaintenance.php",
    "Http/Runner.php",
    "system/CodeIgniter.php",
    "laminas-stratigility/",
    "laminas-mvc/src/Application.php",
    "Slim/MiddlewareDispatcher.php",
    "yii2/base/Application.php",
};

struct package_root {
    char *folder; /* with its last slash */
    const struct rule *rules;
};

struct span {
    const char *start, *end;
};

static bool matches(const char *pattern, const char *text, struct span *captured)
{
    for (; *pattern; pattern++) {
        if (*pattern == '(') {
            captured->start = text;
        } else if (*pattern == ')') {
            captured->end = text;
        } else if (*pattern == '*') {
            /* A name has one star, so what follows it in the pattern is the end of the name. */
            size_t size = strcspn(text, "/"), ending = 0;
            for (const char *at = pattern + 1; *at && *at != '/'; at++)
                ending += *at != ')';
            if (size < ending)
                return false;
            text += size - ending;
        } else if (*pattern != *text++) {
            return false;
        }
    }
    return !*text || pattern[-1] == '/';
}

static const char *next_name(const char *at)
{
    const char *slash = strchr(at, '/');
    return slash ? slash + 1 : NULL;
}

static const char *find(const char *pattern, const char *path)
{
    while (path && !matches(pattern, path, &(struct span){0}))
        path = next_name(path);
    return path;
}

static enum package_role apply_here(const struct rule *rules, const char *at, struct buffer *name)
{
    for (const struct rule *rule = rules; rule->pattern; rule++) {
        struct span captured = {0};
        if (!matches(rule->pattern, at, &captured))
            continue;
        if (rule->name)
            buffer_append_text(name, rule->name);
        else
            buffer_append(name, captured.start, captured.end - captured.start);
        return rule->role;
    }
    return ROLE_NONE;
}

/* The outermost match counts, so what a package bundles is part of it. `more` may be NULL. */
static enum package_role apply(const struct rule *rules, const struct rule *more, const char *path,
                               struct buffer *name)
{
    enum package_role role = ROLE_NONE;
    for (const char *at = path; at && !role; at = next_name(at))
        role = apply_here(rules, at, name) ?: more ? apply_here(more, at, name) : ROLE_NONE;
    return role;
}

/* "/a.php(3) : eval()'d code" is of /a.php. Inside a phar, PHP leaves ".." in paths. */
static char *plain_path(const char *path)
{
    const char *end = strstr(path, ") : ");
    while (end && end > path && isdigit((unsigned char)end[-1]))
        end--;
    end = end && end > path && end[-1] == '(' ? end - 1 : path + strlen(path);
    char *plain = xcalloc(end - path + 1, 1), *out = plain;
    for (const char *at = path; at < end; at++) {
        char *parent = text_starts_with(at, "/../") ? memrchr(plain, '/', out - plain) : NULL;
        if (parent) {
            out = parent;
            at += strlen("..");
        } else {
            *out++ = *at;
        }
    }
    *out = '\0';
    return plain;
}

static void add_root(struct package_roots *roots, const char *path, size_t size,
                     const struct rule *rules)
{
    ARRAY_FOR_EACH (root, roots->known)
        if (root->rules == rules && !strncmp(root->folder, path, size) && !root->folder[size])
            return;
    if (roots->known.count < MAX_ROOTS)
        ARRAY_PUSH(roots->known, (struct package_root){xmemdup(path, size), rules});
}

void package_roots_learn(struct package_roots *roots, const char *path)
{
    char *plain = plain_path(path);
    for (size_t i = 0; i < COUNT_OF(landmarks); i++) {
        const char *at = find(landmarks[i].pattern, plain);
        if (at) {
            add_root(roots, plain, at - plain, landmarks[i].rules);
            break;
        }
    }
    free(plain);
}

void package_roots_free(struct package_roots *roots)
{
    ARRAY_FOR_EACH (root, roots->known)
        free(root->folder);
    ARRAY_FREE(roots->known);
}

/* The outermost root counts: an extension's own includes/ may look like the core's. */
static enum package_role apply_roots(const struct package_roots *roots, const char *path,
                                     struct buffer *name)
{
    enum package_role role = ROLE_NONE;
    size_t shortest = SIZE_MAX;
    ARRAY_FOR_EACH (root, roots->known) {
        size_t size = strlen(root->folder);
        struct buffer found = {0};
        enum package_role own = size < shortest && !strncmp(path, root->folder, size)
                                    ? apply_here(root->rules, path + size, &found)
                                    : ROLE_NONE;
        if (own) {
            buffer_free(name);
            *name = found;
            role = own;
            shortest = size;
        }
    }
    return role;
}

static enum package_role role_of(const struct package_roots *roots, const char *path,
                                 struct buffer *name)
{
    /* Each of Debian's libraries has a loader of its own, and PHP asks them all in turn. */
    if (find(SYSTEM_LIBRARIES, path) && find("autoload.php", path)) {
        buffer_append_text(name, AUTOLOADER);
        return ROLE_FRAMEWORK;
    }
    bool has_wordpress = false;
    ARRAY_FOR_EACH (root, roots->known)
        has_wordpress |= root->rules == wordpress_rules;
    return apply(shared_rules, NULL, path, name)      ?:
           apply(certain_rules, NULL, path, name)     ?:
           apply_roots(roots, path, name)             ?:
           apply(library_rules, has_wordpress ? moved_content_rules : NULL, path, name) ?:
           apply(own_rules, NULL, path, name);
}

enum package_role package_of_path(const struct package_roots *roots, const char *path,
                                  struct buffer *name)
{
    buffer_clear(name);
    char *plain = plain_path(path);
    enum package_role role = role_of(roots, plain, name);
    for (size_t i = 0; role == ROLE_FRAMEWORK && i < COUNT_OF(dispatchers); i++)
        if (find(dispatchers[i], plain))
            role = ROLE_DISPATCHER;
    free(plain);
    if (!name->size)
        buffer_append_text(name, APPLICATION);
    return role ?: ROLE_PACKAGE;
}
