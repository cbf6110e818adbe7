/* What ITU-T T.81 fixes for every JPEG, on any device. */
#ifndef KILN_CORE_CODECS_JPEG_SYNTAX_H
#define KILN_CORE_CODECS_JPEG_SYNTAX_H

#include <stdint.h>

/* libjpeg's limit, a little under the format's. */
#define KILN_JPEG_MAX_SIDE 65500U

#define KILN_JPEG_MAX_CODE_BITS 16U
#define KILN_JPEG_SIXTEEN_ZEROS 0xF0 /* an AC symbol */

/* The byte after 0xFF. */
enum kiln_marker {
    KILN_MARKER_TEM = 0x01,
    KILN_MARKER_SOF0 = 0xC0, /* a baseline frame */
    KILN_MARKER_SOF1 = 0xC1, /* with 8-bit samples, only allows more and coarser tables */
    KILN_MARKER_SOF2 = 0xC2, /* a progressive frame */
    KILN_MARKER_DHT = 0xC4,
    KILN_MARKER_DAC = 0xCC,
    KILN_MARKER_SOF15 = 0xCF,
    KILN_MARKER_RST0 = 0xD0,
    KILN_MARKER_SOI = 0xD8,
    KILN_MARKER_EOI = 0xD9,
    KILN_MARKER_SOS = 0xDA,
    KILN_MARKER_DQT = 0xDB,
    KILN_MARKER_DRI = 0xDD,
    KILN_MARKER_APP0 = 0xE0,
    KILN_MARKER_APP1 = 0xE1,
    KILN_MARKER_APP2 = 0xE2,
    KILN_MARKER_APP14 = 0xEE,
    KILN_MARKER_APP15 = 0xEF,
    KILN_MARKER_JPEG_LS = 0xF7,
    KILN_MARKER_COM = 0xFE,
};

/* The index in a block, row by row, of each place in zigzag order. */
static const uint8_t kiln_jpeg_natural_of_zigzag[64] = {
    0,  1,  8,  16, 9,  2,  3,  10, 17, 24, 32, 25, 18, 11, 4,  5,  12, 19, 26, 33, 40, 48,
    41, 34, 27, 20, 13, 6,  7,  14, 21, 28, 35, 42, 49, 56, 57, 50, 43, 36, 29, 22, 15, 23,
    30, 37, 44, 51, 58, 59, 52, 45, 38, 31, 39, 46, 53, 60, 61, 54, 47, 55, 62, 63,
};

#endif
