/* Passes 8 MiB round a ring of ranks, striped over all the rails.
 *
 *     cc multirail_ring.c $(pkg-config --cflags --libs rollcall-multirail) -o ring
 *     mpiexec.rollcall --comm multirail --rails eth0,eth1 --host n1,n2 -n 2 ./ring
 */
#include <rollcall-multirail.h>
#include <stdio.h>
#include <string.h>

static unsigned char out[8 << 20], in[sizeof out];

int main(void)
{
    struct rollcall *job;
    struct multirail *rails;
    const int joined = rollcall_open(&job);
    if (joined < 0) {
        fprintf(stderr, "ring: %s\n", rollcall_strerror(joined));
        return 1;
    }
    if (multirail_open(job, NULL, &rails) < 0)
        rollcall_end(job, 1, multirail_error(NULL));

    const int rank = rollcall_rank(job), size = rollcall_size(job);
    memset(out, rank, sizeof out);
    struct multirail_request *receive, *send;
    struct multirail_status status;
    if (multirail_receive(rails, MULTIRAIL_ANY_SOURCE, 0, 0, in, sizeof in, &receive) < 0 ||
        multirail_send(rails, (rank + 1) % size, 0, out, sizeof out, &send) < 0 ||
        multirail_wait(receive, MULTIRAIL_FOREVER, &status) < 0 ||
        multirail_wait(send, MULTIRAIL_FOREVER, NULL) < 0)
        rollcall_end(job, 1, multirail_error(rails));
    printf("rank %d of %d got %zu bytes of %d from rank %d over %d rails\n", rank, size,
           status.size, in[sizeof in - 1], status.peer, multirail_rail_count(rails));

    if (multirail_close(rails) < 0)
        rollcall_end(job, 1, multirail_error(NULL));
    rollcall_close(job);
    return 0;
}
