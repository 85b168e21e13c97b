/* librollcall: lets a parallel runtime find its peers. See rollcall(3).
 *
 * A function that can fail returns 0 or a negative errno. A handle serves one thread at a time.
 * A process may hold several; rounds are matched by the order in which each rank enters them. */
#ifndef ROLLCALL_H
#define ROLLCALL_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The longest address that a rank may check in. */
#define ROLLCALL_ADDRESS_MAX 65536

struct rollcall;
struct rollcall_table;

/* Joins the job that started this process. Outside a job the result is -ESRCH. */
int rollcall_open(struct rollcall **opened);
void rollcall_close(struct rollcall *job);

int rollcall_rank(const struct rollcall *job);
int rollcall_size(const struct rollcall *job);
int rollcall_local_rank(const struct rollcall *job);
int rollcall_local_size(const struct rollcall *job);

/* A node is a host of the job. Nodes count from 0 in the order of their lowest ranks.
 * For a rank or node that does not exist, these return -EINVAL and NULL. */
int rollcall_node_count(const struct rollcall *job);
int rollcall_node_of(const struct rollcall *job, int rank);
const char *rollcall_node_name(const struct rollcall *job, int node);

/* One round: gives this rank's address and waits for everyone's. Lengths may differ. */
int rollcall_check_in(struct rollcall *job, const void *address, size_t size,
                      struct rollcall_table **table);

/* An address is aligned to 8 bytes and lasts as long as its table. size may be NULL. */
const void *rollcall_address(const struct rollcall_table *table, int rank, size_t *size);
void rollcall_table_free(struct rollcall_table *table);

int rollcall_barrier(struct rollcall *job);

/* Flushes stdio and ends the whole job with this status. reason may be NULL. */
__attribute__((noreturn)) void rollcall_end(struct rollcall *job, int status, const char *reason);

const char *rollcall_strerror(int result);

#ifdef __cplusplus
}
#endif

#endif
