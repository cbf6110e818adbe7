/* The variables that a child process gets. Children parse strangers' files, so they are told only
 * what their loader, drivers and debugging tools read. docs/reference/security.md has the list. */
#ifndef KILN_WORKERS_IPC_ENVIRONMENT_H
#define KILN_WORKERS_IPC_ENVIRONMENT_H

/* Points into `environ`. NULL without memory; the caller passes the array to free(). */
char **kiln_child_environment(void);

#endif
