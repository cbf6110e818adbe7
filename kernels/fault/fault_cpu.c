#include "kernels/fault/fault.h"

/* Uninstrumented, so that the processor faults and no sanitizer does. */
__attribute__((no_sanitize("address", "thread", "undefined"))) static void
stray_write(const struct kiln_cpu_call *call)
{
    volatile uint32_t *words = call->buffers[0];
    words[*(const uint64_t *)call->params] = 1;
}

static const struct kiln_cpu_kernel stray_write_cpu = {stray_write, NULL};

extern const struct kiln_program kiln_program_fault;

const struct kiln_kernel kiln_kernel_stray_write = {
    "stray_write", &kiln_program_fault, {1, 1}, &stray_write_cpu};
