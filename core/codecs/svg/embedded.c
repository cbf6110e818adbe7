#include "core/codecs/svg/embedded.h"

#include "core/codecs/samples.h"
#include "core/codecs/sniff.h"

/* Takes digits up to the first that is neither white space, nor such written as a reference. */
static void take_base64(struct kiln_span *rest, struct kiln_bytes *out)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    uint32_t bits = 0;
    uint32_t count = 0;
    for (bool in_reference = false; rest->size > 0; *rest = kiln_span_after(*rest, 1)) {
        uint8_t letter = rest->data[0];
        if (in_reference || letter <= ' ' || KILN_SPAN_HAS(*rest, 0, "&#")) {
            in_reference = letter == '&' || (in_reference && letter != ';');
            continue;
        }
        const char *digit = strchr(digits, letter);
        if (!digit)
            return;
        bits = bits << 6 | (uint32_t)(digit - digits);
        count += 6;
        if (count >= 8) {
            count -= 8;
            kiln_bytes_append(out, &(uint8_t){(uint8_t)(bits >> count)}, 1);
        }
    }
}

/* Fonts, other drawings and what is damaged are left to librsvg. */
static enum kiln_status add_image(struct kiln_span file, uint32_t drawable, uint64_t *pixels,
                                  struct kiln_error *err)
{
    enum kiln_format format;
    struct kiln_error ignored;
    if (kiln_sniff(file, &format, &ignored) != KILN_OK || format == KILN_FORMAT_SVG)
        return KILN_OK;
    if (!(drawable >> format & 1))
        return kiln_fail(err, KILN_UNSUPPORTED_FORMAT,
                         "The SVG holds an image in %s, which this server's librsvg does not draw. "
                         "Embed it as PNG or JPEG.",
                         kiln_format_title(format));
    struct kiln_header header;
    enum kiln_status status = KILN_OK;
    if (kiln_header_read(file, &header, &ignored) == KILN_OK) {
        /* librsvg leaves out what Cairo cannot hold, however much memory the server has. */
        status = kiln_check_cairo_size(header.shape, "An image inside the SVG", err);
        *pixels += kiln_shape_pixels(header.shape);
    }
    kiln_header_destroy(&header);
    return status;
}

enum kiln_status kiln_svg_embedded_pixels(struct kiln_span text, uint32_t drawable,
                                          uint64_t *pixels, struct kiln_error *err)
{
    const size_t mark_bytes = strlen(KILN_SVG_EMBEDDED_MARK);
    *pixels = 0;
    enum kiln_status status = KILN_OK;
    struct kiln_bytes file = {0};
    for (const uint8_t *mark;
         status == KILN_OK &&
         (mark = memmem(text.data, text.size, KILN_SVG_EMBEDDED_MARK, mark_bytes));) {
        text = kiln_span_after(text, (size_t)(mark - text.data) + mark_bytes);
        file.size = 0;
        take_base64(&text, &file);
        status = file.failed ? kiln_fail_memory(err)
                             : add_image(kiln_bytes_span(&file), drawable, pixels, err);
    }
    kiln_bytes_free(&file);
    return status;
}
