#include "kernels/common/gpu.h"
#include "kernels/tensor/tensor.h"

/* An index that is not a constant would move the parameters to slow local memory. */
#define PICK(values, c) ((c) == 0 ? (values)[0] : (c) == 1 ? (values)[1] : (values)[2])

KILN_KERNEL(KILN_TENSOR_GROUP_X, KILN_TENSOR_GROUP_Y)
void pack_tensor(struct kiln_tensor_params p, KILN_GLOBAL const uint8_t *source,
                 KILN_GLOBAL uint8_t *tensor)
{
    uint32_t x = get_global_id(0);
    uint32_t y = get_global_id(1);
    if (x >= p.source.width || y >= p.source.height)
        return;
    KILN_GLOBAL const uint8_t *pixel = source + kiln_pixel_offset(p.source, x, y);
#pragma unroll 1 /* unrolled, nvcc takes a minute over the branches */
    for (uint32_t c = 0; c < p.channels; c++) {
        float sample = kiln_tensor_sample(p.source, pixel, kiln_tensor_source_channel(p, c),
                                          PICK(p.background, c));
        kiln_bits_store(
            tensor + kiln_tensor_row_offset(p, c, y), p.is_planar ? x : x * p.channels,
            kiln_dtype_depth(p.dtype),
            kiln_tensor_element(sample, p.source.depth, p.dtype, PICK(p.mean, c), PICK(p.std, c)));
    }
}
