/* The PM communication interface of the SCore cluster system, over rollcall's multirail library.
 * See rollcall-score(3).
 *
 * A call returns PM_SUCCESS or a positive errno, and never blocks. A node is a rank. */
#ifndef ROLLCALL_PM_H
#define ROLLCALL_PM_H

/* PM programs count on getting these from here. */
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/time.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PM_SUCCESS 0
#define PM_NODE_ANY (-1)
#define PM_MTU 8192
#define PM_RMA_MTU (1024 * 1024)

typedef struct pm_context pmContext;

/* Names a pinned byte. It may be sent to another node as it is, and advanced by adding to it. */
typedef uint64_t pmAddrHandle;

typedef struct pm_context_config {
    size_t mtu;
    int nodes;
    int rails;
} pmContextConfig;

/* Where PM says caddr_t, this says char *: the same type, but visible under -std=c11 too. */

/* ENOBUFS: try again. EBUSY: a buffer is already held. */
int pmGetSendBuffer(pmContext *context, int node, char **buffer, size_t length);
int pmSend(pmContext *context);

/* ENOBUFS: nothing has come. EBUSY: a buffer is already held. */
int pmReceive(pmContext *context, char **buffer, size_t *length);
int pmReleaseReceiveBuffer(pmContext *context);

int pmMLock(pmContext *context, int node, char *address, size_t length, pmAddrHandle *handle);
int pmMUnlock(pmContext *context, int node, char *address, size_t length);

/* ENOBUFS: try again. */
int pmWrite(pmContext *context, int node, pmAddrHandle remote, pmAddrHandle local, size_t length);
int pmRead(pmContext *context, int node, pmAddrHandle remote, pmAddrHandle local, size_t length);

/* EBUSY while any is pending; then the first error among them, once. */
int pmIsSendDone(pmContext *context);
int pmIsWriteDone(pmContext *context);
int pmIsReadDone(pmContext *context);

int pmGetMtu(pmContext *context, int node, size_t *mtu);
int pmGetContextConfig(pmContext *context, pmContextConfig *config);

/* Takes no lock, not even the stream's, so a signal handler may call it. */
int pmDumpContext(pmContext *context, FILE *stream);

#ifdef __cplusplus
}
#endif

#endif
