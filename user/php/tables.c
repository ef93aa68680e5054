#include "php/tables.h"

#include <string.h>

#include "base/alloc.h"
#include "base/zend_hash.h"
#include "php/threads.h"
#include "proc/memory.h"

/* PHP's own entries come first, and are far fewer. */
#define MAX_ENTRIES 16384
#define MAX_TRIES 4

struct php_table php_table_copy(const struct php_process *process, uint64_t address)
{
    const struct php_layout *layout = &process->runtime->layout;
    struct php_table table = {0};
    for (int tries = 0; tries < MAX_TRIES && address; tries++) {
        uint64_t data = proc_read_word(process->pid, address + layout->array_data);
        size_t count = proc_read_number(process->pid, address + layout->array_used, 4);
        count = MIN(count, MAX_ENTRIES);
        table.buckets = xreallocarray(table.buckets, count + 1, MIN(layout->bucket_size, 64));
        if (layout->bucket_size <= 64 &&
            proc_read_memory(process->pid, data, table.buckets, count * layout->bucket_size) == 0 &&
            proc_read_word(process->pid, address + layout->array_data) == data) {
            table.count = count;
            break;
        }
    }
    return table;
}

static uint64_t word_at(const char *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof(word));
    return word;
}

uint64_t php_table_look_up(const struct php_process *process, const struct php_table *table,
                           const char *name)
{
    const struct php_layout *layout = &process->runtime->layout;
    size_t size = strlen(name) + 1;
    uint64_t hash = zend_hash(name, size - 1);
    char key[MAX_RULE_NAME_BYTES + 1];
    int tries = 0;
    for (size_t i = 0; i < table->count && tries < MAX_TRIES && size <= sizeof(key); i++) {
        const char *bucket = table->buckets + i * layout->bucket_size;
        if (word_at(bucket + layout->bucket_hash) != hash)
            continue;
        tries++;
        if (proc_read_memory(process->pid,
                             word_at(bucket + layout->bucket_key) + layout->string_val, key,
                             size) == 0 &&
            !memcmp(key, name, size))
            return word_at(bucket + layout->bucket_val);
    }
    return 0;
}

uint64_t php_any_globals(const struct php_process *process, uint64_t global)
{
    if (process->runtime->engine.threading == THREADING_NONE)
        return php_globals_address(process, 0, global);
    php_thread_list threads = php_list_threads(process);
    uint64_t address = 0;
    for (size_t i = 0; i < threads.count && !address; i++)
        if (php_thread_pointer_of(process, &threads.items[i]))
            address = php_globals_address(process, threads.items[i].cache, global);
    ARRAY_FREE(threads);
    return address;
}
