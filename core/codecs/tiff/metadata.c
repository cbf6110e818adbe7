/* A TIFF's density, EXIF and XMP. */
#include "core/codecs/tiff/tiff.h"

#include <stdlib.h>

#include "core/codecs/exif.h"

enum {
    HEADER_BYTES = 8,
};

/* The EXIF is the file's own first directory, so the header needs no copy of it. */
void kiln_tiff_read_metadata(TIFF *handle, struct kiln_header *header)
{
    float x = 0;
    float y = 0;
    uint16_t unit = RESUNIT_INCH;
    (void)TIFFGetField(handle, TIFFTAG_XRESOLUTION, &x);
    (void)TIFFGetField(handle, TIFFTAG_YRESOLUTION, &y);
    (void)TIFFGetField(handle, TIFFTAG_RESOLUTIONUNIT, &unit);
    header->density = kiln_density_from_tags(x, y, unit);

    uint32_t xmp_bytes = 0;
    const uint8_t *xmp = NULL;
    if (TIFFGetField(handle, TIFFTAG_XMLPACKET, &xmp_bytes, &xmp))
        kiln_header_keep_xmp(header, (struct kiln_span){xmp, xmp_bytes});
}

static bool write_density(TIFF *handle, struct kiln_density density)
{
    return density.x == 0 || (TIFFSetField(handle, TIFFTAG_XRESOLUTION, density.x) &&
                              TIFFSetField(handle, TIFFTAG_YRESOLUTION, density.y) &&
                              TIFFSetField(handle, TIFFTAG_RESOLUTIONUNIT,
                                           density.is_ratio ? RESUNIT_NONE : RESUNIT_INCH));
}

static bool write_text(struct kiln_tiff *tiff, uint32_t tag, struct kiln_span value)
{
    if (value.size == 0)
        return true;
    char *text = strndup((const char *)value.data, value.size);
    tiff->out->failed |= !text;
    bool is_set = text && TIFFSetField(tiff->handle, tag, text);
    free(text);
    return is_set;
}

/* An EXIF block is laid out as the start of a TIFF. So it goes straight after the file's header,
 * where its offsets hold, and the page points to the camera's directory in it. */
static bool write_exif(struct kiln_tiff *tiff, struct kiln_span exif)
{
    static const uint32_t texts[] = {
        TIFFTAG_ARTIST,           TIFFTAG_COPYRIGHT, TIFFTAG_DATETIME, TIFFTAG_DOCUMENTNAME,
        TIFFTAG_IMAGEDESCRIPTION, TIFFTAG_MAKE,      TIFFTAG_MODEL,    TIFFTAG_SOFTWARE};
    struct kiln_exif_directory first = kiln_exif_first_directory(exif);
    for (size_t i = 0; i < KILN_COUNT(texts); i++)
        if (!write_text(tiff, texts[i], kiln_exif_find(&first, texts[i]).value))
            return false;
    uint64_t camera = kiln_exif_number(&first, KILN_TAG_EXIF_DIRECTORY);
    if (camera == 0)
        return true;
    if (tiff->out->size == tiff->start + HEADER_BYTES) /* later pages share the first's */
        kiln_bytes_append(tiff->out, exif.data + HEADER_BYTES, exif.size - HEADER_BYTES);
    return !tiff->out->failed && TIFFSetField(tiff->handle, TIFFTAG_EXIFIFD, camera);
}

bool kiln_tiff_write_metadata(struct kiln_tiff *tiff, const struct kiln_encode_options *options)
{
    struct kiln_span xmp = options->xmp;
    return write_density(tiff->handle, options->density) && write_exif(tiff, options->exif) &&
           (xmp.size == 0 ||
            TIFFSetField(tiff->handle, TIFFTAG_XMLPACKET, (uint32_t)xmp.size, xmp.data));
}
