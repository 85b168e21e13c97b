#include "wireup/pmix/upcall.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#include "wireup/pmix/terms.h"

/* libpmix's thread is never stopped, so this and the doorbell last as long as the process. */
static struct {
    struct hub *hub;
    struct watch *watch;
    int doorbell;
    pthread_mutex_t lock;
    struct upcall **upcalls;
    size_t count;
} queue = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void on_doorbell(void *owner)
{
    (void)owner;
    eventfd_read(queue.doorbell, &(eventfd_t){0});
    upcalls_drain();
}

int upcalls_start(struct hub *hub, struct error *error)
{
    queue.doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (queue.doorbell < 0)
        return FAIL_ERRNO(error, "cannot start libpmix");
    queue.hub = hub;
    queue.watch = watch_create(hub->loop, queue.doorbell, EV_READ, on_doorbell, NULL);
    watch_start(queue.watch);
    return 0;
}

void upcalls_stop(void)
{
    watch_destroy(queue.watch);
    queue.watch = NULL;
}

struct hub *upcalls_hub(void)
{
    return queue.hub;
}

void upcalls_drain(void)
{
    pthread_mutex_lock(&queue.lock);
    struct upcall **upcalls = queue.upcalls;
    const size_t count = queue.count;
    queue.upcalls = NULL;
    queue.count = 0;
    pthread_mutex_unlock(&queue.lock);
    for (size_t i = 0; i < count; i++)
        upcalls[i]->task(queue.hub, upcalls[i]);
    free(upcalls);
}

struct upcall *upcall_create(const pmix_proc_t *caller, const pmix_proc_t *procs, size_t proc_count,
                             void *context)
{
    struct upcall *upcall = xmalloc(sizeof *upcall);
    *upcall = (struct upcall){.context = context, .data = evbuffer_new()};
    if (caller)
        upcall->caller = *caller;
    if (procs) {
        upcall->proc_count = proc_count;
        upcall->procs =
            memcpy(xcalloc(proc_count, sizeof *procs), procs, proc_count * sizeof *procs);
    }
    return upcall;
}

pmix_status_t upcall_post(struct upcall *upcall, upcall_task_fn *task)
{
    upcall->task = task;
    pthread_mutex_lock(&queue.lock);
    APPEND(queue.upcalls, queue.count, upcall);
    pthread_mutex_unlock(&queue.lock);
    eventfd_write(queue.doorbell, 1);
    return PMIX_SUCCESS;
}

static void call_head(struct hub *hub, struct upcall *upcall)
{
    struct evbuffer *body = evbuffer_new();
    evbuffer_add_buffer(body, upcall->data);
    hub_call(hub, upcall->number, terms_process(hub, &upcall->caller), body,
             upcall->answered ? upcall->answered : upcall_end_with, upcall);
}

pmix_status_t upcall_post_call(struct upcall *upcall, enum service service)
{
    upcall->number = service;
    return upcall_post(upcall, call_head);
}

static void finish(pmix_status_t ignored, void *argument)
{
    (void)ignored;
    struct upcall *upcall = argument;
    if (upcall->finish)
        upcall->finish(upcall);
    else if (upcall->done.op)
        upcall->done.op(upcall->status, upcall->context);
    evbuffer_free(upcall->data);
    free(upcall->procs);
    free(upcall->text);
    free(upcall);
}

void upcall_end(struct upcall *upcall, pmix_status_t status)
{
    upcall->status = status;
    /* To deregister nothing is a way onto libpmix's thread. */
    if ((!upcall->finish && !upcall->done.op) ||
        PMIx_server_deregister_resources(NULL, 0, finish, upcall) != PMIX_SUCCESS)
        finish(status, upcall);
}

void upcall_end_with(void *context, const struct result *result)
{
    struct upcall *upcall = context;
    evbuffer_drain(upcall->data, evbuffer_get_length(upcall->data));
    if (result->data.size)
        evbuffer_add(upcall->data, result->data.data, result->data.size);
    upcall->number = result->number;
    upcall_end(upcall, terms_status(result->outcome));
}

void upcall_finish_modex(struct upcall *upcall)
{
    const size_t size = evbuffer_get_length(upcall->data);
    char *data = size ? xmalloc(size) : NULL;
    evbuffer_remove(upcall->data, data, size);
    upcall->done.modex(upcall->status, data, size, upcall->context, free, data);
}
