/* The one buffer that the kernel for progressive JPEG reads, as its layout.h describes. */
#ifndef KILN_CORE_CODECS_JPEG_PROGRESSIVE_UPLOAD_H
#define KILN_CORE_CODECS_JPEG_PROGRESSIVE_UPLOAD_H

#include "core/base/bytes.h"
#include "kernels/common/stop.h"

/* These are `preparation_bytes` and `prepare` of struct kiln_device_coder. */
uint64_t kiln_jpeg_progressive_upload_bytes(struct kiln_span file);
bool kiln_jpeg_progressive_upload_write(struct kiln_span file, const struct kiln_stop *stop,
                                        struct kiln_bytes *out);

#endif
