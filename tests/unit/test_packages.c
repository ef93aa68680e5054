#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "analysis/packages.h"
#include "base/array.h"
#include "base/buffer.h"
#include "profile_sketch.h"

/* Paths from the root, with "|" between them. One with no slash is an internal function. */
static uint32_t stack_of(struct profile *profile, const char *paths)
{
    struct buffer frames = {0};
    char *copy = xstrdup(paths), *rest = copy;
    for (char *path; (path = strsep(&rest, "|"));) {
        bool is_bare_path = strchr(path, '/') && !strchr(path, '@');
        buffer_printf(&frames, "%s%s%s%s", path, is_bare_path ? "@" : "", is_bare_path ? path : "",
                      rest ? "|" : "");
    }
    uint32_t stack = sketch_stack(profile, frames.data);
    buffer_free(&frames);
    free(copy);
    return stack;
}

/* Pairs of a stack and its owner, all in one profile. */
#define ASSERT_OWNERS(profile, ...)                                                                \
    assert_owners(profile, (const char *[]){__VA_ARGS__}, COUNT_OF(((const char *[]){__VA_ARGS__})))

static void assert_owners(struct profile *profile, const char *const *pairs, size_t count)
{
    for (size_t i = 0; i < count; i += 2)
        stack_of(profile, pairs[i]);
    struct packages packages = packages_of(profile->symbols);
    for (size_t i = 0; i < count; i += 2) {
        const char *owner = package_name(&packages, packages.of_stack[stack_of(profile, pairs[i])]);
        if (strcmp(owner, pairs[i + 1]) != 0)
            fail_msg("%s belongs to '%s', not '%s'", pairs[i], owner, pairs[i + 1]);
    }
    packages_free(&packages);
}

/* clang-format off */
static void test_libraries_are_named_by_their_folders(void **state)
{
    ASSERT_OWNERS(*state,
        "/srv/releases/41/vendor/monolog/monolog/src/Logger.php", "monolog/monolog",
        "/srv/releases/42/vendor/monolog/monolog/src/Logger.php", "monolog/monolog",
        "/a/vendor/rector/rector/vendor/nette/utils/Json.php", "rector/rector",
        "/a/vendor/composer/semver/src/Semver.php", "composer/semver",
        "/a/vendor/composer/autoload_real.php", "autoloader",
        "vendor/a/b/c.php", "a/b",
        "/a/vendor/a/b/c.php(12) : eval()'d code(1) : eval()'d code", "a/b",
        "/usr/share/php/Monolog/Logger.php", "Monolog",
        "/usr/share/php/Monolog/autoload.php", "autoloader",
        "/usr/share/php/PEAR.php", "PEAR",
        "/usr/share/php/Symfony/Component/Yaml/Parser.php", "Symfony/Component/Yaml",
        "phar:///bin/tool.phar/src/Main.php", "tool.phar",
        "phar:///bin/tool.phar/vendor/composer/../a/b/c.php", "a/b",
        "phar:///a/vendor/phpstan/phpstan/phpstan.phar/vendor/a/b/c.php", "phpstan/phpstan");
}

static void test_usual_folder_names_are_the_applications_own(void **state)
{
    ASSERT_OWNERS(*state,
        "/a/plugins/pay/Pay.php", "application",
        "/a/modules/pay/Pay.php", "application",
        "/a/extensions/pay/Pay.php", "application",
        "/a/includes/bootstrap.inc", "application",
        "/a/myvendor/a/b/c.php", "application",
        "/a/vendor/one.php", "application",
        "/../../a.php", "application",
        "/a/storage/framework/views/4f2a.php", "application",
        "f@Command line code", "application",
        "[outside]|strlen", "");
}

#define BOOT "/w/index.php|/w/wp-blog-header.php|"
#define HOOK "/w/wp-includes/plugin.php|/w/wp-includes/class-wp-hook.php|"
#define SHOP "/w/wp-content/plugins/shop/shop.php|"
#define QUERY "/w/wp-includes/class-wpdb.php|mysqli_query|[sql SELECT ?]"

static void test_a_plugin_owns_what_it_asks_wordpress_for(void **state)
{
    ASSERT_OWNERS(*state,
        "/w/index.php", "wordpress",
        BOOT HOOK QUERY, "wordpress",
        BOOT HOOK SHOP QUERY, "wp-content/plugins/shop",
        BOOT HOOK SHOP HOOK QUERY, "wp-content/plugins/shop",
        BOOT HOOK SHOP HOOK "/w/wp-content/plugins/hello.php|" QUERY, "wp-content/plugins/hello.php",
        BOOT HOOK SHOP "/w/wp-content/db.php|" QUERY, "wp-content/plugins/shop",
        SHOP "/w/wp-content/plugins/query-monitor/classes/DB.php|" QUERY, "wp-content/plugins/shop",
        SHOP "/w/wp-content/plugins/seo/vendor/composer/ClassLoader.php", "wp-content/plugins/shop",
        BOOT "/w/wp-content/plugins/seo/vendor/twig/twig/a.php", "wp-content/plugins/seo",
        BOOT "/w/wp-content/themes/blue/index.php|" QUERY, "wp-content/themes/blue",
        BOOT "/w/wp-content/mu-plugins/host.php", "wp-content/mu-plugins/host.php",
        BOOT "/w/wp-content/mu-plugins/host/a.php", "wp-content/mu-plugins/host",
        SHOP "/w/wp-load.php|/w/wp-config.php|/w/wp-settings.php|" QUERY, "wordpress",
        "/b/web/app/plugins/shop/a.php", "app/plugins/shop",
        "/b/web/app/mu-plugins/a.php", "app/mu-plugins/a.php",
        "/b/web/app/themes/sage/vendor/a/b/c.php", "app/themes/sage",
        "/content/themes/blue/plugins/a.php", "themes/blue",
        "/b/vendor/smarty/smarty/libs/plugins/a.php", "smarty/smarty");
}

