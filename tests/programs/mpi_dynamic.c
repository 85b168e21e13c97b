/* mpi_dynamic SIZE SCENARIO [ARGUMENT...]: MPI's dynamic processes and sessions.
 *
 *   spawn N [KEY=VALUE...]   spawns N children with this info; each prints where it runs
 *   multiple                 spawns two programs as one world
 *   loop N                   spawns a child N times; prints "ready" and reads a line after a tenth
 *   missing                  a spawn that cannot be done returns an error, and the next one works
 *   leave COMMAND            a child disconnects, and then runs a shell command in its place
 *   names                    the two halves of the world meet through a published port
 *   session SET              makes a communicator of a process set, without MPI_Init */
#include <err.h>
#include <limits.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *self;
static int rank;

static int size_of(MPI_Comm comm)
{
    int size;
    MPI_Comm_size(comm, &size);
    return size;
}

static int attribute(int key)
{
    int *value;
    int found;
    MPI_Comm_get_attr(MPI_COMM_WORLD, key, &value, &found);
    return found ? *value : -1;
}

/* Every process of both sides takes part, so each must be able to reach the others. */
static void talk(MPI_Comm *other, int high, int expected)
{
    MPI_Comm all;
    int count;
    MPI_Intercomm_merge(*other, high, &all);
    MPI_Allreduce(&(int){1}, &count, 1, MPI_INT, MPI_SUM, all);
    if (count != expected)
        errx(1, "%d processes met, and not %d", count, expected);
    MPI_Comm_free(&all);
    MPI_Comm_disconnect(other);
}

static void be_child(MPI_Comm parent, char **argv)
{
    char host[HOST_NAME_MAX + 1] = "";
    char directory[PATH_MAX];
    int parents;
    gethostname(host, sizeof host - 1);
    MPI_Comm_remote_size(parent, &parents);
    if (strcmp(argv[2], "quiet") != 0)
        printf("child %d/%d app %d '%s' on %s in %s\n", rank, size_of(MPI_COMM_WORLD),
               attribute(MPI_APPNUM), argv[2], host,
               strrchr(getcwd(directory, sizeof directory), '/') + 1);
    talk(&parent, 1, parents + size_of(MPI_COMM_WORLD));
}

static int spawn(char *program, int count, MPI_Info info, char *word, char *command)
{
    MPI_Comm children;
    char size[16];
    snprintf(size, sizeof size, "%d", count);
    const int result = MPI_Comm_spawn(program, (char *[]){size, word, command, NULL}, count, info,
                                      0, MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE);
    if (result == MPI_SUCCESS)
        talk(&children, 0, size_of(MPI_COMM_WORLD) + count);
    return result;
}

static void spawn_with_info(char **arguments)
{
    MPI_Info info;
    char *program = self;
    MPI_Info_create(&info);
    for (char **pair = arguments + 1; *pair; pair++) {
        const char *key = strsep(pair, "=");
        MPI_Info_set(info, key, *pair);
        program = strcmp(key, "path") == 0 ? "only-on-the-path" : program;
    }
    if (rank == 0)
        printf("the universe has %d\n", attribute(MPI_UNIVERSE_SIZE));
    spawn(program, atoi(arguments[0]), info, "two words", NULL);
    MPI_Info_free(&info);
}

static void spawn_multiple(void)
{
    MPI_Comm children;
    char **arguments[] = {(char *[]){"3", "a", NULL}, (char *[]){"3", "b", NULL}};
    MPI_Comm_spawn_multiple(2, (char *[]){self, self}, arguments, (int[]){1, 2},
                            (MPI_Info[]){MPI_INFO_NULL, MPI_INFO_NULL}, 0, MPI_COMM_WORLD,
                            &children, MPI_ERRCODES_IGNORE);
    talk(&children, 0, size_of(MPI_COMM_WORLD) + 3);
}

static void loop(int rounds)
{
    for (int round = 1; round <= rounds; round++) {
        spawn(self, 1, MPI_INFO_NULL, "quiet", NULL);
        if (round == rounds / 10 || round == rounds) {
            puts("ready");
            fflush(stdout);
            getchar();
        }
    }
}

static void meet(void)
{
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm half;
    MPI_Comm other;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    if (rank == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        MPI_Publish_name("service", MPI_INFO_NULL, port);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1 && MPI_Lookup_name("service", MPI_INFO_NULL, port) != MPI_SUCCESS)
        errx(1, "the name was not found");
    (rank % 2 ? MPI_Comm_connect : MPI_Comm_accept)(port, MPI_INFO_NULL, 0, half, &other);
    talk(&other, rank % 2, size_of(MPI_COMM_WORLD));
    if (rank == 0 && MPI_Unpublish_name("service", MPI_INFO_NULL, port) != MPI_SUCCESS)
        errx(1, "the name could not be withdrawn");
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1 && MPI_Lookup_name("service", MPI_INFO_NULL, port) == MPI_SUCCESS)
        errx(1, "the name is still there");
    MPI_Comm_free(&half);
    printf("rank %d has met the others\n", rank);
}

static int use_session(const char *set, int expected)
{
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    int count;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, set, &group);
    MPI_Comm_create_from_group(group, set, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Allreduce(&(int){1}, &count, 1, MPI_INT, MPI_SUM, comm);
    printf("%s has %d\n", set, count);
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
    return count != expected;
#else
    errx(1, "this MPI has no session for the %d of %s", expected, set);
#endif
}

int main(int argc, char **argv)
{
    MPI_Comm parent;
    if (argc < 3)
        errx(2, "usage");
    const char *scenario = argv[2];
    if (strcmp(scenario, "session") == 0)
        return use_session(argv[3], atoi(argv[1]));
    self = argv[0];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (size_of(MPI_COMM_WORLD) != atoi(argv[1]))
        errx(99, "the world has %d ranks", size_of(MPI_COMM_WORLD));
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL) {
        be_child(parent, argv);
    } else if (strcmp(scenario, "spawn") == 0) {
        spawn_with_info(argv + 3);
    } else if (strcmp(scenario, "multiple") == 0) {
        spawn_multiple();
    } else if (strcmp(scenario, "loop") == 0) {
        loop(atoi(argv[3]));
    } else if (strcmp(scenario, "missing") == 0) {
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
        if (spawn("no-such-program", 2, MPI_INFO_NULL, "", NULL) == MPI_SUCCESS)
            errx(1, "it was spawned");
        spawn(self, 1, MPI_INFO_NULL, "after", NULL);
    } else if (strcmp(scenario, "leave") == 0) {
        spawn(self, 1, MPI_INFO_NULL, "quiet", argv[3]);
    } else {
        meet();
    }
    MPI_Finalize();
    if (parent != MPI_COMM_NULL && argv[3])
        execl("/bin/sh", "sh", "-c", argv[3], NULL);
    return 0;
}
