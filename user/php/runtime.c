#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "php/selection.h"

static void describe_loading(const struct binfile *file, struct php_runtime *runtime)
{
    const struct php_addresses *addresses = &runtime->addresses;
    runtime->is_executable = file->header.e_type == ET_EXEC || binfile_segment(file, PT_INTERP) ||
                             (binfile_dynamic_value(file, DT_FLAGS_1) & DF_1_PIE);
    runtime->start_code = UINT64_MAX;
    ARRAY_FOR_EACH (segment, file->segments)
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
            runtime->start_code = MIN(runtime->start_code, segment->p_vaddr);
    if (addresses->threading != THREADING_NONE && !addresses->tls.slot)
        runtime->tls = (struct tls_path){.offsets = {(int32_t)addresses->tls_offset}, .steps = 1};
    if (addresses->request_start)
        binfile_address_to_offset(file, addresses->request_start, &runtime->request_start_offset);
    if (addresses->request_end)
        binfile_address_to_offset(file, addresses->request_end, &runtime->request_end_offset);
    if (addresses->set_switch && runtime->is_executable)
        binfile_address_to_offset(file, addresses->set_switch, &runtime->set_switch_offset);
}

int php_runtime_examine(struct php_runtime *runtime, struct binfile *file,
                        const struct layout_overrides *overrides, struct debug_search search,
                        struct error *error)
{
    struct php_identity identity;
    if (!php_identify(file, &identity))
        return FAIL(error, ENOEXEC, "%s does not hold PHP; give the PHP program or its libphp",
                    file->name);
    search.debuginfod = overrides->options.debuginfod;
    struct error why;
    if (php_select_layout(file, &identity, overrides, &search, runtime, &why) < 0)
        return FAIL(error, ENOTSUP, "cannot profile %s (PHP %s%s): %s", file->name,
                    identity.version, identity.is_debug ? ", a debug build" : "", why.text);

    char *source = runtime->layout_source;
    runtime->layout_source = text_clean_copy(source);
    free(source);
    runtime->path = text_clean_copy(file->name);
    runtime->fd = file->fd;
    file->fd = -1;
    snprintf(runtime->version, sizeof(runtime->version), "%s", identity.version);
    runtime->sapi = identity.sapi;
    runtime->engine.server = identity.server;
    describe_loading(file, runtime);
    return 0;
}

void php_runtime_free(struct php_runtime *runtime)
{
    if (!runtime->library) {
        close(runtime->fd);
        free(runtime->path);
        free(runtime->layout_source);
    }
    free(runtime);
}