#define ILLUMINATE "/l/vendor/laravel/framework/src/Illuminate/"
#define PIPE ILLUMINATE "Pipeline/Pipeline.php|"
#define HANDLE "/l/public/index.php|" ILLUMINATE "Foundation/Http/Kernel.php|" PIPE
#define PASS "handle@/l/app/Http/Middleware/Pass.php|"
#define SELECT ILLUMINATE "Database/Connection.php|PDO::prepare"

static void test_passing_a_request_on_does_not_own_the_framework(void **state)
{
    ASSERT_OWNERS(*state,
        "/l/public/index.php|/l/bootstrap/app.php|" ILLUMINATE "Container/Container.php", "laravel/framework",
        "/l/public/index.php|usleep", "application",
        HANDLE PASS PIPE SELECT, "laravel/framework",
        HANDLE "/l/vendor/acme/cors/Cors.php|" PIPE SELECT, "laravel/framework",
        HANDLE PASS SELECT, "application",
        HANDLE PASS PIPE "/l/vendor/acme/admin/Page.php|" SELECT, "acme/admin",
        HANDLE PASS "/l/vendor/guzzlehttp/guzzle/src/Client.php|curl_exec", "application",
        HANDLE PASS "/l/vendor/nesbot/carbon/src/Carbon.php|date", "nesbot/carbon",
        HANDLE PASS "/l/vendor/composer/ClassLoader.php", "application",
        HANDLE "/l/vendor/composer/ClassLoader.php", "autoloader",
        /* These are no front controllers. */
        "/l/import.php|" SELECT, "application",
        "/l/public/index.php|load@/l/public/index.php|" SELECT, "application",
        HANDLE PASS "/l/views/index.php|" SELECT, "application",
        "/s/src/Wrap.php|/s/vendor/symfony/http-kernel/HttpKernel.php|"
            "/s/var/cache/prod/ContainerAb/getDb.php|/s/vendor/doctrine/dbal/A.php", "doctrine/dbal");
}

#define KERNEL "/d/web/index.php|/d/web/core/lib/Drupal/Core/DrupalKernel.php|"

static void test_drupal(void **state)
{
    ASSERT_OWNERS(*state,
        KERNEL "/d/web/core/modules/node/node.module", "drupal",
        KERNEL "/d/web/modules/custom/shop/a.php|/d/web/core/modules/node/node.module", "modules/custom/shop",
        KERNEL "/d/web/modules/token/modules/sub/a.php", "modules/token",
        KERNEL "/d/web/themes/contrib/gin/gin.theme", "themes/contrib/gin",
        KERNEL "/d/web/modules/contrib/shield/a.php|/d/web/core/lib/Drupal/Core/StackMiddleware/Session.php", "drupal",
        KERNEL "/d/vendor/twig/twig/src/Template.php|/d/web/sites/default/files/php/twig/a/b.php", "generated code",
        "/7/includes/module.inc|/7/modules/node/node.module", "drupal",
        "/7/sites/all/modules/views/views.module|/7/includes/database/database.inc", "sites/all/modules/views");
}

#define RUN "/m/index.php|/m/includes/MediaWiki.php|"

static void test_mediawiki(void **state)
{
    ASSERT_OWNERS(*state,
        RUN "/m/includes/skins/Skin.php|/m/vendor/wikimedia/minify/A.php", "mediawiki",
        RUN "/m/skins/Vector/includes/A.php|/m/includes/Html.php", "skins/Vector",
        RUN "/m/extensions/Cite/includes/MediaWikiHooks.php|/m/includes/Html.php", "extensions/Cite",
        RUN "/m/extensions/Cite/vendor/a/b/c.php", "extensions/Cite",
        "/m/extensions/Cite/maintenance/a.php|/m/maintenance/doMaintenance.php", "mediawiki",
        "/var/lib/mediawiki/extensions/Math/a.php", "extensions/Math");
}
/* clang-format on */

static const char *label_of_first(const struct profile *profile)
{
    return symbol_label_value(profile->symbols, profile_entries(profile, &(size_t){0})->labels,
                              PACKAGE_KEY);
}

static void test_labels_are_added_once_and_a_producers_own_stay(void **state)
{
    struct profile *profile = *state;
    sketch_add(profile, stack_of(profile, "/vendor/a/b/c.php"), 0, 5);
    profile_add_requests(profile, 0, 3);
    struct profile *once = packages_label(profile), *twice = packages_label(once);
    assert_string_equal(label_of_first(twice), "a/b");
    assert_int_equal(profile_entries(once, &(size_t){0})->labels,
                     profile_entries(twice, &(size_t){0})->labels);
    assert_int_equal(twice->total_requests, 3);
    assert_false(packages_are_foreign(twice));

    sketch_add(profile, stack_of(profile, "/a.php"), sketch_label(profile, PACKAGE_KEY, "gold"), 1);
    struct profile *foreign = packages_label(profile);
    assert_true(packages_are_foreign(foreign));
    assert_null(label_of_first(foreign));
    profile_free(once);
    profile_free(twice);
    profile_free(foreign);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SKETCH_TEST(test_libraries_are_named_by_their_folders),
        SKETCH_TEST(test_usual_folder_names_are_the_applications_own),
        SKETCH_TEST(test_a_plugin_owns_what_it_asks_wordpress_for),
        SKETCH_TEST(test_passing_a_request_on_does_not_own_the_framework),
        SKETCH_TEST(test_drupal),
        SKETCH_TEST(test_mediawiki),
        SKETCH_TEST(test_labels_are_added_once_and_a_producers_own_stay),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
