/* The GPU programs and kernels that a context has loaded. */
#ifndef KILN_CORE_DEVICE_PROGRAMS_H
#define KILN_CORE_DEVICE_PROGRAMS_H

#include "core/device/backend.h"

/* The back end's handle for the kernel, loading its program the first time. */
KILN_MUST_CHECK enum kiln_status kiln_programs_find(struct kiln_context *context,
                                                    const struct kiln_kernel *kernel, void **out,
                                                    struct kiln_error *err);

void kiln_programs_unload(struct kiln_context *context);

#endif
