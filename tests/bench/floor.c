/* floor -n N PROGRAM...: the least that any launcher must do, which is to start and to wait. */
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 4)
        return 2;
    const int count = atoi(argv[2]);
    for (int i = 0; i < count; i++) {
        if (posix_spawn(NULL, argv[3], NULL, NULL, argv + 3, environ) != 0)
            return 1;
    }
    int succeeded = 0;
    for (int status; wait(&status) > 0;)
        succeeded += status == 0;
    return succeeded != count;
}
