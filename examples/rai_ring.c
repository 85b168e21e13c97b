/* An RAI rank, with no library: it checks in a socket address, gets everyone's, and passes a token
 * round the ring.
 *
 *     cc examples/rai_ring.c -o ring && mpiexec.rollcall --comm rai -n 4 ./ring
 */
#include <arpa/inet.h>
#include <err.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    if (!value)
        errx(1, "%s is not set: run me with mpiexec.rollcall --comm rai", name);
    return value;
}

static struct sockaddr_in resolve(const char *host, const char *port)
{
    struct addrinfo *found;
    struct sockaddr_in address;
    if (getaddrinfo(host, port, &(struct addrinfo){.ai_family = AF_INET}, &found) != 0)
        errx(1, "cannot resolve %s", host);
    memcpy(&address, found->ai_addr, sizeof address);
    freeaddrinfo(found);
    return address;
}

static int dial(const struct sockaddr_in *address)
{
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(fd, (const struct sockaddr *)address, sizeof *address) < 0)
        err(1, "connect");
    return fd;
}

static void put(int fd, const void *data, size_t size)
{
    if (write(fd, data, size) != (ssize_t)size)
        err(1, "write");
}

static void get(int fd, void *data, size_t size)
{
    if (recv(fd, data, size, MSG_WAITALL) != (ssize_t)size)
        errx(1, "the connection closed early");
}

int main(void)
{
    const int32_t rank = atoi(variable("MPIRUN_RANK"));
    const int32_t size = atoi(variable("MPIRUN_NPROCS"));

    char host[256] = "";
    gethostname(host, sizeof host - 1);
    struct sockaddr_in own = resolve(host, "0");
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&own, sizeof own) < 0 || listen(listener, 1) < 0 ||
        getsockname(listener, (struct sockaddr *)&own, &(socklen_t){sizeof own}) < 0)
        err(1, "cannot listen on %s", host);

    /* The whole protocol: rank, length and address go in, and every address comes back. */
    const struct sockaddr_in desk = resolve(variable("MPIRUN_HOST"), variable("MPIRUN_PORT"));
    const int launcher = dial(&desk);
    struct sockaddr_in *table = calloc((size_t)size, sizeof *table);
    put(launcher, &rank, sizeof rank);
    put(launcher, &(int32_t){sizeof own}, sizeof(int32_t));
    put(launcher, &own, sizeof own);
    get(launcher, table, (size_t)size * sizeof *table);

    const int next = dial(&table[(rank + 1) % size]);
    const int previous = accept(listener, NULL, NULL);
    int32_t hops = 0;
    if (rank != 0)
        get(previous, &hops, sizeof hops);
    hops++;
    put(next, &hops, sizeof hops);
    if (rank == 0) {
        get(previous, &hops, sizeof hops);
        printf("the token came back after %d hops\n", hops);
    }
    free(table);
    return 0;
}
