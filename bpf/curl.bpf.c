// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A curl handle's URL lies in libcurl's private memory, so it is taken as PHP passes it in. */
#include "bpf/probes.h"

_Static_assert(sizeof(struct curl_record) + 2 <= sizeof(struct values_record), "it borrows one");

INLINE int is_wanted_option(__u32 option)
{
    return option == CURL_NO_BODY || option == CURL_UPLOAD || option == CURL_POST ||
           option == CURL_PUT || option == CURL_GET || option == CURL_URL ||
           option == CURL_ERROR_BUFFER || option == CURL_POST_FIELDS || option == CURL_FORM ||
           option == CURL_METHOD || option == CURL_COPIED_POST_FIELDS || option == CURL_MIME ||
           option == CURL_WRITER;
}

INLINE long send_option(struct walk *walk, struct probe_context *context, __u32 pid)
{
    struct curl_record *record = (struct curl_record *)port_values(walk);
    const __u64 *losses = array_entry(&call_losses, 0);
    if (!record || !losses)
        return -1;
    __u64 value = context->registers[REGISTER_THIRD_ARGUMENT], size = 0;
    record->type = RECORD_CURL_OPTION;
    record->value_type = value ? VALUE_IS_NUMBER : VALUE_IS_EMPTY;
    record->pid = pid;
    record->serial = walk->process.serial;
    record->option = context->registers[REGISTER_SECOND_ARGUMENT];
    record->handle = context->registers[REGISTER_FIRST_ARGUMENT];
    record->losses = *losses;
    if (value && (record->option == CURL_URL || record->option == CURL_METHOD)) {
        long read = bpf_probe_read_user_str(record->text, MAX_VALUE_TEXT, (const void *)value);
        record->value_type = read > 0 ? VALUE_IS_TEXT : VALUE_IS_UNKNOWN;
        size = read > 0 ? read - 1 : 0;
    }
    OPAQUE(size);
    if (size >= MAX_VALUE_TEXT)
        return -1;
    record->is_cut = size == MAX_VALUE_TEXT - 1;
    record->size = size;
    return send_record(&walk->config, record, __builtin_offsetof(struct curl_record, text) + size);
}

/* On curl_easy_setopt(handle, option, value). */
SEC("uprobe")
int on_curl_option(struct probe_context *context)
{
    const struct config *config = active_config();
    if (!config)
        return 0;
    __u32 pid = current_process_id(config);
    int is_over = is_too_frequent(pid, context->registers[REGISTER_IP], bpf_ktime_get_ns(),
                                  MAX_OPTIONS_PER_S);
    if (!is_wanted_option(context->registers[REGISTER_SECOND_ARGUMENT]))
        return 0;
    const struct process *process = current_target(config, pid);
    if (!process || !process->engine)
        return 0;
    struct walk *walk = is_over ? 0 : claim_walk(config, process);
    if (!walk)
        return lose_call();
    if (send_option(walk, context, pid) != 0)
        lose_call();
    release_slot(walk->slot);
    return 0;
}
