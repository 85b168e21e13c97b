/* rai_client SIZE [rank=N] [length=N] [slow] [silent] [shutdown]
 *
 * Checks in over RAI and checks every byte of the table. The options change what it claims, make
 * it send a byte at a time, hold an idle connection too, or shut down its side after sending. */
#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int argument_count;
static char **arguments;

static const char *option(const char *name)
{
    for (int i = 2; i < argument_count; i++) {
        if (strncmp(arguments[i], name, strlen(name)) == 0)
            return arguments[i] + strlen(name);
    }
    return NULL;
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    if (!value)
        errx(1, "%s is not set", name);
    return value;
}

static int dial(void)
{
    const struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons((uint16_t)atoi(variable("MPIRUN_PORT"))),
        .sin_addr = {inet_addr(variable("MPIRUN_HOST"))},
    };
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(fd, (const struct sockaddr *)&address, sizeof address) < 0)
        err(1, "connect");
    return fd;
}

static void put(int fd, const void *data, size_t size)
{
    const size_t step = option("slow") ? 1 : size;
    for (size_t done = 0; done < size; done += step) {
        if (send(fd, (const char *)data + done, step, MSG_NOSIGNAL) != (ssize_t)step)
            err(1, "send");
        usleep(option("slow") ? 2000 : 0);
    }
}

int main(int argc, char **argv)
{
    static unsigned char address[65536];
    argument_count = argc;
    arguments = argv;
    const int32_t size = atoi(variable("MPIRUN_NPROCS"));
    const int32_t rank = atoi(option("rank=") ? option("rank=") : variable("MPIRUN_RANK"));
    const int32_t length = option("length=") ? atoi(option("length=")) : 13;
    const size_t sent = length > 0 && (size_t)length <= sizeof address ? (size_t)length : 0;
    if (argc < 2 || size != atoi(argv[1]))
        errx(1, "the job has %d ranks", size);
    if (option("silent"))
        put(dial(), "\0", 1);

    const int fd = dial();
    for (size_t i = 0; i < sent; i++)
        address[i] = (unsigned char)((size_t)rank * 31 + i);
    put(fd, &rank, sizeof rank);
    put(fd, &length, sizeof length);
    put(fd, address, sent);
    if (option("shutdown"))
        shutdown(fd, SHUT_WR);

    FILE *table = fdopen(fd, "r");
    for (int32_t peer = 0; peer < size; peer++) {
        for (size_t i = 0; i < sent; i++) {
            if (fgetc(table) != (unsigned char)((size_t)peer * 31 + i))
                errx(1, "wrong byte %zu of rank %d", i, peer);
        }
    }
    if (fgetc(table) != EOF)
        errx(1, "the table is too long");
    printf("rank %d saw %d\n", rank, size);
    return 0;
}
