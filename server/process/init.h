/* The duties of a container's first process. */
#ifndef KILN_SERVER_PROCESS_INIT_H
#define KILN_SERVER_PROCESS_INIT_H

/* Process 1 inherits every orphan, and signals that it does not handle pass it by. As process 1,
 * this forks and returns only in the child. The parent passes signals on, reaps orphans, and exits
 * as the child does. Call it before starting any thread. */
void kiln_init_fork_if_first(void);

#endif
