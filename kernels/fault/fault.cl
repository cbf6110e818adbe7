#include "kernels/common/gpu.h"

KILN_KERNEL(1, 1) void stray_write(uint64_t index, KILN_GLOBAL uint32_t *words)
{
    words[index] = 1;
}
