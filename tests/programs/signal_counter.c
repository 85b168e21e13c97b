/* Prints each signal that it gets, at once, where a shell's trap would merge two. It exits a second
 * after the first SIGTERM or SIGUSR2, which is long enough for any second copy to come. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(void)
{
    sigset_t all;
    sigfillset(&all);
    sigdelset(&all, SIGCONT);
    sigprocmask(SIG_BLOCK, &all, NULL);
    dprintf(STDOUT_FILENO, "up\n");
    for (int number; (number = sigwaitinfo(&all, NULL)) != SIGALRM;) {
        if (number > 0)
            dprintf(STDOUT_FILENO, "got %s\n", sigabbrev_np(number));
        if (number == SIGTERM || number == SIGUSR2)
            alarm(1);
    }
    return 0;
}
