/* The alpha of a lossy WebP whose colour the device encoded. */
#ifndef KILN_CORE_CODECS_WEBP_ALPHA_H
#define KILN_CORE_CODECS_WEBP_ALPHA_H

#include "core/codecs/calls.h"

/* What adding it takes beside the picture and the file. */
uint64_t kiln_webp_alpha_working_bytes(struct kiln_shape shape);

/* `file` holds only the frame of the RGBA picture. If that is opaque, the file stays as it is. */
KILN_MUST_CHECK enum kiln_status kiln_webp_add_alpha(struct kiln_bytes *file,
                                                     const struct kiln_bitmap *picture,
                                                     const struct kiln_codec_calls *calls,
                                                     const struct kiln_stop *stop,
                                                     struct kiln_error *err);

#endif
