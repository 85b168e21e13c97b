#include "wireup/pmix/upcall.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>

struct task {
    upcall_task_fn *run;
    void *argument;
};

/* libpmix's thread is never stopped, so this and the doorbell last as long as the process. */
static struct {
    struct exchange *exchange;
    struct watch *watch;
    int doorbell;
    pthread_mutex_t lock;
    struct task *tasks;
    size_t count;
} queue = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void on_doorbell(void *owner)
{
    (void)owner;
    eventfd_read(queue.doorbell, &(eventfd_t){0});
    upcalls_drain();
}

int upcalls_start(struct exchange *exchange, struct error *error)
{
    queue.doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (queue.doorbell < 0)
        return FAIL_ERRNO(error, "cannot start libpmix");
    queue.exchange = exchange;
    queue.watch = watch_create(exchange->loop, queue.doorbell, EV_READ, on_doorbell, NULL);
    watch_start(queue.watch);
    return 0;
}

void upcalls_stop(void)
{
    watch_destroy(queue.watch);
    queue.watch = NULL;
}

void upcall_post(upcall_task_fn *task, void *argument)
{
    pthread_mutex_lock(&queue.lock);
    APPEND(queue.tasks, queue.count, (struct task){task, argument});
    pthread_mutex_unlock(&queue.lock);
    eventfd_write(queue.doorbell, 1);
}

void upcalls_drain(void)
{
    pthread_mutex_lock(&queue.lock);
    struct task *tasks = queue.tasks;
    const size_t count = queue.count;
    queue.tasks = NULL;
    queue.count = 0;
    pthread_mutex_unlock(&queue.lock);
    for (size_t i = 0; i < count; i++)
        tasks[i].run(queue.exchange, tasks[i].argument);
    free(tasks);
}
