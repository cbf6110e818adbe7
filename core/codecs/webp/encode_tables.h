/* The tables of the WebP encoder's kernels. */
#ifndef KILN_CORE_CODECS_WEBP_ENCODE_TABLES_H
#define KILN_CORE_CODECS_WEBP_ENCODE_TABLES_H

#include "core/device/stream.h"

/* A struct kiln_webp_tables for a quality from 1 to 100, valid until the stream's reset. */
struct kiln_buffer *kiln_webp_tables_get(struct kiln_stream *stream, int quality);

#endif
