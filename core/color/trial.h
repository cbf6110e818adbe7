/* The self-test's run of the conversion kernel. Its spaces are made up, so that the result does not
 * depend on the version of lcms2, which a device's host never runs. */
#ifndef KILN_CORE_COLOR_TRIAL_H
#define KILN_CORE_COLOR_TRIAL_H

#include "core/image/image.h"

/* Enqueues conversions that take every branch of the kernel, and returns their result. */
struct kiln_image kiln_color_trial(struct kiln_stream *stream, struct kiln_image image);

#endif
