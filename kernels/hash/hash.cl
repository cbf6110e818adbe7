#include "kernels/common/gpu.h"
#include "kernels/hash/hash.h"

KILN_KERNEL(KILN_HASH_BITS, 1)
void hash_bits(struct kiln_hash_params p, KILN_GLOBAL const uint8_t *thumbnail,
               KILN_GLOBAL const float *cosines, KILN_GLOBAL uint8_t *bits)
{
    KILN_SHARED float coefficients[KILN_HASH_BITS];
    uint32_t bit = get_local_id(0);
    coefficients[bit] = kiln_hash_coefficient(p, thumbnail, cosines, bit);
    kiln_barrier();
    uint32_t below = 0;
    for (uint32_t i = 0; i < KILN_HASH_BITS; i++)
        below += coefficients[i] < coefficients[bit];
    kiln_hash_store(p, bits, bit, below);
}
