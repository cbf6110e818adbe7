/* One decode by libjpeg-turbo, and the parts of it that Kiln supplies. */
#ifndef KILN_CORE_CODECS_JPEG_CPU_DECODER_H
#define KILN_CORE_CODECS_JPEG_CPU_DECODER_H

#include <setjmp.h>

#include "core/codecs/jpeg/cpu.h"
#include "core/codecs/jpeg/cpu_hook.h"

/* It is the `client_data` of its `jpeg`, and must not move. */
struct kiln_jpeg_decoder {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    struct jpeg_source_mgr source;
    struct jpeg_progress_mgr progress;
    jmp_buf escape; /* for every failure, once `err` is set */
    struct kiln_error *err;
    const struct kiln_stop *stop;
    struct kiln_ink *ink;
    bool ran_out; /* the file ended without its end marker */
    bool lenient;
    const JOCTET *last_read; /* libjpeg took all before this, at its last report of progress */

    const JOCTET *first_scan; /* where its data starts; NULL unless the hook is yet to be set */
    void (*start_libjpeg_scan)(j_decompress_ptr jpeg);
    struct kiln_jpeg_scans *scans; /* NULL before Kiln takes a scan, and freed with `jpeg` */
};

/* Called when libjpeg has checked a scan's parameters and tables, and is about to decode it. Kiln
 * decodes it instead, unless it is a DC scan of a progression. */
void kiln_jpeg_take_huffman_scan(struct kiln_jpeg_decoder *decoder);

#endif
