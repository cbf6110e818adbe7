#include "server/process/init.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    EXIT_BY_SIGNAL = 128 /* plus its number, as in a shell */
};

static _Noreturn void watch_over(pid_t child, const sigset_t *signals)
{
    for (;;) {
        int number = sigwaitinfo(signals, NULL);
        if (number > 0 && number != SIGCHLD)
            kill(child, number);
        int status = 0;
        for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;)
            if (ended == child)
                _exit(WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_BY_SIGNAL + WTERMSIG(status));
    }
}

void kiln_init_fork_if_first(void)
{
    if (getpid() != 1)
        return;
    sigset_t signals;
    sigset_t original;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGQUIT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, &original);

    pid_t child = fork();
    if (child < 0) {
        perror("kiln: cannot start a process");
        _exit(EXIT_FAILURE);
    }
    if (child > 0)
        watch_over(child, &signals);
    /* Otherwise Ctrl-C would come twice, directly and passed on, and so cut a drain short. */
    setsid();
    sigprocmask(SIG_SETMASK, &original, NULL);
}
