#include "push/http.h"

#include <string.h>
#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "push/base64.h"
#include "push/dynamic.h"
#include "push/protocols.h"
#include "push/secret.h"

#define MAX_REPLY_SIZE 65536
#define MAX_QUOTED_SIZE 300
#define MAX_RETRY_AFTER_S 300

#define CURL_FUNCTIONS(X)                                                                          \
    X(global_init)                                                                                 \
    X(easy_init)                                                                                   \
    X(easy_setopt)                                                                                 \
    X(easy_perform)                                                                                \
    X(easy_getinfo)                                                                                \
    X(easy_strerror)                                                                               \
    X(easy_cleanup)                                                                                \
    X(slist_append)                                                                                \
    X(slist_free_all)                                                                              \
    X(url)                                                                                         \
    X(url_set)                                                                                     \
    X(url_cleanup)

#define DECLARE(name) __typeof__(curl_##name) *(name);
static struct {
    CURL_FUNCTIONS(DECLARE)
    bool ready;
} curl;

struct connection {
    const struct http_protocol *protocol;
    CURL *handle; /* kept between requests, and so is its socket */
    char problem[CURL_ERROR_SIZE];
};

struct exchange {
    struct curl_slist *headers;
    struct buffer body, reply;
    struct buffer secret, encoded_secret;
};

static int load_curl(struct error *error)
{
#define LOCATE(name) {"curl_" #name, (void *)&curl.name},
    static const struct dynamic_function functions[] = {CURL_FUNCTIONS(LOCATE)};
    int result = dynamic_load("libcurl.so.4", "libcurl4", functions, COUNT_OF(functions), error);
    if (result < 0)
        return result;
    CURLcode code = curl.global_init(CURL_GLOBAL_DEFAULT);
    if (code != CURLE_OK)
        return FAIL(error, ELIBBAD, "libcurl does not start: %s", curl.easy_strerror(code));
    curl.ready = true;
    return 0;
}

int http_prepare(const char *url, struct error *error)
{
    int result = curl.ready ? 0 : load_curl(error);
    if (result < 0)
        return result;
    CURLU *parsed = curl.url();
    if (curl.url_set(parsed, CURLUPART_URL, url, 0) != CURLUE_OK)
        result = FAIL(error, EINVAL, "this is not a valid URL; check its host and port");
    curl.url_cleanup(parsed);
    return result;
}

/* The protocol's path goes after the user's own, unless it is there already. */
static char *full_url(const char *base, const char *path)
{
    size_t size = strcspn(base, "?#");
    const char *query = base + size;
    while (size && base[size - 1] == '/')
        size--;
    char *stem = xmemdup(base, size);
    char *url = xasprintf("%s%s%s", stem, text_ends_with(stem, path) ? "" : path, query);
    free(stem);
    return url;
}

static size_t keep_reply(char *bytes, size_t one, size_t size, void *context)
{
    struct buffer *reply = context;
    if (reply->size + size * one > MAX_REPLY_SIZE)
        return 0;
    buffer_append(reply, bytes, size);
    return size;
}

static int should_give_up(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                          curl_off_t sent)
{
    (void)to_get, (void)got, (void)to_send, (void)sent;
    const struct attempt *attempt = context;
    return clock_now_ns() >= *attempt->give_up_ns;
}

void *http_open(const struct destination *destination, const struct destination_config *config)
{
    struct connection *connection = xcalloc(1, sizeof(*connection));
    connection->protocol = destination->protocol;
    CURL *handle = connection->handle = curl.easy_init();
    if (!handle)
        out_of_memory();
    char *url = full_url(config->address, destination->protocol->path);
    curl.easy_setopt(handle, CURLOPT_URL, url);
    free(url);
    curl.easy_setopt(handle, CURLOPT_USERAGENT, "phpperf/" PHPPERF_VERSION);
    curl.easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl.easy_setopt(handle, CURLOPT_TIMEOUT_MS, (long)(config->timeout_ns / NS_PER_MS));
    curl.easy_setopt(handle, CURLOPT_ERRORBUFFER, connection->problem);
    curl.easy_setopt(handle, CURLOPT_WRITEFUNCTION, keep_reply);
    curl.easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, should_give_up);
    curl.easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
    if (*config->ca_file) {
        curl.easy_setopt(handle, CURLOPT_CAINFO, config->ca_file);
        curl.easy_setopt(handle, CURLOPT_CAPATH, NULL);
    }
    if (*config->proxy)
        curl.easy_setopt(handle, CURLOPT_PROXY, config->proxy);
    return connection;
}

void http_close(void *state)
{
    struct connection *connection = state;
    curl.easy_cleanup(connection->handle);
    free(connection);
}

static void add_header(struct exchange *exchange, const char *start, const char *rest)
{
    char *line = xasprintf("%s%s", start, rest);
    exchange->headers = curl.slist_append(exchange->headers, line);
    if (!exchange->headers)
        out_of_memory();
    free(line);
}

