#include "launcher/head/debugger.h"

#include <stdlib.h>

/* The MPIR Process Acquisition Interface fixes these names and types. They are in the dynamic
 * symbol table, which stripping leaves. */
#define FOR_DEBUGGERS __attribute__((visibility("default"), used))

enum {
    MPIR_NULL,
    MPIR_DEBUG_SPAWNED
};

typedef struct {
    char *host_name;
    char *executable_name;
    int pid;
} MPIR_PROCDESC;

FOR_DEBUGGERS MPIR_PROCDESC *MPIR_proctable;
FOR_DEBUGGERS int MPIR_proctable_size;
FOR_DEBUGGERS volatile int MPIR_being_debugged;
FOR_DEBUGGERS volatile int MPIR_debug_state;
/* These two speak by being there: we are no rank, and we let the ranks go by ourselves. */
FOR_DEBUGGERS int MPIR_i_am_starter;
FOR_DEBUGGERS int MPIR_partial_attach_ok;

FOR_DEBUGGERS void MPIR_Breakpoint(void);

__attribute__((noinline)) void MPIR_Breakpoint(void)
{
    __asm__ volatile("" ::: "memory");
}

bool debugger_is_waiting(void)
{
    return MPIR_being_debugged;
}

void debugger_show(const struct job *job, const pid_t *pids, char *const *files)
{
    const struct layout *layout = &job->layout;
    MPIR_proctable = xcalloc(layout->size, sizeof *MPIR_proctable);
    for (uint32_t rank = 0, program = 0; rank < layout->size; program++) {
        for (const uint32_t end = rank + job->request.programs[program].count; rank < end; rank++)
            MPIR_proctable[rank] = (MPIR_PROCDESC){
                layout->nodes.items[layout_node_of(layout, rank)], files[program], pids[rank]};
    }
    MPIR_proctable_size = (int)layout->size;
    MPIR_debug_state = MPIR_DEBUG_SPAWNED;
    if (MPIR_being_debugged)
        MPIR_Breakpoint();
}

void debugger_clear(void)
{
    MPIR_debug_state = MPIR_NULL;
    MPIR_proctable_size = 0;
    free(MPIR_proctable);
    MPIR_proctable = NULL;
}
