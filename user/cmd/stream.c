#include "cmd/stream.h"

#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"

/* How soon to look at the reader again: when records wait for it, and to see if it has left. */
#define RETRY_NS (2 * NS_PER_MS)
#define WATCH_NS (200 * NS_PER_MS)

static ssize_t append_to_queue(void *queue, const char *bytes, size_t size)
{
    buffer_append(queue, bytes, size);
    return (ssize_t)size;
}

bool stream_open(struct stream *stream, const char *path)
{
    struct error error;
    *stream = (struct stream){0};
    if (outfile_open(&stream->file, path, &error) < 0) {
        log_error("%s", error.text);
        return false;
    }
    stream->record =
        fopencookie(&stream->queue, "w", (cookie_io_functions_t){.write = append_to_queue});
    if (!stream->record)
        out_of_memory();
    return true;
}

void stream_end_record(struct stream *stream)
{
    fflush(stream->record);
    if (stream->whole - stream->sent > STREAM_MAX_QUEUED) {
        stream->queue.size = stream->whole;
        stream->dropped++;
    } else {
        buffer_append(&stream->queue, "", 1);
        stream->whole = stream->queue.size;
    }
}

void stream_correct(struct stream *stream, long offset, char byte)
{
    if (stream->file.temporary && pwrite(fileno(stream->file.stream), &byte, 1, offset) != 1)
        stream->failure = errno;
}

/*
 * A pipe that polls as writable takes PIPE_BUF bytes at once and in one piece. Those are whole
 * records, unless one alone is longer. Returns the size of the chunk.
 */
static size_t gather_chunk(const struct stream *stream, char chunk[PIPE_BUF])
{
    size_t size = 0;
    for (size_t at = stream->sent; at < stream->whole;) {
        size_t length = strnlen(stream->queue.data + at, PIPE_BUF);
        if (length > PIPE_BUF - size)
            break;
        memcpy(chunk + size, stream->queue.data + at, length);
        size += length;
        at += length + 1;
        if (length == PIPE_BUF)
            break;
    }
    return size;
}

static void advance(struct stream *stream, size_t written)
{
    for (; stream->sent < stream->whole; stream->sent++) {
        if (stream->queue.data[stream->sent] && !written--)
            break;
    }
    if (stream->sent >= stream->whole / 2) {
        stream->whole = stream->queue.size = stream->whole - stream->sent;
        memmove(stream->queue.data, stream->queue.data + stream->sent, stream->whole);
        stream->sent = 0;
    }
}

/* Sends what can be sent without waiting. Returns whether there is more. */
static bool send_queued(struct stream *stream)
{
    /* Not before now, or a launched command would inherit it. */
    signal(SIGPIPE, SIG_IGN);
    struct pollfd output = {.fd = fileno(stream->file.stream), .events = POLLOUT};
    while (!stream->failure && poll(&output, 1, 0) > 0) {
        if (output.revents & (POLLERR | POLLHUP))
            stream->failure = EPIPE;
        if (stream->failure || stream->sent == stream->whole)
            break;
        char chunk[PIPE_BUF];
        ssize_t written = write(output.fd, chunk, gather_chunk(stream, chunk));
        if (written >= 0)
            advance(stream, written);
        else if (errno == EAGAIN || errno == EINTR)
            break;
        else
            stream->failure = errno == ECONNRESET ? EPIPE : errno;
    }
    return !stream->failure && stream->sent < stream->whole;
}

enum session_event stream_run(struct stream *stream, struct sampling *sampling,
                              struct session *session, int64_t deadline_ns)
{
    int64_t wait_ns = send_queued(stream) ? RETRY_NS : WATCH_NS;
    if (!stream->failure)
        return sampling_run(sampling, session, MIN(deadline_ns, clock_now_ns() + wait_ns));
    session_stop(session);
    return SESSION_ENDED;
}

/* The session has blocked these signals; one more of them means not to wait for the reader. */
static void send_the_rest(struct stream *stream)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    struct pollfd waits[] = {{.fd = fileno(stream->file.stream), .events = POLLOUT},
                             {.fd = signalfd(-1, &signals, SFD_CLOEXEC), .events = POLLIN}};
    while (send_queued(stream) && !waits[1].revents)
        poll(waits, COUNT_OF(waits), -1);
    close(waits[1].fd);
    for (size_t at = stream->sent; at < stream->whole; at++)
        stream->dropped += !stream->queue.data[at];
}

static int finish_run(struct stream *stream, struct sampling *sampling, struct session *session)
{
    struct error error;
    send_the_rest(stream);
    if (stream->failure == EPIPE) {
        /* As in `| head`: the reader has all that it wanted, so only a failure is worth words. */
        log_hold();
        int status = sampling_finish(sampling, session);
        if (status != EXIT_SUCCESS)
            log_release();
        return status;
    }
    int result = 0;
    if (stream->failure)
        result = FAIL(&error, stream->failure, "cannot write '%s': %s; choose another place for it",
                      stream->file.path, strerror(stream->failure));
    else
        result = outfile_commit(&stream->file, &error);
    int status = sampling_finish(sampling, session);
    if (result < 0)
        log_error("%s", error.text);
    else if (stream->dropped)
        log_warning("%" PRIu64 " records were left out, as their reader fell behind; "
                    "write to a file, or lower -F",
                    stream->dropped);
    return result < 0 ? EXIT_FAILURE : status;
}

int stream_finish(struct stream *stream, struct sampling *sampling, struct session *session)
{
    int status = session ? finish_run(stream, sampling, session) : EXIT_FAILURE;
    fclose(stream->record);
    buffer_free(&stream->queue);
    outfile_discard(&stream->file);
    return status;
}
