#include "kit/layout_file.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "bpf/kit/abi.h"
#include "kit/template.h"
#include "php/threads.h"

/* "capture" checks it. */
#define KIT_FORMAT 1

#define ENGINE_FIELD(field) TEMPLATE_FIELD(struct engine, field, #field)
#define CAPTURE_FIELD(field) TEMPLATE_FIELD(struct capture, field, #field)

/* By enum php_global. */
static const struct template_field globals[] = {
    [GLOBAL_EXECUTOR] = ENGINE_FIELD(executor_globals),
    [GLOBAL_COMPILER] = ENGINE_FIELD(compiler_globals),
    [GLOBAL_SAPI] = ENGINE_FIELD(sapi_globals),
    [GLOBAL_GC] = ENGINE_FIELD(gc_globals),
    [GLOBAL_FRAMELESS] = ENGINE_FIELD(frameless_functions),
};

static const struct template_field capture_fields[] = {
    TEMPLATE_FIELD(struct capture, config.seed, "seed"),
    TEMPLATE_FIELD(struct capture, config.pid_namespace, "pid_namespace"),
    CAPTURE_FIELD(start_code),
    CAPTURE_FIELD(start_stack),
    CAPTURE_FIELD(bias),
    TEMPLATE_FIELD(struct capture, tls.offsets[0], "tls_first"),
    TEMPLATE_FIELD(struct capture, tls.offsets[1], "tls_second"),
    TEMPLATE_FIELD(struct capture, tls.offsets[2], "tls_third"),
    TEMPLATE_FIELD(struct capture, tls.steps, "tls_steps"),
    CAPTURE_FIELD(program_size),
    CAPTURE_FIELD(program_inode),
    CAPTURE_FIELD(has_jit),
    CAPTURE_FIELD(once),
    CAPTURE_FIELD(has_visitors),
    CAPTURE_FIELD(pid),
};

static uint32_t add_to_cksum(uint32_t sum, const uint32_t table[256], uint8_t byte)
{
    return sum << 8 ^ table[sum >> 24 ^ byte];
}

/* What POSIX's cksum prints: unlike a build id, every binary has one. It is not zlib's CRC. */
static int append_cksum(const struct php_runtime *runtime, struct buffer *out, struct error *error)
{
    uint32_t table[256], sum = 0;
    for (uint32_t i = 0; i < COUNT_OF(table); i++) {
        table[i] = i << 24;
        for (int bit = 0; bit < 8; bit++)
            table[i] = table[i] << 1 ^ (table[i] >> 31 ? 0x04c11db7 : 0);
    }
    uint8_t block[1 << 16];
    off_t size = 0;
    for (ssize_t got; (got = pread(runtime->fd, block, sizeof(block), size)) != 0; size += got) {
        if (got < 0)
            return FAIL(error, errno, "cannot read %s: %s", runtime->path, strerror(errno));
        for (ssize_t i = 0; i < got; i++)
            sum = add_to_cksum(sum, table, block[i]);
    }
    for (off_t left = size; left; left >>= 8)
        sum = add_to_cksum(sum, table, left & 0xff);
    buffer_printf(out, "file_size=%jd file_cksum=%" PRIu32 "\n", (intmax_t)size, ~sum);
    return 0;
}

static void append_globals(const struct php_runtime *runtime, struct buffer *out)
{
    const struct php_addresses *addresses = &runtime->addresses;
    for (size_t i = 0; i < COUNT_OF(globals); i++) {
        uint64_t address;
        memcpy(&address, (const char *)&runtime->engine + globals[i].offset, sizeof(address));
        if (address && address == addresses->globals[i] && addresses->global_slots[i] &&
            !runtime->is_executable)
            buffer_printf(out, "    follow_slot %" PRId64 "\n    %s=$word\n",
                          (int64_t)addresses->global_slots[i], globals[i].variable);
        else
            buffer_printf(out, "    %s=%" PRId64 "\n", globals[i].variable, (int64_t)address);
    }
}

static void append_tls(const struct php_runtime *runtime, struct buffer *out)
{
    const struct php_addresses *addresses = &runtime->addresses;
    buffer_printf(out, "    tls_steps=%u tls_first=%d tls_second=0 tls_third=0\n",
                  runtime->tls.steps, runtime->tls.offsets[0]);
    if (!addresses->tls.slot)
        return;
    struct tls_path first = php_dynamic_tls_path(runtime, 1, (int32_t)addresses->tls_offset);
    buffer_printf(out, "    tls_vector=%d tls_entry_size=%d tls_offset=%d\n", first.offsets[0],
                  first.offsets[1], first.offsets[2]);
    const char *way = addresses->tls.kind == RELOCATION_TLS_OFFSET   ? "offset"
                      : addresses->tls.kind == RELOCATION_TLS_MODULE ? "module"
                                                                     : "descriptor";
    buffer_printf(out,
                  "    tls_by_%s $((bias + %" PRId64 ")) ||\n"
                  "        fail \"cannot find the globals of PHP's threads in process $process\"\n",
                  way, (int64_t)addresses->tls.slot);
}

int layout_file_append(const struct php_runtime *runtime, struct buffer *out, struct error *error)
{
    buffer_printf(out,
                  "# Part of \"capture\": the one binary that this kit is for, and its layout.\n"
                  "kit_format=%d machine=%s max_string=%d id_unreadable=%d\ndescription=",
                  KIT_FORMAT, machine_name(BINFILE_NATIVE_MACHINE), MAX_STRING, ID_UNREADABLE);
    char *description = xasprintf("PHP %s in %s", runtime->version, runtime->path);
    template_append_quoted(out, description);
    free(description);
    buffer_append_text(out, "\n");
    int status = append_cksum(runtime, out, error);
    if (status < 0)
        return status;
    buffer_printf(out, "data_offset=%" PRId64 " data_address=%" PRId64 "\n",
                  (int64_t)runtime->addresses.data_offset,
                  (int64_t)runtime->addresses.data_address);

    buffer_append_text(out, "\nresolve_addresses() {\n");
    append_globals(runtime, out);
    append_tls(runtime, out);
    buffer_append_text(out, "}\n\n# struct engine\nengine_bytes() {\n    echo");
    template_append(out, &runtime->engine, sizeof(runtime->engine), globals, COUNT_OF(globals));
    buffer_append_text(out, "}\n\n# struct capture\ncapture_bytes() {\n    echo");
    struct capture capture = {.program_start_code = runtime->start_code};
    template_append(out, &capture, sizeof(capture), capture_fields, COUNT_OF(capture_fields));
    buffer_append_text(out, "}\n");
    return 0;
}
