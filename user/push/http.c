#include "push/http.h"

#include <string.h>
#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

#include "base/alloc.h"
#include "base/base64.h"
#include "base/clock.h"
#include "base/text.h"
#include "push/dynamic.h"
#include "push/secret.h"

#define MAX_REPLY_SIZE 65536
#define MAX_QUOTED_SIZE 300
#define MAX_RETRY_AFTER_S 300

static void *libcurl; /* set once, before any thread uses it */
#define LIBCURL(name) DYNAMIC(libcurl, curl_##name)
#define SET(handle, option, value) LIBCURL(easy_setopt)(handle, CURLOPT_##option, value)

/* One request and its reply. */
struct exchange {
    CURL *handle; /* kept between requests, and so is its socket */
    struct attempt *attempt;
    struct curl_slist *headers;
    struct buffer body, reply;
    struct buffer secret, encoded_secret;
    char problem[CURL_ERROR_SIZE];
};

static int load_curl(struct error *error)
{
    void *library;
    int result = dynamic_load("libcurl.so.4", "curl_url_set", "libcurl4", &library, error);
    if (result < 0)
        return result;
    CURLcode code = DYNAMIC(library, curl_global_init)(CURL_GLOBAL_DEFAULT);
    if (code != CURLE_OK)
        return FAIL(error, ELIBBAD, "libcurl does not start: %s",
                    DYNAMIC(library, curl_easy_strerror)(code));
    libcurl = library;
    return 0;
}

int http_prepare(const char *url, struct error *error)
{
    int result = libcurl ? 0 : load_curl(error);
    if (result < 0)
        return result;
    CURLU *parsed = LIBCURL(url)();
    if (LIBCURL(url_set)(parsed, CURLUPART_URL, url, 0) != CURLUE_OK)
        result = FAIL(error, EINVAL, "this is not a valid URL; check its host and port");
    LIBCURL(url_cleanup)(parsed);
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
    CURL *handle = LIBCURL(easy_init)();
    if (!handle)
        out_of_memory();
    char *url = full_url(config->address, destination->path);
    SET(handle, URL, url);
    free(url);
    SET(handle, USERAGENT, "phpperf/" PHPPERF_VERSION);
    SET(handle, NOSIGNAL, 1L);
    SET(handle, TIMEOUT_MS, (long)(config->timeout_ns / NS_PER_MS));
    SET(handle, WRITEFUNCTION, keep_reply);
    SET(handle, XFERINFOFUNCTION, should_give_up);
    SET(handle, NOPROGRESS, 0L);
    if (*config->ca_file) {
        SET(handle, CAINFO, config->ca_file);
        SET(handle, CAPATH, NULL);
    }
    if (*config->proxy)
        SET(handle, PROXY, config->proxy);
    return handle;
}

void http_close(void *handle)
{
    LIBCURL(easy_cleanup)(handle);
}

static void add_header(struct exchange *exchange, const char *start, const char *rest)
{
    char *line = xasprintf("%s%s", start, rest);
    exchange->headers = LIBCURL(slist_append)(exchange->headers, line);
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

static CURLcode post(struct exchange *exchange)
{
    const struct attempt *attempt = exchange->attempt;
    for (const char *const *header = attempt->destination->headers; *header; header++)
        add_header(exchange, *header, "");
    add_header(exchange, "Expect:", ""); /* no round trip before a large body */
    if (*attempt->config->tenant)
        add_header(exchange, "X-Scope-OrgID: ", attempt->config->tenant);
    attempt->destination->write_body(&exchange->body, attempt->upload);

    CURL *handle = exchange->handle;
    SET(handle, HTTPHEADER, exchange->headers);
    SET(handle, POSTFIELDSIZE_LARGE, (curl_off_t)exchange->body.size);
    SET(handle, POSTFIELDS, exchange->body.data);
    SET(handle, WRITEDATA, &exchange->reply);
    SET(handle, XFERINFODATA, attempt);
    SET(handle, ERRORBUFFER, exchange->problem);
    CURLcode code = LIBCURL(easy_perform)(handle);
    SET(handle, ERRORBUFFER, NULL);
    return code;
}

static void explain_no_reply(const struct exchange *exchange, CURLcode code)
{
    /* libcurl may quote a proxy's URL, password included. */
    bool quotable = *exchange->problem && !strchr(exchange->problem, '@');
    error_set(&exchange->attempt->problem, "%s%s",
              quotable ? exchange->problem : LIBCURL(easy_strerror)(code),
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

static void quote_reply(struct exchange *exchange, long status)
{
    struct buffer *text = &exchange->reply;
    secret_hide(text, &exchange->encoded_secret);
    secret_hide(text, &exchange->secret);
    size_t size = MIN(text->size, MAX_QUOTED_SIZE);
    while (size && text->data[size - 1] == '\n')
        size--;
    struct buffer clean = {0};
    text_append_clean(&clean, buffer_text(text), size);
    error_set(&exchange->attempt->problem, "HTTP %ld%s%s%s", status, advice_for(status),
              size ? ": " : "", buffer_text(&clean));
    buffer_free(&clean);
}

static enum attempt_result check_success(struct exchange *exchange, long status)
{
    /* A user interface or a login page answers 200 at any path. */
    const char *type = NULL;
    LIBCURL(easy_getinfo)(exchange->handle, CURLINFO_CONTENT_TYPE, &type);
    if (type && text_starts_with(type, "text/html") && exchange->reply.size) {
        error_set(&exchange->attempt->problem,
                  "a web page answered, not a receiver; check the URL");
        return ATTEMPT_REJECTED;
    }
    const struct destination *destination = exchange->attempt->destination;
    if (!destination->read_success)
        return ATTEMPT_DELIVERED;
    enum attempt_result result = destination->read_success(&exchange->reply);
    if (exchange->reply.size || result != ATTEMPT_DELIVERED)
        quote_reply(exchange, status);
    return result;
}

static enum attempt_result try_post(struct exchange *exchange)
{
    struct attempt *attempt = exchange->attempt;
    if (add_credentials(exchange, attempt->config, &attempt->problem) < 0)
        return ATTEMPT_RETRY;
    CURLcode code = post(exchange);
    /* A status decides, even if the rest of the reply was too long or too slow. */
    long status = 0;
    LIBCURL(easy_getinfo)(exchange->handle, CURLINFO_RESPONSE_CODE, &status);
    if (status < 200) {
        explain_no_reply(exchange, code);
        return ATTEMPT_RETRY;
    }
    if (status < 300)
        return check_success(exchange, status);
    quote_reply(exchange, status);
    if (!attempt->destination->is_transient(status))
        return ATTEMPT_REJECTED;
    curl_off_t seconds = 0;
    LIBCURL(easy_getinfo)(exchange->handle, CURLINFO_RETRY_AFTER, &seconds);
    attempt->retry_after_ns = MAX(0, MIN(seconds, MAX_RETRY_AFTER_S)) * NS_PER_S;
    return status == 429 ? ATTEMPT_LIMITED : status == 500 ? ATTEMPT_RETRY_LATER : ATTEMPT_RETRY;
}

enum attempt_result http_deliver(void *handle, struct attempt *attempt)
{
    struct exchange exchange = {.handle = handle, .attempt = attempt};
    enum attempt_result result = try_post(&exchange);
    LIBCURL(slist_free_all)(exchange.headers);
    buffer_free(&exchange.body);
    buffer_free(&exchange.reply);
    buffer_free(&exchange.secret);
    buffer_free(&exchange.encoded_secret);
    return result;
}
