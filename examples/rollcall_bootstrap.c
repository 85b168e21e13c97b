/* How a runtime finds its peers with librollcall.
 *
 *     cc examples/rollcall_bootstrap.c $(pkg-config --cflags --libs rollcall) -o bootstrap
 *     mpiexec.rollcall -n 4 ./bootstrap
 */
#include <err.h>
#include <rollcall.h>
#include <stdio.h>
#include <unistd.h>

int main(void)
{
    struct rollcall *job;
    struct rollcall_table *table;
    char address[32];
    const int length = snprintf(address, sizeof address, "process %d", (int)getpid());

    int result = rollcall_open(&job);
    if (result != 0 || (result = rollcall_check_in(job, address, (size_t)length + 1, &table)) != 0)
        errx(1, "%s", rollcall_strerror(result));

    const int next = (rollcall_rank(job) + 1) % rollcall_size(job);
    printf("rank %d: my neighbour %d is %s on %s\n", rollcall_rank(job), next,
           (const char *)rollcall_address(table, next, NULL),
           rollcall_node_name(job, rollcall_node_of(job, next)));
    rollcall_table_free(table);
    rollcall_close(job);
    return 0;
}
