/* For the CPU: where a run of target pixels samples the source. The positions are those of
 * kiln_warp_locate to the bit, but come from loops that vectorise. */
#ifndef KILN_KERNELS_WARP_RUN_H
#define KILN_KERNELS_WARP_RUN_H

#include <assert.h>
#include <math.h>
#include <string.h>

#include "kernels/warp/warp.h"

#define KILN_RUN_PIXELS 64 /* at most; a word has a bit for each */

/* Adding 1.5 * 2^52 to a double leaves the rounded integer in the low bits. */
#define KILN_DOUBLE_ROUNDING_BIAS 0x1.8p52
#define KILN_DOUBLE_ROUNDING_BITS 0x4338000000000000U

struct kiln_run_axis {
    int32_t whole[KILN_RUN_PIXELS];
    float fraction[KILN_RUN_PIXELS];
};

struct kiln_warp_run {
    struct kiln_run_axis x, y;
    uint32_t left, row, count; /* in the target */
};

/* A struct kiln_warp_form, evaluated along a run. */
struct kiln_run_form {
    int64_t first, last, step;
};

KILN_INLINE struct kiln_run_form kiln_run_form(const struct kiln_warp_run *run,
                                               struct kiln_warp_form form)
{
    return (struct kiln_run_form){kiln_warp_evaluate(form, run->left, run->row),
                                  kiln_warp_evaluate(form, run->left + run->count - 1, run->row),
                                  kiln_warp_join(form.across)};
}

KILN_INLINE void kiln_run_set(struct kiln_run_axis *axis, int32_t i, int32_t base, uint64_t fixed)
{
    axis->whole[i] = base + (int32_t)(fixed >> KILN_WARP_FRACTION_BITS);
    axis->fraction[i] = kiln_warp_fraction((int64_t)fixed);
}

/* Returns false if the run's positions are too far out for this method. They are counted from the
 * run's lowest whole pixel, which keeps the shifts unsigned. */
KILN_INLINE bool kiln_run_affine(struct kiln_run_form form, int32_t shift, int32_t count,
                                 struct kiln_run_axis *axis)
{
    int64_t low = (form.step < 0 ? form.last : form.first) >> shift;
    int64_t high = (form.step < 0 ? form.first : form.last) >> shift;
    if (low <= -KILN_WARP_FAR || high >= KILN_WARP_FAR)
        return false;
    int32_t base = kiln_warp_whole(low);
    uint64_t value = (uint64_t)form.first - ((uint64_t)base << (shift + KILN_WARP_FRACTION_BITS));
    for (int32_t i = 0; i < count; i++, value += (uint64_t)form.step)
        kiln_run_set(axis, i, base, value >> shift);
    return true;
}

KILN_INLINE double kiln_run_largest(struct kiln_run_form form)
{
    double first = fabs((double)form.first);
    double last = fabs((double)form.last);
    return first > last ? first : last;
}

/* Returns a bit for each quotient that lies within `doubt` of a tie. */
KILN_INLINE uint64_t kiln_run_divide(struct kiln_run_form form, const double *restrict scales,
                                     double doubt, int32_t count, struct kiln_run_axis *axis)
{
    uint64_t doubtful = 0;
    for (int32_t i = 0; i < count; i++) {
        double quotient = ((double)form.first + i * (double)form.step) * scales[i];
        double biased = quotient + KILN_DOUBLE_ROUNDING_BIAS;
        uint64_t bits;
        memcpy(&bits, &biased, sizeof bits);
        kiln_run_set(axis, i, 0, bits - KILN_DOUBLE_ROUNDING_BITS);
        uint64_t near = fabs(quotient - (biased - KILN_DOUBLE_ROUNDING_BIAS)) > 0.5 - doubt;
        doubtful |= near << (uint64_t)i;
    }
    return doubtful;
}

/* Divides in double precision, and returns a bit for each pixel whose result might differ from
 * kiln_warp_divide's.
 *
 * Before rounding, the two differ by at most these fractions of the run's largest quotient: 2^-41
 * because that function cuts the divisor to 42 bits, 2^-43 because its remainder is a float, and
 * 2^-44 from the arithmetic here. So they round alike, except near a tie. Near the horizon these
 * bounds fail, and every pixel's bit is set. */
KILN_INLINE uint64_t kiln_run_projective(const struct kiln_warp_params *p,
                                         struct kiln_warp_run *run)
{
    struct kiln_run_form x = kiln_run_form(run, p->x);
    struct kiln_run_form y = kiln_run_form(run, p->y);
    struct kiln_run_form w = kiln_run_form(run, p->w);
    double change = fabs((double)w.last - (double)w.first);
    double least = kiln_run_largest(w) - change;
    if (least < 0x1p42 || change > 16 * least)
        return UINT64_MAX;
    double power = (double)((int64_t)1 << p->shift);
    double doubt_x = kiln_run_largest(x) * (power / least) * 0x1.8p-41 + 0x1p-16;
    double doubt_y = kiln_run_largest(y) * (power / least) * 0x1.8p-41 + 0x1p-16;
    if (doubt_x + doubt_y > 0.5) /* which also keeps the quotients below KILN_WARP_FAR */
        return UINT64_MAX;

    int32_t count = (int32_t)run->count;
    double scales[KILN_RUN_PIXELS];
    for (int32_t i = 0; i < count; i++)
        scales[i] = power / ((double)w.first + i * (double)w.step);
    return kiln_run_divide(x, scales, doubt_x, count, &run->x) |
           kiln_run_divide(y, scales, doubt_y, count, &run->y);
}

KILN_INLINE void kiln_run_put(struct kiln_warp_run *run, int32_t i, struct kiln_warp_position at)
{
    run->x.whole[i] = at.x;
    run->y.whole[i] = at.y;
    run->x.fraction[i] = at.across;
    run->y.fraction[i] = at.down;
}

KILN_INLINE void kiln_run_locate_by_lens(struct kiln_lens lens, struct kiln_warp_run *run)
{
    int32_t left = (int32_t)run->left;
    int32_t row = (int32_t)run->row;
    for (int32_t i = 0; i < KILN_RUN_PIXELS; i++)
        kiln_run_put(run, i, kiln_lens_locate(lens, left + i, row));
}

KILN_INLINE void kiln_run_locate(const struct kiln_warp_params *p, struct kiln_warp_run *run)
{
    uint64_t doubtful = UINT64_MAX;
    int32_t count = (int32_t)run->count;
    assert(count > 0);
    if (p->projective)
        doubtful = kiln_run_projective(p, run);
    else if (kiln_run_affine(kiln_run_form(run, p->x), -p->shift, count, &run->x) &&
             kiln_run_affine(kiln_run_form(run, p->y), -p->shift, count, &run->y))
        return;

    for (doubtful &= UINT64_MAX >> (KILN_RUN_PIXELS - count); doubtful; doubtful &= doubtful - 1) {
        int32_t i = __builtin_ctzll(doubtful);
        kiln_run_put(run, i, kiln_warp_locate(*p, (int64_t)run->left + i, run->row));
    }
}

#endif