static int add_credentials(struct exchange *exchange, const struct destination_config *config,
                           struct error *error)
{
    bool bearer = secret_is_set(&config->token);
    if (!bearer && !secret_is_set(&config->password))
        return 0;
    int result = secret_read(bearer ? &config->token : &config->password, &exchange->secret, error);
    if (result < 0)
        return result;
    if (bearer) {
        add_header(exchange, "Authorization: Bearer ", exchange->secret.data);
        return 0;
    }
    char *pair = xasprintf("%s:%s", config->user, exchange->secret.data);
    base64_append(&exchange->encoded_secret, pair, strlen(pair));
    free(pair);
    add_header(exchange, "Authorization: Basic ", exchange->encoded_secret.data);
    return 0;
}

static CURLcode post(struct connection *connection, struct exchange *exchange,
                     struct attempt *attempt)
{
    for (const char *const *header = connection->protocol->headers; *header; header++)
        add_header(exchange, *header, "");
    add_header(exchange, "Expect:", ""); /* no round trip before a large body */
    if (*attempt->config->tenant)
        add_header(exchange, "X-Scope-OrgID: ", attempt->config->tenant);
    connection->protocol->write_body(&exchange->body, attempt->upload);

    CURL *handle = connection->handle;
    curl.easy_setopt(handle, CURLOPT_HTTPHEADER, exchange->headers);
    curl.easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)exchange->body.size);
    curl.easy_setopt(handle, CURLOPT_POSTFIELDS, exchange->body.data);
    curl.easy_setopt(handle, CURLOPT_WRITEDATA, &exchange->reply);
    curl.easy_setopt(handle, CURLOPT_XFERINFODATA, attempt);
    return curl.easy_perform(handle);
}

static void explain_no_reply(const struct connection *connection, CURLcode code,
                             struct error *error)
{
    /* libcurl may quote a proxy's URL, password included. */
    bool quotable = *connection->problem && !strchr(connection->problem, '@');
    error_set(error, "%s%s", quotable ? connection->problem : curl.easy_strerror(code),
              code == CURLE_PEER_FAILED_VERIFICATION
                  ? "; check the URL's host, or set ca_file if a private authority signed it"
                  : "");
}

static const char *advice_for(long status)
{
    if (status == 401 || status == 403)
        return " (check the credentials and the tenant)";
    if (status / 100 == 3)
        return " (redirects are not followed: give the final URL)";
    if (status == 404 || status == 405 || status == 415)
        return " (check that the URL is this kind of receiver's)";
    return "";
}

static void quote_reply(struct exchange *exchange, long status, struct error *error)
{
    struct buffer *text = &exchange->reply;
    secret_hide(text, &exchange->encoded_secret);
    secret_hide(text, &exchange->secret);
    size_t size = MIN(text->size, MAX_QUOTED_SIZE);
    while (size && text->data[size - 1] == '\n')
        size--;
    struct buffer clean = {0};
    text_append_clean(&clean, buffer_text(text), size);
    error_set(error, "HTTP %ld%s%s%s", status, advice_for(status), size ? ": " : "",
              buffer_text(&clean));
    buffer_free(&clean);
}

static enum attempt_result check_success(const struct connection *connection,
                                         struct exchange *exchange, long status,
                                         struct error *problem)
{
    /* A user interface or a login page answers 200 at any path. */
    const char *type = NULL;
    curl.easy_getinfo(connection->handle, CURLINFO_CONTENT_TYPE, &type);
    if (type && text_starts_with(type, "text/html") && exchange->reply.size) {
        error_set(problem, "a web page answered, not a receiver; check the URL");
        return ATTEMPT_REJECTED;
    }
    if (!connection->protocol->read_success)
        return ATTEMPT_DELIVERED;
    struct buffer complaint = {0};
    enum attempt_result result = connection->protocol->read_success(&exchange->reply, &complaint);
    buffer_free(&exchange->reply);
    exchange->reply = complaint;
    if (complaint.size || result != ATTEMPT_DELIVERED)
        quote_reply(exchange, status, problem);
    return result;
}

static enum attempt_result try_post(struct connection *connection, struct exchange *exchange,
                                    struct attempt *attempt)
{
    if (add_credentials(exchange, attempt->config, &attempt->problem) < 0)
        return ATTEMPT_RETRY;
    CURLcode code = post(connection, exchange, attempt);
    /* A status settles the matter, even if the rest of the reply was too long or too slow. */
    long status = 0;
    curl.easy_getinfo(connection->handle, CURLINFO_RESPONSE_CODE, &status);
    if (status < 200) {
        explain_no_reply(connection, code, &attempt->problem);
        return ATTEMPT_RETRY;
    }
    if (status < 300)
        return check_success(connection, exchange, status, &attempt->problem);
    quote_reply(exchange, status, &attempt->problem);
    if (!connection->protocol->is_transient(status))
        return ATTEMPT_REJECTED;
    curl_off_t seconds = 0;
    curl.easy_getinfo(connection->handle, CURLINFO_RETRY_AFTER, &seconds);
    attempt->retry_after_ns = MAX(0, MIN(seconds, MAX_RETRY_AFTER_S)) * NS_PER_S;
    return status == 500 ? ATTEMPT_RETRY_LATER : ATTEMPT_RETRY;
}

enum attempt_result http_deliver(void *state, struct attempt *attempt)
{
    struct exchange exchange = {0};
    enum attempt_result result = try_post(state, &exchange, attempt);
    curl.slist_free_all(exchange.headers);
    buffer_free(&exchange.body);
    buffer_free(&exchange.reply);
    buffer_free(&exchange.secret);
    buffer_free(&exchange.encoded_secret);
    return result;
}
