#include "core/codecs/metadata/metadata.h"

static enum kiln_status check_size(const char *kind, size_t bytes, struct kiln_error *err)
{
    if (bytes <= KILN_MAX_KEPT_METADATA_BYTES)
        return KILN_OK;
    kiln_fail_too_large(
        err, KILN_MAX_KEPT_METADATA_BYTES, bytes,
        "The image has more than %zu bytes of %s, which is too much to keep. Use metadata=none.",
        KILN_MAX_KEPT_METADATA_BYTES, kind);
    return kiln_error_blame(err, "metadata");
}

static enum kiln_status filter(struct kiln_span exif, struct kiln_span xmp,
                               enum kiln_metadata_level level, struct kiln_metadata *out,
                               struct kiln_error *err)
{
    kiln_exif_filter(exif, level, &out->bytes);
    out->exif_bytes = out->bytes.size;
    if (check_size("EXIF", out->exif_bytes, err) != KILN_OK ||
        check_size("XMP", xmp.size, err) != KILN_OK)
        return err->status;
    kiln_xmp_filter(xmp, level, &out->bytes);
    return out->bytes.failed ? kiln_fail_memory(err)
                             : check_size("XMP", out->bytes.size - out->exif_bytes, err);
}

enum kiln_status kiln_metadata_read(struct kiln_span file, struct kiln_reading reading,
                                    enum kiln_metadata_level level, struct kiln_metadata *out,
                                    struct kiln_error *err)
{
    *out = (struct kiln_metadata){0};
    reading.keeps_metadata = true;
    struct kiln_header header;
    enum kiln_status status = kiln_header_read_as(file, reading, &header, err);
    /* EXIF is a TIFF without pixels, so a TIFF is its own. */
    struct kiln_span exif =
        header.format == KILN_FORMAT_TIFF ? file : kiln_bytes_span(&header.exif);
    if (status == KILN_OK)
        status = filter(exif, kiln_bytes_span(&header.xmp), level, out, err);
    kiln_header_destroy(&header);
    return status;
}
