/* The tables that libjpeg encodes with by default, as a file and as the kernels need them. */
#ifndef KILN_CORE_CODECS_JPEG_ENCODE_TABLES_H
#define KILN_CORE_CODECS_JPEG_ENCODE_TABLES_H

#include "core/base/bytes.h"
#include "core/device/stream.h"

/* Quality 1 to 100, as a percentage of the standard's quantiser steps. */
uint32_t kiln_jpeg_step_percent(int quality);

/* In zigzag order, as in a DQT segment. */
void kiln_jpeg_quantiser_steps(int quality, bool chroma, uint8_t steps[64]);

/* As in a DHT segment: how many codes have each length from 1 to 16, then their symbols. */
struct kiln_span kiln_jpeg_dc_huffman_table(bool chroma);
struct kiln_span kiln_jpeg_ac_huffman_table(bool chroma);

/* A struct kiln_jpeg_encode_tables on the device, valid until the stream's reset. */
struct kiln_buffer *kiln_jpeg_encode_tables_get(struct kiln_stream *stream, int quality);

#endif
