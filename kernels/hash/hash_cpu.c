#include "kernels/hash/hash.h"

static void hash_bits(const struct kiln_cpu_call *call)
{
    struct kiln_hash_params p = *(const struct kiln_hash_params *)call->params;
    float coefficients[KILN_HASH_BITS];
    for (uint32_t bit = 0; bit < KILN_HASH_BITS; bit++)
        coefficients[bit] = kiln_hash_coefficient(p, call->buffers[0], call->buffers[1], bit);
    for (uint32_t bit = 0; bit < KILN_HASH_BITS; bit++) {
        uint32_t below = 0;
        for (uint32_t i = 0; i < KILN_HASH_BITS; i++)
            below += coefficients[i] < coefficients[bit];
        kiln_hash_store(p, call->buffers[2], bit, below);
    }
}

KILN_CPU_KERNEL(hash_bits);

extern const struct kiln_program kiln_program_hash;

const struct kiln_kernel kiln_kernel_hash_bits = {
    "hash_bits", &kiln_program_hash, {KILN_HASH_BITS, 1}, &hash_bits_cpu};
