// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * With opcache.huge_code_pages, PHP copies its code as it starts. A breakpoint in the copy belongs
 * to no probe, and kills it. So the probes must leave a file as soon as that setting is seen.
 */
#include "bpf/probes.h"

#define SIGSTOP 19
#define STRING_TEXT 24 /* in a zend_string of any version */

INLINE int is_the_setting(__u64 entry)
{
    const char wanted[] = HUGE_PAGES_SETTING;
    char name[sizeof(wanted)] = {0}, differs = 0;
    __u64 string = 0;
    bpf_probe_read_user(&string, sizeof(string), (const void *)entry);
    bpf_probe_read_user(name, sizeof(name), (const void *)(string + STRING_TEXT));
    for (__u32 i = 0; i < sizeof(wanted); i++)
        differs |= name[i] ^ wanted[i];
    return !differs;
}

/* On OnUpdateBool(entry, value, ...), which PHP calls for each of its switches. */
SEC("uprobe")
int on_switch_set(struct probe_context *context)
{
    const struct config *config = active_config();
    const struct probing *run = array_entry(&probing, 0);
    char value = 0;
    bpf_probe_read_user(&value, sizeof(value),
                        (const void *)(context->registers[REGISTER_SECOND_ARGUMENT] + STRING_TEXT));
    if (!config || !run || !value || value == '0' ||
        !is_the_setting(context->registers[REGISTER_FIRST_ARGUMENT]))
        return 0;
    __u32 pid = current_process_id(config);
    /* The copy follows at once, so only a stop saves it. We must be able to end that. */
    int may_stop = pid && (run->may_signal_all ||
                           (run->has_launched && bpf_map_lookup_elem(&processes, &pid)));
    struct probe_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);
    if (!record)
        return 0;
    *record = (struct probe_record){
        .type = RECORD_HUGE_PAGES, .pid = pid, .address = context->registers[REGISTER_IP]};
    record->is_held = may_stop && bpf_send_signal(SIGSTOP) == 0;
    bpf_ringbuf_submit(record, BPF_RB_FORCE_WAKEUP);
    return 0;
}
