/* A Fourier transform down the columns of planes, in passes of radix 4 and perhaps a last of radix
 * 2. Its frequencies come out of order, which a product does not mind and the inverse undoes.
 *
 * A row of a plane holds its real parts, then its imaginary parts, then padding that keeps rows
 * apart in a CPU's cache. A GPU's thread takes one column, and the CPU eight at once. */
#ifndef KILN_KERNELS_MATCH_FOURIER_H
#define KILN_KERNELS_MATCH_FOURIER_H

#include "kernels/match/match.h"

#define KILN_PLANE_PADDING 16

#ifdef KILN_HOST_COMPILER
#include "kernels/common/block.h"
typedef kiln_wide_floats kiln_columns;
#else
typedef float kiln_columns;
#endif

struct kiln_complex {
    kiln_columns re, im;
};

/* Rows are numbered through all planes. */
KILN_INLINE uint64_t kiln_fourier_row(uint32_t lanes, uint32_t row)
{
    return (uint64_t)row * (2 * lanes + KILN_PLANE_PADDING);
}

KILN_INLINE uint32_t kiln_fourier_radix(uint32_t span)
{
    return span == 2 ? 2 : 4;
}

KILN_INLINE void kiln_complex_load(struct kiln_complex *value, KILN_GLOBAL const float *re,
                                   KILN_GLOBAL const float *im)
{
    value->re = *(KILN_GLOBAL const kiln_columns *)re;
    value->im = *(KILN_GLOBAL const kiln_columns *)im;
}

KILN_INLINE void kiln_complex_store(const struct kiln_complex *value, KILN_GLOBAL float *re,
                                    KILN_GLOBAL float *im)
{
    *(KILN_GLOBAL kiln_columns *)re = value->re;
    *(KILN_GLOBAL kiln_columns *)im = value->im;
}

/* Leaves their sum in the first, and their difference in the second. */
KILN_INLINE void kiln_complex_cross(struct kiln_complex *one, struct kiln_complex *other)
{
    struct kiln_complex first = {one->re, one->im};
    one->re = first.re + other->re;
    one->im = first.im + other->im;
    other->re = first.re - other->re;
    other->im = first.im - other->im;
}

/* Where a butterfly's rows lie, and the roots of unity that turn all but the first. */
struct kiln_butterfly {
    uint64_t re, im, gap;
    float cosines[3], sines[3];
};

/* The inverse of a pass has the same arithmetic, with real and imaginary parts swapped. */
KILN_INLINE struct kiln_butterfly kiln_butterfly_at(struct kiln_fourier_params p, uint32_t index,
                                                    KILN_GLOBAL const float *roots)
{
    uint32_t radix = kiln_fourier_radix(p.span);
    uint32_t gap = p.span / radix;
    uint32_t place = index & (gap - 1);
    uint64_t first = kiln_fourier_row(p.lanes, (index - place) * radix + place);
    struct kiln_butterfly butterfly;
    butterfly.re = first + (p.inverse ? p.lanes : 0);
    butterfly.im = first + (p.inverse ? 0 : p.lanes);
    butterfly.gap = kiln_fourier_row(p.lanes, gap);
    KILN_UNROLL
    for (uint32_t i = 0; i < 3; i++) {
        uint32_t root = 2 * (i + 1) * place * p.root_step;
        butterfly.cosines[i] = roots[root];
        butterfly.sines[i] = roots[root + 1];
    }
    return butterfly;
}

KILN_INLINE void kiln_butterfly_turn(const struct kiln_butterfly *butterfly,
                                     struct kiln_complex values[4])
{
    KILN_UNROLL
    for (uint32_t i = 0; i < 3; i++) {
        struct kiln_complex was = {values[i + 1].re, values[i + 1].im};
        values[i + 1].re = was.re * butterfly->cosines[i] - was.im * butterfly->sines[i];
        values[i + 1].im = was.re * butterfly->sines[i] + was.im * butterfly->cosines[i];
    }
}

KILN_INLINE void kiln_butterfly_of_two(const struct kiln_butterfly *at, KILN_GLOBAL float *column)
{
    struct kiln_complex one;
    struct kiln_complex other;
    kiln_complex_load(&one, column + at->re, column + at->im);
    kiln_complex_load(&other, column + at->re + at->gap, column + at->im + at->gap);
    kiln_complex_cross(&one, &other);
    kiln_complex_store(&one, column + at->re, column + at->im);
    kiln_complex_store(&other, column + at->re + at->gap, column + at->im + at->gap);
}

KILN_INLINE void kiln_butterfly_of_four(const struct kiln_butterfly *at, KILN_GLOBAL float *column,
                                        bool inverse)
{
    struct kiln_complex in[4];
    KILN_UNROLL
    for (uint32_t i = 0; i < 4; i++)
        kiln_complex_load(in + i, column + at->re + i * at->gap, column + at->im + i * at->gap);
    if (inverse)
        kiln_butterfly_turn(at, in);
    kiln_complex_cross(in, in + 2);
    kiln_complex_cross(in + 1, in + 3);
    struct kiln_complex out[4] = {
        {in[0].re, in[0].im}, {in[2].re, in[2].im}, {in[1].re, in[1].im}, {in[3].im, -in[3].re}};
    kiln_complex_cross(out, out + 2);
    kiln_complex_cross(out + 1, out + 3);
    if (!inverse)
        kiln_butterfly_turn(at, out);
    KILN_UNROLL
    for (uint32_t i = 0; i < 4; i++)
        kiln_complex_store(out + i, column + at->re + i * at->gap, column + at->im + i * at->gap);
}

/* By the conjugate of the pattern's, which makes a correlation of what would be a convolution. */
KILN_INLINE void kiln_fourier_multiply(struct kiln_fourier_params p, KILN_GLOBAL float *planes,
                                       KILN_GLOBAL const float *pattern, uint32_t row,
                                       uint32_t lane)
{
    planes += kiln_fourier_row(p.lanes, row) + lane;
    pattern += kiln_fourier_row(p.lanes, row & (p.length - 1)) + lane;
    struct kiln_complex one;
    struct kiln_complex other;
    kiln_complex_load(&one, planes, planes + p.lanes);
    kiln_complex_load(&other, pattern, pattern + p.lanes);
    struct kiln_complex product = {one.re * other.re + one.im * other.im,
                                   one.im * other.re - one.re * other.im};
    kiln_complex_store(&product, planes, planes + p.lanes);
}

/* A row of one tile: where it starts in the planes, and in the image. */
struct kiln_tile_row {
    uint64_t offset;
    uint32_t x, y;
    uint32_t inputs, outputs; /* how many of its pixels lie in the image, and how many it gives */
};

KILN_INLINE struct kiln_tile_row kiln_tile_row_at(struct kiln_tiling_params p, uint32_t row,
                                                  uint32_t is_imaginary)
{
    uint32_t tile = p.first_tile + row / p.height * 2 + is_imaginary;
    uint32_t down = row & (p.height - 1);
    struct kiln_tile_row at;
    at.offset = kiln_fourier_row(p.width, row) + (is_imaginary ? p.width : 0);
    at.x = tile % p.across * p.step_x;
    at.y = tile / p.across * p.step_y + down;
    int32_t left = at.y < p.image.height ? (int32_t)(p.image.width - at.x) : 0;
    at.inputs = (uint32_t)kiln_least(left, (int32_t)p.width);
    at.outputs = down < p.step_y ? (uint32_t)kiln_least(left, (int32_t)p.step_x) : 0;
    return at;
}

#endif
