/* Reads a JPEG's markers in place. libjpeg would copy every segment that it is asked to keep, and
 * this runs for each request on a GPU worker's thread. */
#include "core/codecs/jpeg/cpu.h"

#include "core/codecs/exif.h"

#define XMP_PREFIX "http://ns.adobe.com/xap/1.0/\0"

enum {
    /* Bits of a frame marker. */
    FRAME_MODE_MASK = 3,
    FRAME_PROGRESSIVE = 2,
    FRAME_LOSSLESS = 3,
    FRAME_HIERARCHICAL = 4,
    FRAME_ARITHMETIC = 8,

    FRAME_FIXED_BYTES = 6,
    ICC_PREFIX_BYTES = 14,
    MAX_ICC_PIECES = 255,
    MAX_STRAY_BYTES = 1 << 20, /* between two segments of the header */

    /* Encoders write about ten. Each costs a pass over the image, however few bytes it has. */
    MAX_SCANS = 100,
};

struct segment {
    uint8_t marker;
    struct kiln_span payload;
};

/* What precedes the first scan's data. */
struct preamble {
    struct segment frame;
    bool interleaved; /* the first scan has every component */
    struct kiln_span rest;
    struct kiln_span exif;
    struct kiln_span xmp;
    struct kiln_span jfif;
    struct kiln_span mpf;
    struct kiln_span icc_pieces[MAX_ICC_PIECES];
    uint32_t icc_piece_count;
    bool has_adobe;
    uint8_t adobe_transform;
};

/* Takes the next segment off `rest`, passing over up to `max_skipped` bytes of entropy-coded data,
 * fill or restart markers before it. False if there is none, or it is incomplete. */
static bool take_segment(struct kiln_span *rest, size_t max_skipped, struct segment *segment)
{
    const uint8_t *end = rest->data + rest->size;
    const uint8_t *search_end = rest->data + KILN_MIN(rest->size, max_skipped);
    for (const uint8_t *at = rest->data; (at = memchr(at, 0xFF, (size_t)(search_end - at))); at++) {
        if (end - at < 2)
            return false;
        uint8_t marker = at[1];
        if (marker <= KILN_MARKER_TEM || marker == 0xFF ||
            (marker >= KILN_MARKER_RST0 && marker <= KILN_MARKER_SOI))
            continue;
        *segment = (struct segment){marker, {at + 2, 0}};
        if (marker != KILN_MARKER_EOI) {
            if (end - at < 4 || kiln_load_be16(at + 2) > (size_t)(end - at - 2))
                return false;
            segment->payload = (struct kiln_span){at + 4, KILN_MAX(kiln_load_be16(at + 2), 2) - 2};
        }
        const uint8_t *next = segment->payload.data + segment->payload.size;
        *rest = (struct kiln_span){next, (size_t)(end - next)};
        return true;
    }
    return false;
}

static bool is_frame(uint8_t marker)
{
    return marker == KILN_MARKER_JPEG_LS ||
           (marker >= KILN_MARKER_SOF0 && marker <= KILN_MARKER_SOF15 &&
            marker != KILN_MARKER_DHT && marker != KILN_MARKER_DAC);
}

