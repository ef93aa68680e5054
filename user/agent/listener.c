#include "agent/listener.h"

#include <arpa/inet.h>
#include <microhttpd.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "push/dynamic.h"

#define MAX_CONNECTIONS 64U
#define IDLE_TIMEOUT_S 10U

static void *libmicrohttpd;
#define MHD(name) DYNAMIC(libmicrohttpd, MHD_##name)

struct listener {
    struct MHD_Daemon *daemon;
    void (*write_metrics)(void *context, struct buffer *out);
    void *context;
};

bool listener_parse_address(const char *text, struct sockaddr_storage *address)
{
    const char *colon = strrchr(text, ':');
    long port;
    if (!colon || !text_to_long(colon + 1, 0, UINT16_MAX, &port))
        return false;
    *address = (struct sockaddr_storage){0};
    bool bracketed = *text == '[' && colon[-1] == ']', valid;
    char *host = bracketed ? xmemdup(text + 1, colon - text - 2) : xmemdup(text, colon - text);
    if (bracketed) {
        struct sockaddr_in6 *six = (struct sockaddr_in6 *)address;
        *six = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
        valid = inet_pton(AF_INET6, host, &six->sin6_addr) == 1;
    } else {
        struct sockaddr_in *four = (struct sockaddr_in *)address;
        *four = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
        const char *numeric = strcmp(host, "localhost") != 0 ? host : "127.0.0.1";
        valid = !*host || inet_pton(AF_INET, numeric, &four->sin_addr) == 1;
    }
    free(host);
    return valid;
}

static int open_socket(const char *text, struct error *error)
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof(address);
    listener_parse_address(text, &address);
    const int type = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;
    /* With no host it is every address, of IPv6 too where the kernel has that. */
    int fd = *text == ':' ? socket(AF_INET6, type, 0) : -1;
    if (fd >= 0) {
        char *every = xasprintf("[::]%s", text);
        listener_parse_address(every, &address);
        free(every);
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    } else {
        fd = socket(address.ss_family, type, 0);
    }
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(fd, (struct sockaddr *)&address, size) != 0 || listen(fd, MAX_CONNECTIONS) != 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) != 0) {
        int result = FAIL(error, errno, "cannot serve metrics at %s: %s; choose another address",
                          text, strerror(errno));
        if (fd >= 0)
            close(fd);
        return result;
    }
    /* Port 0 asks for any free one. */
    char port[NI_MAXSERV] = "";
    getnameinfo((struct sockaddr *)&address, size, NULL, 0, port, sizeof(port), NI_NUMERICSERV);
    log_note("metrics are at http://%s%.*s:%s/metrics", *text == ':' ? "0.0.0.0" : "",
             (int)(strrchr(text, ':') - text), text, port);
    return fd;
}

static unsigned write_answer(const struct listener *listener, const char *method, const char *path,
                             struct buffer *body)
{
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0) {
        buffer_append_text(body, "use GET\n");
        return MHD_HTTP_METHOD_NOT_ALLOWED;
    }
    if (!strcmp(path, "/metrics")) {
        listener->write_metrics(listener->context, body);
        return MHD_HTTP_OK;
    }
    /* The sampling loop itself answers. A restart would not mend a receiver, but lose its queue. */
    bool health = !strcmp(path, "/healthz");
    buffer_append_text(body, health ? "ok\n" : "try /metrics or /healthz\n");
    return health ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND;
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, // NOLINT(readability-non-const-parameter)
                              void **request)
{
    (void)version, (void)upload, (void)upload_size, (void)request;
    struct buffer body = {0};
    unsigned status = write_answer(context, method, path, &body);
    struct MHD_Response *response =
        MHD(create_response_from_buffer)(body.size, body.data, MHD_RESPMEM_MUST_COPY);
    buffer_free(&body);
    if (!response)
        return MHD_NO;
    MHD(add_response_header)(response, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
    MHD(add_response_header)(response, "Allow", "GET, HEAD");
    enum MHD_Result result = MHD(queue_response)(connection, status, response);
    MHD(destroy_response)(response);
    return result;
}

int listener_open(const char *address, void (*write_metrics)(void *context, struct buffer *out),
                  void *context, struct listener **opened, struct error *error)
{
    int result = dynamic_load("libmicrohttpd.so.12", "MHD_create_response_from_buffer",
                              "libmicrohttpd12", &libmicrohttpd, error);
    int fd = result < 0 ? result : open_socket(address, error);
    if (fd < 0)
        return fd;
    struct listener *listener = xcalloc(1, sizeof(*listener));
    *listener = (struct listener){.write_metrics = write_metrics, .context = context};
    listener->daemon =
        MHD(start_daemon)(MHD_USE_EPOLL, 0, NULL, NULL, answer, listener, MHD_OPTION_LISTEN_SOCKET,
                          fd, MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
                          MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S, MHD_OPTION_END);
    if (!listener->daemon) {
        free(listener);
        return FAIL(error, EIO, "libmicrohttpd does not start; check the limit on open files");
    }
    *opened = listener;
    return 0;
}

void listener_close(struct listener *listener)
{
    if (listener)
        MHD(stop_daemon)(listener->daemon);
    free(listener);
}

int listener_fd(const struct listener *listener)
{
    return listener ? MHD(get_daemon_info)(listener->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd
                    : -1;
}

int64_t listener_deadline_ns(const struct listener *listener)
{
    MHD_UNSIGNED_LONG_LONG ms;
    if (!listener || MHD(get_timeout)(listener->daemon, &ms) != MHD_YES)
        return INT64_MAX;
    return clock_now_ns() + (int64_t)MIN(ms, IDLE_TIMEOUT_S * 1000ULL) * NS_PER_MS;
}

void listener_serve(struct listener *listener)
{
    if (listener)
        MHD(run)(listener->daemon);
}
