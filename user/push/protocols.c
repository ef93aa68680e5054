#include "push/protocols.h"

#include <jansson.h>

#include "base/alloc.h"
#include "push/base64.h"
#include "push/receivers.pb-c.h"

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
            i ? upload->labels.items[i - 1] : (struct upload_label){"__delta__", "false"};
        receivers__pyroscope_label__init(&labels[i]);
        labels[i].name = label.name;
        labels[i].value = label.value;
        ARRAY_PUSH(pointers, &labels[i]);
    }
    struct uuid_text uuid = upload_uuid(upload);
    Receivers__PyroscopeProfile profile = RECEIVERS__PYROSCOPE_PROFILE__INIT;
    profile.gzipped_pprof =
        (ProtobufCBinaryData){upload->payload.size, (uint8_t *)upload->payload.data};
    profile.uuid = uuid.text;
    Receivers__PyroscopeSeries series = RECEIVERS__PYROSCOPE_SERIES__INIT;
    series.n_labels = count;
    series.labels = pointers.items;
    series.n_profiles = 1;
    series.profiles = (Receivers__PyroscopeProfile *[]){&profile};
    Receivers__PyroscopePush push = RECEIVERS__PYROSCOPE_PUSH__INIT;
    push.n_series = 1;
    push.series = (Receivers__PyroscopeSeries *[]){&series};

    uint8_t *packed = xcalloc(receivers__pyroscope_push__get_packed_size(&push), 1);
    buffer_append(body, packed, receivers__pyroscope_push__pack(&push, packed));
    free(packed);
    ARRAY_FREE(pointers);
    free(labels);
}

const struct http_protocol protocol_pyroscope = {
    "/push.v1.PusherService/Push",
    {"Content-Type: application/proto"},
    write_pyroscope_body,
    is_timeout_or_overload,
};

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

const struct http_protocol protocol_parca = {
    "/api/profiles/writeraw",
    {"Content-Type: application/json"},
    write_parca_body,
    is_timeout_or_overload,
};

static void write_otlp_body(struct buffer *body, const struct upload *upload)
{
    buffer_append(body, upload->payload.data, upload->payload.size);
}

static bool is_transient_in_otlp(long status)
{
    return status == 429 || (status >= 502 && status <= 504);
}

static enum attempt_result read_otlp_success(const struct buffer *reply, struct buffer *complaint)
{
    enum attempt_result result = ATTEMPT_DELIVERED;
    Receivers__OtlpReply *message =
        receivers__otlp_reply__unpack(NULL, reply->size, (const uint8_t *)buffer_text(reply));
    if (message && message->shortfall) {
        if (message->shortfall->refused_profiles)
            result = ATTEMPT_REJECTED;
        buffer_append_text(complaint, message->shortfall->explanation);
    }
    receivers__otlp_reply__free_unpacked(message, NULL);
    return result;
}

const struct http_protocol protocol_otlp = {
    "/v1development/profiles", {"Content-Type: application/x-protobuf", "Content-Encoding: gzip"},
    write_otlp_body,           is_transient_in_otlp,
    read_otlp_success,
};
