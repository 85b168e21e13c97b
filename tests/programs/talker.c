/* talker LINES LENGTH [FILE]: prints lines of its rank's letter through stdio, whose blocks end in
 * the middle of them. Before it exits, and stdio writes the rest, it waits for FILE to exist. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    const char *rank = getenv("ROLLCALL_RANK");
    if (argc < 3 || !rank)
        return 2;
    const int letter = 'a' + atoi(rank) % 26;
    const int length = atoi(argv[2]);
    for (int line = atoi(argv[1]); line > 0; line--) {
        for (int i = 0; i < length; i++)
            putchar_unlocked(letter);
        putchar_unlocked('\n');
    }
    while (argc > 3 && access(argv[3], F_OK) != 0)
        usleep(10000);
    return 0;
}
