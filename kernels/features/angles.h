/* Angles in turns, with the same bits on every back end, which their own functions do not give. */
#ifndef KILN_KERNELS_FEATURES_ANGLES_H
#define KILN_KERNELS_FEATURES_ANGLES_H

#include "kernels/common/maths.h"

/* The direction of (x, y), from 0 to 1, to within a tenth of a degree. */
KILN_INLINE float kiln_turns_of(float x, float y)
{
    float across = kiln_abs(x);
    float down = kiln_abs(y);
    float slope = (across < down ? across : down) / ((across < down ? down : across) + 1e-20F);
    float turns = slope * (0.125F + (1.0F - slope) * (0.03895F + 0.01055F * slope));
    turns = across < down ? 0.25F - turns : turns;
    turns = x < 0.0F ? 0.5F - turns : turns;
    return y < 0.0F ? 1.0F - turns : turns;
}

/* By Taylor's series, after folding the angle into the quarter turns on either side of 0. */
KILN_INLINE float kiln_sine_of_turns(float turns)
{
    float folded = turns - (float)kiln_floor(turns + 0.25F);
    float t = (folded > 0.25F ? 0.5F - folded : folded) * 6.28318531F;
    float s = t * t;
    return t * (1.0F - s * (1.0F / 6 - s * (1.0F / 120 - s * (1.0F / 5040 - s * (1.0F / 362880)))));
}

#endif
