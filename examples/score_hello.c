/* Every node greets node 0 through PM.
 *
 *     cc score_hello.c $(pkg-config --cflags --libs rollcall-score) -o hello
 *     mpiexec.rollcall --comm score -n 4 ./hello
 */
#include <pm.h>
#include <score.h>
#include <stdlib.h>

enum {
    GREETING_SIZE = 64,
};

static void check(pmContext *context, int error)
{
    if (error != PM_SUCCESS) {
        pmDumpContext(context, stderr);
        exit(1);
    }
}

int main(int argc, char **argv)
{
    score_initialize(argc, argv);
    pmContext *context = score_pmnet[0];
    char *buffer;
    size_t length;
    int error;

    while ((error = pmGetSendBuffer(context, 0, &buffer, GREETING_SIZE)) == ENOBUFS)
        continue;
    check(context, error);
    snprintf(buffer, GREETING_SIZE, "hello from node %d of %d", score_self_node, score_num_node);
    check(context, pmSend(context));

    for (int heard = 0; score_self_node == 0 && heard < score_num_node; heard++) {
        while ((error = pmReceive(context, &buffer, &length)) == ENOBUFS)
            continue;
        check(context, error);
        puts(buffer);
        check(context, pmReleaseReceiveBuffer(context));
    }
    return 0;
}