static void note_segment(struct preamble *preamble, struct segment segment)
{
    struct kiln_span payload = segment.payload;
    if (is_frame(segment.marker) && !preamble->frame.marker) {
        preamble->frame = segment;
    } else if (segment.marker == KILN_MARKER_APP0 && payload.size >= 14) {
        if (KILN_SPAN_HAS(payload, 0, "JFIF\0"))
            preamble->jfif = payload;
    } else if (segment.marker == KILN_MARKER_APP1 && KILN_SPAN_HAS(payload, 0, XMP_PREFIX)) {
        preamble->xmp = kiln_span_after(payload, sizeof XMP_PREFIX - 1);
    } else if (segment.marker == KILN_MARKER_APP1 && KILN_SPAN_HAS(payload, 0, "Exif\0")) {
        if (!preamble->exif.data)
            preamble->exif = payload;
    } else if (segment.marker == KILN_MARKER_APP2 && KILN_SPAN_HAS(payload, 0, "MPF\0")) {
        preamble->mpf = kiln_span_after(payload, 4);
    } else if (segment.marker == KILN_MARKER_APP2 && KILN_SPAN_HAS(payload, 0, "ICC_PROFILE\0")) {
        if (payload.size >= ICC_PREFIX_BYTES && payload.data[12] > 0) {
            preamble->icc_pieces[payload.data[12] - 1] = kiln_span_after(payload, ICC_PREFIX_BYTES);
            preamble->icc_piece_count = KILN_MAX(preamble->icc_piece_count, payload.data[12]);
        }
    } else if (segment.marker == KILN_MARKER_APP14 && payload.size >= 12 &&
               KILN_SPAN_HAS(payload, 0, "Adobe")) {
        preamble->has_adobe = true;
        preamble->adobe_transform = payload.data[11];
    }
}

static bool is_whole_frame(struct segment frame)
{
    return frame.payload.size >= FRAME_FIXED_BYTES &&
           frame.payload.size == FRAME_FIXED_BYTES + 3U * frame.payload.data[5];
}

static const char *unsupported_process(struct segment frame)
{
    if (frame.marker == KILN_MARKER_JPEG_LS)
        return "a JPEG-LS image";
    if ((frame.marker & FRAME_MODE_MASK) == FRAME_LOSSLESS)
        return "a lossless JPEG";
    if (frame.marker & FRAME_HIERARCHICAL)
        return "a hierarchical JPEG";
    return frame.payload.data[0] == 12 ? "a 12-bit JPEG" : NULL;
}

const char *kiln_jpeg_unsupported_process(struct kiln_span file)
{
    for (struct segment segment; take_segment(&file, MAX_STRAY_BYTES, &segment);)
        if (is_frame(segment.marker))
            return is_whole_frame(segment) ? unsupported_process(segment) : NULL;
    return NULL;
}

static enum kiln_status check_frame(struct segment frame, struct kiln_error *err)
{
    if (!is_whole_frame(frame))
        return kiln_fail_damaged(err, KILN_FORMAT_JPEG, "it has no valid frame header");
    if (unsupported_process(frame))
        return kiln_fail_unsupported(err, unsupported_process(frame));
    uint8_t components = frame.payload.data[5];
    if (frame.payload.data[0] != 8 || components == 0)
        return kiln_fail_damaged(err, KILN_FORMAT_JPEG, "its frame header is impossible");
    if (components == 2 || components > 4)
        return kiln_fail_unsupported(err, "a JPEG that is neither grey, colour nor CMYK");
    return KILN_OK;
}

static enum kiln_status read_preamble(struct kiln_span file, struct preamble *preamble,
                                      struct kiln_error *err)
{
    *preamble = (struct preamble){.rest = file};
    size_t stray_bytes = 0;
    for (uint32_t count = 1;; count++) {
        const uint8_t *start = preamble->rest.data;
        struct segment segment;
        size_t max_skipped = MAX_STRAY_BYTES - KILN_MIN(stray_bytes, MAX_STRAY_BYTES);
        if (!take_segment(&preamble->rest, max_skipped, &segment))
            return preamble->rest.size > max_skipped + UINT16_MAX
                       ? kiln_fail_damaged(err, KILN_FORMAT_JPEG,
                                           "its header is lost among other bytes")
                       : kiln_fail_cut_off(err, KILN_FORMAT_JPEG);
        if (segment.marker == KILN_MARKER_EOI)
            return kiln_fail_damaged(err, KILN_FORMAT_JPEG, "its end marker precedes its pixels");
        stray_bytes += (size_t)(segment.payload.data - start);
        enum kiln_status status = kiln_check_metadata(file.size - preamble->rest.size, count, err);
        if (status != KILN_OK)
            return status;
        if (segment.marker == KILN_MARKER_SOS) {
            preamble->interleaved =
                segment.payload.size > 0 &&
                kiln_span_has(preamble->frame.payload, 5, segment.payload.data, 1);
            return check_frame(preamble->frame, err);
        }
        note_segment(preamble, segment);
    }
}

