#include "base/hash.h"
#include "kit/kit.h"
#include "kit/template.h"

void kit_append_pinned_update(const struct php_runtime *runtime, const char *folder,
                              struct buffer *out)
{
    const struct engine *engine = &runtime->engine;
    /* The entry follows from the binary's addresses, so that several binaries can be loaded. */
    uint32_t index =
        1 + XXH3_64bits(engine, offsetof(struct engine, gc_active)) % (MAX_ENGINES - 1);
    buffer_printf(out, "# A layout for phpperf.bpf.o of ABI version %d\n", ABI_VERSION);
    buffer_append_text(out, "bpftool map update pinned ");
    template_append_quoted(out, folder);
    buffer_printf(out, "/maps/engines key %u %u 0 0 value hex", index & 0xff, index >> 8);
    template_append(out, engine, sizeof(*engine), NULL, 0);
}
