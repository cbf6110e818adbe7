/* Sources in a tenant's local_root. */
#ifndef KILN_SERVER_SOURCES_LOCAL_H
#define KILN_SERVER_SOURCES_LOCAL_H

#include "server/sources/transfer.h"

/* Fills in the transfer's result. It blocks for as long as the file system does. */
void kiln_local_read(struct kiln_source_transfer *transfer);

#endif