/* The rule by which libjpeg tells YCbCr from RGB. */
static bool is_ycbcr(const struct preamble *preamble)
{
    const uint8_t *frame = preamble->frame.payload.data;
    if (frame[5] != 3)
        return false;
    if (preamble->jfif.data)
        return true;
    if (preamble->has_adobe)
        return preamble->adobe_transform != 0;
    return !(frame[6] == 'R' && frame[9] == 'G' && frame[12] == 'B');
}

static bool has_several_scans(const struct preamble *preamble)
{
    return (preamble->frame.marker & FRAME_MODE_MASK) == FRAME_PROGRESSIVE ||
           !preamble->interleaved;
}

/* Between scans there is a coefficient for each sample, even when scaling down, and a bit that
 * says whether it is zero. */
static uint64_t coefficient_bytes(struct kiln_span frame, struct kiln_shape shape)
{
    uint32_t blocks = 0;
    uint32_t most_across = 1;
    uint32_t most_down = 1;
    for (size_t at = FRAME_FIXED_BYTES + 1; at < frame.size; at += 3) {
        uint32_t across = frame.data[at] >> 4;
        uint32_t down = frame.data[at] & 15;
        blocks += across * down;
        most_across = KILN_MAX(most_across, across);
        most_down = KILN_MAX(most_down, down);
    }
    return (16 + 1) * kiln_shape_pixels(shape) * blocks / most_across / most_down / 8;
}

/* Stops at one more than the limit. */
static uint32_t count_scans(struct kiln_span rest)
{
    uint32_t scans = 1;
    struct segment segment;
    while (scans <= MAX_SCANS && take_segment(&rest, SIZE_MAX, &segment) &&
           segment.marker != KILN_MARKER_EOI)
        scans += segment.marker == KILN_MARKER_SOS;
    return scans;
}

static struct kiln_span screened_data(const struct preamble *preamble)
{
    return (struct kiln_span){preamble->rest.data,
                              KILN_MIN(preamble->rest.size, KILN_MAX_SCREENED_BYTES)};
}

/* Beyond a baseline file's time. */
static uint64_t extra_decode_ns(const struct preamble *preamble, struct kiln_shape shape)
{
    uint64_t data_bytes = KILN_MIN(preamble->rest.size, 2 * kiln_shape_bytes(shape));
    uint64_t ns = preamble->frame.marker & FRAME_ARITHMETIC ? 110 * data_bytes : 0;
    if (preamble->frame.payload.data[5] == 4) /* inks become RGB */
        ns += 6 * kiln_shape_pixels(shape);
    if (has_several_scans(preamble))
        ns += 6 * data_bytes + count_scans(screened_data(preamble)) * kiln_shape_pixels(shape) / 4;
    return ns;
}

/* A profile with a piece missing is ignored. */
static enum kiln_status join_icc(const struct preamble *preamble, struct kiln_bytes *icc,
                                 struct kiln_error *err)
{
    size_t size = 0;
    for (uint32_t i = 0; i < preamble->icc_piece_count; i++) {
        if (!preamble->icc_pieces[i].data)
            return KILN_OK;
        size += preamble->icc_pieces[i].size;
    }
    enum kiln_status status = kiln_check_icc_size(size, err);
    if (status != KILN_OK || size == 0)
        return status;
    if (!kiln_bytes_reserve(icc, size))
        return kiln_fail_memory(err);
    for (uint32_t i = 0; i < preamble->icc_piece_count; i++)
        kiln_bytes_append(icc, preamble->icc_pieces[i].data, preamble->icc_pieces[i].size);
    return KILN_OK;
}

