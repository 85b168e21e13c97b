/* libpmix calls us on its own thread. There a call's arguments are copied, and it becomes a task
 * for the daemon's loop. Its answer goes back to libpmix's thread, since not all of libpmix's
 * callbacks are safe on another. */
#ifndef WIREUP_PMIX_UPCALL_H
#define WIREUP_PMIX_UPCALL_H

#include <pmix.h>
#include <pmix_server.h>
#include <sys/queue.h>

#include "wireup/exchange.h"

struct upcall;
typedef void upcall_task_fn(struct hub *hub, struct upcall *upcall);
typedef void upcall_finish_fn(struct upcall *upcall);

struct upcall {
    upcall_task_fn *task; /* on the loop; it ends the upcall, then or later */
    result_fn *answered;  /* on the loop, after a call on the head; by default upcall_end_with */
    upcall_finish_fn *finish; /* on libpmix's thread; by default it calls done.op, if any */
    union {
        pmix_op_cbfunc_t op;
        pmix_modex_cbfunc_t modex;
        pmix_info_cbfunc_t info;
        pmix_lookup_cbfunc_t lookup;
        pmix_spawn_cbfunc_t spawn;
        pmix_tool_connection_cbfunc_t tool;
    } done;
    void *context;

    /* What each kind of call makes of these is its own affair. */
    pmix_proc_t caller;
    pmix_proc_t *procs;
    size_t proc_count;
    struct evbuffer *data;
    char *text;
    void *list;
    uint32_t number;
    uint64_t since_ms;
    uint64_t timeout_ms;
    bool flag;
    pmix_status_t status;
    LIST_ENTRY(upcall) entry;
};

int upcalls_start(struct hub *hub, struct error *error);
void upcalls_stop(void);
struct hub *upcalls_hub(void);

/* Runs now what has been posted so far. */
void upcalls_drain(void);

/* `caller` and `procs` may be NULL. */
struct upcall *upcall_create(const pmix_proc_t *caller, const pmix_proc_t *procs, size_t proc_count,
                             void *context);

/* From any thread. Returns what tells libpmix to expect the callback. */
pmix_status_t upcall_post(struct upcall *upcall, upcall_task_fn *task);

/* The same, where the task is to send `data` to the head and to end with its result. */
pmix_status_t upcall_post_call(struct upcall *upcall, enum service service);

/* From the loop. */
void upcall_end(struct upcall *upcall, pmix_status_t status);

/* For done.modex: gives libpmix the data. */
upcall_finish_fn upcall_finish_modex;

/* Ends it, with the result's data and number in the upcall's own. */
result_fn upcall_end_with;

#endif
