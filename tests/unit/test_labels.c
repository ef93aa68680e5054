#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/array.h"
#include "proc/cgroup.h"
#include "request/endpoints.h"

static void paths_lose_their_ids_and_secrets(void **state)
{
    (void)state;
    static const char *routes[] = {"/users/{name}/posts", "/files/*", "/img/{name}.png"};
    static const char *const cases[][2] = {
        {"/", "GET /"},
        {"/orders/42/items/7/", "GET /orders/{id}/items/{id}/"},
        {"/orders/42.json", "GET /orders/{id}.json"},
        {"/api/v2/1.0/feed", "GET /api/v2/1.0/feed"},
        {"/u/123e4567-e89b-12d3-a456-426614174000", "GET /u/{id}"},
        {"/c/d41d8cd98f00b204e9800998ecf8427e/x", "GET /c/{id}/x"},
        {"/commit/9fceb02", "GET /commit/{id}"},
        {"/t/01ARZ3NDEKTSV4RRFFQ69G5FAV", "GET /t/{id}"},
        {"/facade/defaced/top-10-tips-for-2024-and-2025",
         "GET /facade/defaced/top-10-tips-for-2024-and-2025"},
        {"/cart;jsessionid=abc?token=1", "GET /cart"},
        {"http://user:password@host/a/1", "GET /a/{id}"},
        {"/users/ann/posts", "GET /users/{name}/posts"},
        {"/users//posts", "GET /users//posts"},
        {"/users/ann/posts/3", "GET /users/ann/posts/{id}"},
        {"/files/a/b.txt", "GET /files/*"},
        {"/img/cat.png", "GET /img/{name}.png"},
    };
    struct endpoint_options options = {.routes = {.items = routes, .count = COUNT_OF(routes)}};
    struct endpoints *endpoints = endpoints_new(&options);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(endpoints_name(endpoints, "GET", cases[i][0]), cases[i][1]);
    assert_string_equal(endpoints_name(endpoints, NULL, "PUT /a/5 HTTP/1.1"), "PUT /a/{id}");
    assert_string_equal(endpoints_name(endpoints, NULL, "JUNK"), "JUNK ");
    endpoints_free(endpoints);
}

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define POD "11111111-2222-3333-4444-555555555555"

static void cgroups_name_the_workload(void **state)
{
    (void)state;
    static const char *const cases[][4] = {
        {"0::/system.slice/php8.2-fpm.service\n", "", "", "php8.2-fpm.service"},
        {"5:cpu:/docker/" ID "\n0::/\n", "0123456789ab", "", ""},
        {"3:pids:/kubepods/burstable/pod" POD "/" ID "\n", "0123456789ab", POD, ""},
        {"0::/kubepods.slice/kubepods-pod11111111_2222_3333_4444_555555555555.slice/"
         "cri-containerd-" ID ".scope\n",
         "0123456789ab", POD, ""},
        {"0::/lxc.payload.web/system.slice/apache2.service\n", "web", "", "apache2.service"},
        {"0::/podcasts\n", "", "", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct workload workload;
        workload_parse(cases[i][0], &workload);
        assert_string_equal(workload.container, cases[i][1]);
        assert_string_equal(workload.pod, cases[i][2]);
        assert_string_equal(workload.unit, cases[i][3]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_lose_their_ids_and_secrets),
        cmocka_unit_test(cgroups_name_the_workload),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