/* Cameras state it in EXIF alone. JFIF numbers its units from 0, and TIFF the same from 1. */
static struct kiln_density read_density(const struct preamble *preamble)
{
    const uint8_t *jfif = preamble->jfif.data;
    struct kiln_density in_exif = kiln_exif_density(preamble->exif);
    if (!jfif || jfif[7] > 2 || (jfif[7] == 0 && in_exif.x > 0))
        return in_exif;
    return kiln_density_from_tags(kiln_load_be16(jfif + 8), kiln_load_be16(jfif + 10),
                                  jfif[7] + 1U);
}

enum kiln_status kiln_jpeg_read_header(struct kiln_span file, struct kiln_header *header,
                                       struct kiln_error *err)
{
    struct preamble preamble;
    enum kiln_status status = read_preamble(file, &preamble, err);
    if (status != KILN_OK)
        return status;
    const uint8_t *frame = preamble.frame.payload.data;
    header->shape = (struct kiln_shape){.width = kiln_load_be16(frame + 3),
                                        .height = kiln_load_be16(frame + 1),
                                        .channels = frame[5] == 1 ? 1 : 3,
                                        .depth = KILN_U8};
    if (has_several_scans(&preamble))
        header->working_bytes = coefficient_bytes(preamble.frame.payload, header->shape);
    header->extra_ns = extra_decode_ns(&preamble, header->shape);
    header->has_luma = is_ycbcr(&preamble);
    header->has_ink = frame[5] == 4;
    header->orientation = kiln_exif_orientation(preamble.exif);
    header->frames = kiln_mpf_image_count(preamble.mpf);
    header->density = read_density(&preamble);
    if (frame[5] == 3)
        header->label = kiln_exif_label(preamble.exif);
    kiln_header_keep_exif(header, preamble.exif);
    kiln_header_keep_xmp(header, preamble.xmp);
    return join_icc(&preamble, &header->icc, err);
}

enum kiln_status kiln_jpeg_check_scan_count(struct kiln_span rest, struct kiln_error *err)
{
    if (count_scans(rest) <= MAX_SCANS)
        return KILN_OK;
    return kiln_fail(err, KILN_INVALID_IMAGE,
                     "The JPEG has more than %d scans, where encoders write about ten. "
                     "Save it again as an ordinary JPEG.",
                     MAX_SCANS);
}

bool kiln_jpeg_has_end_marker(struct kiln_span rest)
{
    for (struct segment segment; take_segment(&rest, SIZE_MAX, &segment);)
        if (segment.marker == KILN_MARKER_EOI)
            return true;
    return false;
}

enum kiln_status kiln_jpeg_screen(struct kiln_span file, const struct kiln_header *header,
                                  struct kiln_error *err)
{
    struct preamble preamble;
    enum kiln_status status = read_preamble(file, &preamble, err);
    if (status != KILN_OK)
        return status;
    uint32_t side = KILN_MAX(header->shape.width, header->shape.height);
    if (side > KILN_JPEG_MAX_SIDE)
        return kiln_fail_too_large(err, KILN_JPEG_MAX_SIDE, side,
                                   "A JPEG may be at most %u pixels a side. Use a smaller size.",
                                   KILN_JPEG_MAX_SIDE);

    if (has_several_scans(&preamble))
        status = kiln_jpeg_check_scan_count(screened_data(&preamble), err);

    /* Huffman coding spends at least a bit on each block. */
    uint64_t blocks = (uint64_t)(header->shape.width / 8) * (header->shape.height / 8);
    if (status == KILN_OK && !(preamble.frame.marker & FRAME_ARITHMETIC) &&
        preamble.rest.size < blocks / 8)
        return kiln_fail_cut_off(err, KILN_FORMAT_JPEG);
    return status;
}
