#include "push/destination.h"

#include <jansson.h>

#include "base/alloc.h"
#include "base/base64.h"
#include "base/clock.h"
#include "push/folder.h"
#include "push/http.h"
#include "push/receivers.pb-c.h"

/* Pyroscope, which is also behind many OTLP receivers, refuses what is an hour old. */
#define PYROSCOPE_EXPIRY_NS (NS_PER_S * 55 * 60)

#define BASE(type) .base = PROTOBUF_C_MESSAGE_INIT(&receivers__##type##__descriptor)

static bool is_timeout_or_overload(long status)
{
    return status == 408 || status == 429 || status >= 500;
}

/* One series a request: a batch can fail in part, and its retry would count the rest twice. */
static void write_pyroscope_body(struct buffer *body, const struct upload *upload)
{
    size_t count = upload->labels.count + 1;
    Receivers__PyroscopeLabel *labels = xcalloc(count, sizeof(*labels));
    ARRAY(Receivers__PyroscopeLabel *) pointers = {0};
    for (size_t i = 0; i < count; i++) {
        /* Without this, Pyroscope may subtract the profile before. */
        struct upload_label label =
            i ? upload->labels.items[i - 1]
              : (struct upload_label){.name = "__delta__", .value = "false"};
        labels[i] = (Receivers__PyroscopeLabel){BASE(pyroscope_label), .name = label.name,
                                                .value = label.value};
        ARRAY_PUSH(pointers, &labels[i]);
    }
    struct uuid_text uuid = upload_uuid(upload);
    Receivers__PyroscopeProfile profile = {
        BASE(pyroscope_profile), .uuid = uuid.text,
        .gzipped_pprof = {.len = upload->payload.size, .data = (uint8_t *)upload->payload.data}};
    Receivers__PyroscopeSeries series = {BASE(pyroscope_series), .n_labels = count,
                                         .labels = pointers.items, .n_profiles = 1,
                                         .profiles = (Receivers__PyroscopeProfile *[]){&profile}};
    Receivers__PyroscopePush push = {BASE(pyroscope_push), .n_series = 1,
                                     .series = (Receivers__PyroscopeSeries *[]){&series}};

    uint8_t *packed = xcalloc(receivers__pyroscope_push__get_packed_size(&push), 1);
    buffer_append(body, packed, receivers__pyroscope_push__pack(&push, packed));
    free(packed);
    ARRAY_FREE(pointers);
    free(labels);
}

static void write_parca_body(struct buffer *body, const struct upload *upload)
{
    json_t *labels = json_array();
    ARRAY_FOR_EACH (label, upload->labels)
        json_array_append_new(labels,
                              json_pack("{s:s,s:s}", "name", label->name, "value", label->value));
    char *text = json_dumps(labels, JSON_COMPACT);
    if (!text)
        out_of_memory();
    /* Base64 needs no escaping, so the bulk of the body goes around the JSON library. */
    buffer_printf(body,
                  "{\"normalized\":true,\"series\":[{\"labels\":{\"labels\":%s},"
                  "\"samples\":[{\"rawProfile\":\"",
                  text);
    base64_append(body, upload->payload.data, upload->payload.size);
    buffer_append_text(body, "\"}]}]}");
    free(text);
    json_decref(labels);
}

static void write_otlp_body(struct buffer *body, const struct upload *upload)
{
    buffer_append(body, upload->payload.data, upload->payload.size);
}

static bool is_transient_in_otlp(long status)
{
    return status == 429 || (status >= 502 && status <= 504);
}

static enum attempt_result read_otlp_success(struct buffer *reply)
{
    enum attempt_result result = ATTEMPT_DELIVERED;
    Receivers__OtlpReply *message =
        receivers__otlp_reply__unpack(NULL, reply->size, (const uint8_t *)buffer_text(reply));
    buffer_clear(reply);
    if (message && message->shortfall) {
        if (message->shortfall->refused_profiles)
            result = ATTEMPT_REJECTED;
        buffer_append_text(reply, message->shortfall->explanation);
    }
    receivers__otlp_reply__free_unpacked(message, NULL);
    return result;
}

#define OVER_HTTP                                                                                  \
    .is_receiver = true, .open = http_open, .deliver = http_deliver, .close = http_close

const struct destination destinations[DESTINATION_KINDS] = {
    [DESTINATION_FOLDER] = {.name = "folder",
                            .split = SPLIT_NONE,
                            .open = folder_open,
                            .deliver = folder_deliver,
                            .clean_up = folder_clean_up,
                            .close = free},
    /* It makes series of sample labels itself, so endpoints can share one set of names. */
    [DESTINATION_PYROSCOPE] = {.name = "pyroscope",
                               .split = SPLIT_BY_SERVICE,
                               .expiry_ns = PYROSCOPE_EXPIRY_NS,
                               .path = "/push.v1.PusherService/Push",
                               .headers = {"Content-Type: application/proto"},
                               .write_body = write_pyroscope_body,
                               .is_transient = is_timeout_or_overload,
                               OVER_HTTP},
    /* It cannot select by a sample's labels. */
    [DESTINATION_PARCA] = {.name = "parca",
                           .split = SPLIT_BY_ENDPOINT,
                           .path = "/api/profiles/writeraw",
                           .headers = {"Content-Type: application/json"},
                           .write_body = write_parca_body,
                           .is_transient = is_timeout_or_overload,
                           OVER_HTTP},
    [DESTINATION_OTLP] = {.name = "otlp",
                          .is_otlp = true,
                          .split = SPLIT_BY_SERVICE,
                          .expiry_ns = PYROSCOPE_EXPIRY_NS,
                          .path = "/v1development/profiles",
                          .headers = {"Content-Type: application/x-protobuf",
                                      "Content-Encoding: gzip"},
                          .write_body = write_otlp_body,
                          .is_transient = is_transient_in_otlp,
                          .read_success = read_otlp_success,
                          OVER_HTTP},
};
