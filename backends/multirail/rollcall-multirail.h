/* librollcall-multirail: tagged messages and remote memory access over several networks at once.
 * See rollcall-multirail(3).
 *
 * A function that can fail returns 0 or a negative errno. A handle serves one thread at a time. */
#ifndef ROLLCALL_MULTIRAIL_H
#define ROLLCALL_MULTIRAIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <rollcall.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MULTIRAIL_ANY_SOURCE (-1)
#define MULTIRAIL_ANY_TAG UINT64_MAX /* as an ignore mask */
#define MULTIRAIL_FOREVER (-1)

struct multirail;
struct multirail_request;
struct multirail_pollset;

/* A member that is NULL or 0 is taken from the environment. */
struct multirail_options {
    const char *rails;
    const char *policy;
    int timeout_ms; /* of silence, after which a link counts as dead; or MULTIRAIL_FOREVER */
};

struct multirail_status {
    int peer;
    uint64_t tag;
    size_t size; /* as sent, even if the receive was too short */
};

struct multirail_rail_info {
    const char *interface; /* "shm" for shared memory */
    const char *address;
    const char *provider;
};

/* Every rank of the job calls this. options may be NULL. The job must outlast the handle. */
int multirail_open(struct rollcall *job, const struct multirail_options *options,
                   struct multirail **rails);

/* Waits until what this rank has sent has arrived, and frees the handle with all its requests. */
int multirail_close(struct multirail *rails);

/* Why the handle failed, or "". For NULL, why this thread's last open or close did. No lock. */
const char *multirail_error(const struct multirail *rails);

int multirail_rail_count(const struct multirail *rails);
const struct multirail_rail_info *multirail_rail_info(const struct multirail *rails, int rail);

/* A buffer belongs to the library until its request is done. A receive takes the oldest message
 * whose tag differs from `tag` only in the bits of `ignore`. */
int multirail_send(struct multirail *rails, int peer, uint64_t tag, const void *data, size_t size,
                   struct multirail_request **request);
int multirail_receive(struct multirail *rails, int peer, uint64_t tag, uint64_t ignore, void *data,
                      size_t size, struct multirail_request **request);

/* A handle names a byte of a region. It may be sent to any rank, and advanced by adding to it. */
int multirail_register(struct multirail *rails, void *base, size_t size, uint64_t *handle);
int multirail_deregister(struct multirail *rails, uint64_t handle);

/* A write is done when the data is in the peer's memory. */
int multirail_write(struct multirail *rails, int peer, uint64_t remote, uint64_t local, size_t size,
                    struct multirail_request **request);
int multirail_read(struct multirail *rails, int peer, uint64_t remote, uint64_t local, size_t size,
                   struct multirail_request **request);

/* Handles what the rails have ready, without blocking. */
int multirail_progress(struct multirail *rails);

/* Only looks. */
bool multirail_done(const struct multirail_request *request);

/* -EINPROGRESS if the time ran out. Any other result is the request's, which is then freed.
 * status may be NULL. */
int multirail_wait(struct multirail_request *request, int timeout_ms,
                   struct multirail_status *status);

/* Makes -ECANCELED the result of a receive that has no message yet. Otherwise -EBUSY. */
int multirail_cancel(struct multirail_request *request);

/* A poll set holds the completion queues of rails, from any number of handles. */
int multirail_pollset_create(struct multirail_pollset **set);
void multirail_pollset_destroy(struct multirail_pollset *set);
int multirail_pollset_add(struct multirail_pollset *set, struct multirail *rails, int rail,
                          void *context);
int multirail_pollset_remove(struct multirail_pollset *set, struct multirail *rails, int rail);

/* Stores the contexts of the queues that have work for multirail_progress, and returns how many.
 * With a timeout of 0 it drives each queue once. */
int multirail_pollset_wait(struct multirail_pollset *set, int timeout_ms, void **contexts,
                           int capacity);

#ifdef __cplusplus
}
#endif

#endif
