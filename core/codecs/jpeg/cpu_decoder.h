/* One decode by libjpeg-turbo, and the parts of it that Kiln supplies. */
#ifndef KILN_CORE_CODECS_JPEG_CPU_DECODER_H
#define KILN_CORE_CODECS_JPEG_CPU_DECODER_H

#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h>

#include "core/codecs/jpeg/cpu.h"

/* The start of libjpeg's entropy decoder. That is private, and most builds do not install its
 * header, but it has begun with these two functions since libjpeg 6. */
struct kiln_jpeg_scan_methods {
    void (*start_scan)(j_decompress_ptr jpeg);
    boolean (*decode_mcu)(j_decompress_ptr jpeg, JBLOCKROW *blocks);
};

static inline struct kiln_jpeg_scan_methods *kiln_jpeg_scan_methods(j_decompress_ptr jpeg)
{
    return (struct kiln_jpeg_scan_methods *)jpeg->entropy;
}

/* It is the `client_data` of its `jpeg`, and must not move. */
struct kiln_jpeg_decoder {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    struct jpeg_source_mgr source;
    struct jpeg_progress_mgr progress;
    jmp_buf escape; /* for every failure, once `err` is set */
    struct kiln_error *err;
    struct kiln_ink *ink;
    bool ran_out; /* the file ended without its end marker */

    const JOCTET *first_scan; /* its data */
    void (*start_libjpeg_scan)(j_decompress_ptr jpeg);
    void (*take_scan)(struct kiln_jpeg_decoder *decoder); /* one of those below */
    void *scan_state; /* theirs; NULL before the first scan, and freed with `jpeg` */
};

/* Each is called when libjpeg has checked a scan's parameters and tables, and is about to decode
 * it. The first may decode it instead, and the second makes it fail if it was cut short. */
void kiln_jpeg_take_huffman_scan(struct kiln_jpeg_decoder *decoder);
void kiln_jpeg_watch_arithmetic_scan(struct kiln_jpeg_decoder *decoder);

/* Whether the scans that have started give every coefficient to its last bit. */
static inline bool kiln_jpeg_is_fully_refined(const struct jpeg_decompress_struct *jpeg)
{
    for (int c = 0; jpeg->progressive_mode && c < jpeg->num_components; c++)
        for (int k = 0; k < DCTSIZE2; k++)
            if (jpeg->coef_bits[c][k] != 0)
                return false;
    return true;
}

/* Freed with `jpeg`. Escapes if memory runs out. */
static inline void *kiln_jpeg_allocate_zeros(j_decompress_ptr jpeg, size_t bytes)
{
    return memset(jpeg->mem->alloc_large((j_common_ptr)jpeg, JPOOL_IMAGE, bytes), 0, bytes);
}

#endif
