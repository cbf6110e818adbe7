/* The published description of the operations, made from their tables. */
#ifndef KILN_API_DESCRIBE_H
#define KILN_API_DESCRIBE_H

#include "api/json.h"

#include <stdint.h>

/* Every operation, the options of every job, and this build's formats. A new value, or NULL if
 * memory ran out. */
json_t *kiln_describe_ops(uint32_t default_timeout_ms);

#endif
