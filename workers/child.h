/* The program starts itself again to find devices and to host them. */
#ifndef KILN_WORKERS_CHILD_H
#define KILN_WORKERS_CHILD_H

/* Call first in main(). If this process was started as such a child, it does that work and exits;
 * otherwise the call returns, having done nothing. */
void kiln_child_run_if_asked(int argc, char **argv);

#endif
