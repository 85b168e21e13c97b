/* pmi_client SIZE [ROUNDS]: puts a value, enters a barrier, and checks every rank's value. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static FILE *server;
static char reply[2048];

/* Returns the value of one field of the reply. */
static const char *ask(const char *request, const char *field)
{
    dprintf(fileno(server), "%s\n", request);
    /* Hydra leaves rc out of a reply that cannot fail. */
    if (!fgets(reply, sizeof reply, server) || (strstr(reply, " rc=") && !strstr(reply, " rc=0")))
        errx(1, "%s -> %s", request, reply);
    char *value = strstr(reply, field);
    if (!value)
        errx(1, "no %s in %s", field, reply);
    value += strlen(field);
    value[strcspn(value, " \n")] = '\0';
    return value;
}

int main(int argc, char **argv)
{
    const char *fd = getenv("PMI_FD");
    const char *rank_text = getenv("PMI_RANK");
    const char *size_text = getenv("PMI_SIZE");
    if (argc < 2 || !fd || !rank_text || !size_text || strcmp(size_text, argv[1]) != 0)
        errx(1, "not in a PMI job of the right size");
    const int rank = atoi(rank_text);
    const int size = atoi(size_text);
    server = fdopen(atoi(fd), "r");

    char name[256];
    char text[512];
    ask("cmd=init pmi_version=1 pmi_subversion=1", "cmd=response_to_init");
    snprintf(name, sizeof name, "%s", ask("cmd=get_my_kvsname", " kvsname="));
    for (int round = 0; round < (argc > 2 ? atoi(argv[2]) : 1); round++) {
        snprintf(text, sizeof text, "cmd=put kvsname=%s key=k%d-%d value=%d", name, round, rank,
                 rank * 7 + round);
        ask(text, "cmd=put_result");
        ask("cmd=barrier_in", "cmd=barrier_out");
        for (int peer = 0; peer < size; peer++) {
            snprintf(text, sizeof text, "cmd=get kvsname=%s key=k%d-%d", name, round, peer);
            if (atoi(ask(text, " value=")) != peer * 7 + round)
                errx(1, "wrong value for rank %d", peer);
        }
    }
    ask("cmd=finalize", "cmd=finalize_ack");
    printf("rank %d saw %d\n", rank, size);
    return 0;
}
