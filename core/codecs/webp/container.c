/* Adds chunks to a finished file. */
#include "core/codecs/webp/webp.h"

#include <webp/mux.h>

static bool add_chunk(WebPMux *mux, const char name[4], struct kiln_span content)
{
    return content.size == 0 ||
           WebPMuxSetChunk(mux, name, &(WebPData){content.data, content.size}, 0) == WEBP_MUX_OK;
}

enum kiln_status kiln_webp_append_with_metadata(struct kiln_span plain,
                                                const struct kiln_encode_options *options,
                                                struct kiln_bytes *out, struct kiln_error *err)
{
    WebPMux *mux = WebPMuxCreate(&(WebPData){plain.data, plain.size}, 0);
    WebPData joined = {0};
    bool assembled =
        mux && add_chunk(mux, "ICCP", options->icc) && add_chunk(mux, "EXIF", options->exif) &&
        add_chunk(mux, "XMP ", options->xmp) && WebPMuxAssemble(mux, &joined) == WEBP_MUX_OK;
    if (assembled)
        kiln_bytes_append(out, joined.bytes, joined.size);
    WebPDataClear(&joined);
    WebPMuxDelete(mux);
    return assembled && !out->failed ? KILN_OK : kiln_fail_memory(err);
}
