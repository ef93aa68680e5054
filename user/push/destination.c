#include "push/destination.h"

#include "base/clock.h"
#include "push/folder.h"
#include "push/http.h"
#include "push/protocols.h"

/* Pyroscope, which is also behind many OTLP receivers, refuses what is an hour old. */
#define PYROSCOPE_EXPIRY_NS (NS_PER_S * 55 * 60)

#define OVER_HTTP(how)                                                                             \
    .protocol = &(how), .open = http_open, .deliver = http_deliver, .close = http_close

const struct destination *destination_of(enum destination_kind kind)
{
    static const struct destination destinations[DESTINATION_KINDS] = {
        [DESTINATION_FOLDER] = {"folder", ENCODING_PPROF, SPLIT_NONE, .open = folder_open,
                                .deliver = folder_deliver, .clean_up = folder_clean_up,
                                .close = free},
        /* It makes series of sample labels itself, so endpoints can share one set of names. */
        [DESTINATION_PYROSCOPE] = {"pyroscope", ENCODING_PPROF, SPLIT_BY_SERVICE,
                                   PYROSCOPE_EXPIRY_NS, OVER_HTTP(protocol_pyroscope)},
        /* It cannot select by a sample's labels. */
        [DESTINATION_PARCA] = {"parca", ENCODING_PPROF, SPLIT_BY_ENDPOINT,
                               OVER_HTTP(protocol_parca)},
        [DESTINATION_OTLP] = {"otlp", ENCODING_OTLP, SPLIT_BY_SERVICE, PYROSCOPE_EXPIRY_NS,
                              OVER_HTTP(protocol_otlp)},
    };
    return &destinations[kind];
}
