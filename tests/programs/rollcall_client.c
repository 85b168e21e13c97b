/* rollcall_client SIZE [end STATUS | barrier]: goes through all of librollcall's calls.
 *
 * With `end`, the last rank ends the job while the others spin. With `barrier`, it enters a
 * barrier while the others check in. */
#include <assert.h>
#include <errno.h>
#include <rollcall.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static size_t length_of(int rank, int round)
{
    return rank == 1 && round == 1 ? ROLLCALL_ADDRESS_MAX : (size_t)(rank * 5 + round) % 23;
}

static void check_round(struct rollcall *job, int round)
{
    static unsigned char address[ROLLCALL_ADDRESS_MAX];
    const int rank = rollcall_rank(job);
    struct rollcall_table *table;
    memset(address, rank + round, length_of(rank, round));
    const int result = rollcall_check_in(job, address, length_of(rank, round), &table);
    assert(result == 0);
    for (int peer = 0; peer < rollcall_size(job); peer++) {
        size_t length;
        const unsigned char *theirs = rollcall_address(table, peer, &length);
        assert(length == length_of(peer, round) && (uintptr_t)theirs % 8 == 0);
        for (size_t i = 0; i < length; i++)
            assert(theirs[i] == (unsigned char)(peer + round));
    }
    assert(!rollcall_address(table, rollcall_size(job), NULL));
    rollcall_table_free(table);
}

int main(int argc, char **argv)
{
    struct rollcall *job;
    struct rollcall_table *table;
    int result = rollcall_open(&job);
    assert(result == 0 && argc > 1 && rollcall_size(job) == atoi(argv[1]));
    const int rank = rollcall_rank(job);
    const int last = rollcall_size(job) - 1;
    if (argc == 3 && rank == last)
        rollcall_barrier(job);

    result = rollcall_check_in(job, argv, ROLLCALL_ADDRESS_MAX + 1, &table);
    assert(result == -EMSGSIZE && rollcall_node_of(job, -1) == -EINVAL);
    for (int round = 0; round < 3; round++) {
        check_round(job, round);
        result = rollcall_barrier(job);
        assert(result == 0);
    }
    const int node = rollcall_node_of(job, rank);
    printf("rank %d local %d/%d node %d/%d %s\n", rank, rollcall_local_rank(job),
           rollcall_local_size(job), node, rollcall_node_count(job), rollcall_node_name(job, node));
    if (argc == 4 && rank == last)
        rollcall_end(job, atoi(argv[3]), "that will do");
    if (argc == 4) {
        for (;;)
            continue;
    }
    rollcall_close(job);
    return 0;
}
