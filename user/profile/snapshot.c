#include "profile/snapshot.h"

void snapshot_thread_free(struct snapshot_thread *thread)
{
    ARRAY_FOR_EACH (call, thread->calls) {
        ARRAY_FREE_ALL(call->arguments);
    }
    ARRAY_FREE(thread->calls);
    variable_list_free(&thread->variables);
}

void snapshot_free(struct snapshot *snapshot)
{
    ARRAY_FOR_EACH (thread, snapshot->threads)
        snapshot_thread_free(thread);
    ARRAY_FREE(snapshot->threads);
    ARRAY_FREE(snapshot->memory);
    ARRAY_FOR_EACH (stack, snapshot->suspended.stacks)
        snapshot_thread_free(stack);
    ARRAY_FREE(snapshot->suspended.stacks);
}
