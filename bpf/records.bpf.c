// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A ring has no value type, so this puts the records that are in no map into the object's BTF. */
#include "bpf/abi.h"

/* Nothing calls it, so its code is never loaded. */
int describe_records(enum record_type type, const struct process_record *process,
                     const struct thread_record *thread, const struct curl_record *curl,
                     const struct probe_record *probe)
{
    return 0;
}
