/* Helpers for system calls: their errors, threads and file descriptors. */
#ifndef KILN_CORE_BASE_SYSTEM_H
#define KILN_CORE_BASE_SYSTEM_H

#include "core/base/error.h"

#include <pthread.h>

/* KILN_INTERNAL, with the text of errno after "Could not `action`". */
enum kiln_status kiln_fail_system(struct kiln_error *err, const char *action);

KILN_MUST_CHECK enum kiln_status kiln_thread_start(pthread_t *thread, void *(*run)(void *),
                                                   void *argument, struct kiln_error *err);

/* For a thread that computes for long: it then gives way to those that serve a quiet tenant or
 * move requests along. Its later children inherit that, and it cannot be undone. */
void kiln_lower_priority(void);

/* Closes *fd unless it is -1, which it then becomes. */
void kiln_fd_close(int *fd);

#endif
