/* Decodes with libjpeg-turbo, which thereby decides what a damaged or unusual JPEG means. */
#include "core/codecs/jpeg/cpu_decoder.h"

#include <jerror.h>

#include "core/codecs/icc.h"

enum {
    ROWS_PER_CALL = 16
};

/* The scan's data met a marker before its last block. */
static void fail_short_scan(struct kiln_jpeg_decoder *decoder)
{
    int marker = decoder->jpeg.unread_marker;
    if (marker == JPEG_EOI)
        kiln_fail_cut_off(decoder->err, KILN_FORMAT_JPEG);
    else if (marker >= JPEG_RST0 && marker < JPEG_RST0 + 8)
        kiln_fail_damaged(decoder->err, KILN_FORMAT_JPEG, "a restart interval lacks some pixels");
    else
        kiln_fail_damaged(decoder->err, KILN_FORMAT_JPEG, "a marker interrupts its pixels");
}

static _Noreturn void on_error(j_common_ptr jpeg)
{
    struct kiln_jpeg_decoder *decoder = jpeg->client_data;
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    if (jpeg->err->msg_code == JERR_OUT_OF_MEMORY)
        kiln_fail_memory(decoder->err);
    else if (jpeg->err->msg_code == JERR_FRACT_SAMPLE_NOTIMPL)
        kiln_fail_unsupported(decoder->err, "a JPEG with fractional chroma sampling");
    else if (decoder->ran_out)
        kiln_fail_cut_off(decoder->err, KILN_FORMAT_JPEG);
    else if (jpeg->err->msg_code == JWRN_HIT_MARKER)
        fail_short_scan(decoder);
    else
        kiln_fail_damaged(decoder->err, KILN_FORMAT_JPEG, message);
    longjmp(decoder->escape, 1);
}

/* After these warnings libjpeg would make pixels up. The rest concern harmless quirks, such as
 * padding before a marker, that cameras really write. */
static void on_message(j_common_ptr jpeg, int level)
{
    int code = jpeg->err->msg_code;
    const struct kiln_jpeg_decoder *decoder = jpeg->client_data;
    if (level < 0 && !decoder->lenient &&
        (code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_ARITH_BAD_CODE ||
         code == JWRN_MUST_RESYNC))
        on_error(jpeg);
}

static void do_nothing(j_decompress_ptr jpeg)
{
    (void)jpeg;
}

/* The whole file was supplied at the start, so only a missing end marker can be made good. */
static boolean supply_end_marker(j_decompress_ptr jpeg)
{
    static const JOCTET end_marker[] = {0xFF, JPEG_EOI};
    struct kiln_jpeg_decoder *decoder = jpeg->client_data;
    decoder->ran_out = true;
    jpeg->src->next_input_byte = end_marker;
    jpeg->src->bytes_in_buffer = sizeof end_marker;
    return TRUE;
}

static void skip_bytes(j_decompress_ptr jpeg, long count)
{
    size_t skipped = count > 0 ? KILN_MIN((size_t)count, jpeg->src->bytes_in_buffer) : 0;
    jpeg->src->next_input_byte += skipped;
    jpeg->src->bytes_in_buffer -= skipped;
}

static void start_scan(j_decompress_ptr jpeg)
{
    struct kiln_jpeg_decoder *decoder = jpeg->client_data;
    decoder->start_libjpeg_scan(jpeg);
    kiln_jpeg_take_huffman_scan(decoder);
}

/* libjpeg makes its entropy decoder and starts the first scan in one call, but reports progress
 * before it reads any of that scan. If it has read some already, the whole file is left to it. */
static void hook_first_scan(struct kiln_jpeg_decoder *decoder)
{
    const JOCTET *first_scan = decoder->first_scan;
    decoder->first_scan = NULL;
    if (!first_scan || decoder->source.next_input_byte != first_scan)
        return;
    struct kiln_jpeg_scan_methods *methods = kiln_jpeg_scan_methods(&decoder->jpeg);
    decoder->start_libjpeg_scan = methods->start_scan;
    methods->start_scan = start_scan;
    kiln_jpeg_take_huffman_scan(decoder);
}

/* libjpeg calls this for each row of blocks in each scan, and for each call for rows of pixels. */
static void on_progress(j_common_ptr jpeg)
{
    struct kiln_jpeg_decoder *decoder = jpeg->client_data;
    if (kiln_should_stop(decoder->stop)) {
        kiln_fail_stopped(decoder->err);
        longjmp(decoder->escape, 1);
    }
    if (!decoder->ran_out)
        decoder->last_read =
            decoder->source.next_input_byte - (decoder->jpeg.unread_marker ? 2 : 0);
    hook_first_scan(decoder);
}

/* Whether the scans that have started give every coefficient to its last bit. */
static bool is_fully_refined(const struct jpeg_decompress_struct *jpeg)
{
    for (int c = 0; jpeg->progressive_mode && c < jpeg->num_components; c++)
        for (int k = 0; k < DCTSIZE2; k++)
            if (jpeg->coef_bits[c][k] != 0)
                return false;
    return true;
}

/* A file that is cut between two scans draws no warning. A progression may stop early by design,
 * once every block has its mean, but then the end marker follows it. */
static bool lacks_scans(const struct kiln_jpeg_decoder *decoder)
{
    const struct jpeg_decompress_struct *jpeg = &decoder->jpeg;
    for (int c = 0; c < jpeg->num_components; c++) {
        if (!jpeg->comp_info[c].quant_table || /* set by the component's first scan */
            (jpeg->progressive_mode && jpeg->coef_bits[c][0] < 0))
            return true;
    }
    return decoder->ran_out && !is_fully_refined(jpeg);
}

static void read_rows(struct jpeg_decompress_struct *jpeg, const struct kiln_bitmap *pixels)
{
    while (jpeg->output_scanline < jpeg->output_height) {
        JSAMPROW rows[ROWS_PER_CALL];
        uint32_t count = KILN_MIN(ROWS_PER_CALL, jpeg->output_height - jpeg->output_scanline);
        for (uint32_t i = 0; i < count; i++)
            rows[i] = kiln_bitmap_row(pixels, jpeg->output_scanline + i);
        jpeg_read_scanlines(jpeg, rows, count);
    }
}

static enum kiln_status read_ink_rows(struct kiln_jpeg_decoder *decoder, struct kiln_span file,
                                      const struct kiln_bitmap *pixels)
{
    struct kiln_header header = {0};
    enum kiln_status status = kiln_jpeg_read_header(file, &header, decoder->err);
    if (status == KILN_OK && header.has_ink)
        decoder->ink = kiln_ink_create(kiln_bytes_span(&header.icc), KILN_U8);
    else if (status == KILN_OK) /* the header decided where this runs, so lcms2 must not */
        status = kiln_fail_damaged(decoder->err, KILN_FORMAT_JPEG, "it has two frame headers");
    kiln_header_destroy(&header);
    if (status != KILN_OK)
        return status;
    if (!decoder->ink)
        return kiln_fail_memory(decoder->err);

    struct jpeg_decompress_struct *jpeg = &decoder->jpeg;
    uint32_t samples = 4 * jpeg->output_width;
    JSAMPARRAY row = jpeg->mem->alloc_sarray((j_common_ptr)jpeg, JPOOL_IMAGE, samples, 1);
    JSAMPROW cmyk = row[0];
    for (uint32_t y = 0; y < jpeg->output_height; y++) {
        jpeg_read_scanlines(jpeg, row, 1);
        /* Photoshop stores ink inverted, and every other program has followed it. */
        for (uint32_t i = 0; i < samples; i++)
            cmyk[i] = (JSAMPLE)~cmyk[i];
        kiln_ink_to_rgb(decoder->ink, cmyk, kiln_bitmap_row(pixels, y), jpeg->output_width);
    }
    return KILN_OK;
}

/* Whatever follows the last pixel is never read, so it cannot fail the file. */
static enum kiln_status decode(struct kiln_jpeg_decoder *decoder, struct kiln_span file,
                               uint32_t halvings, enum kiln_jpeg_entropy entropy,
                               const struct kiln_bitmap *pixels)
{
    if (setjmp(decoder->escape))
        return decoder->err->status;
    struct jpeg_decompress_struct *jpeg = &decoder->jpeg;
    jpeg_create_decompress(jpeg);
    jpeg->src = &decoder->source;
    jpeg->progress = &decoder->progress;
    jpeg_read_header(jpeg, TRUE);
    jpeg->scale_denom = 1U << halvings;
    jpeg_calc_output_dimensions(jpeg);
    if (jpeg->output_width != pixels->shape.width || jpeg->output_height != pixels->shape.height)
        return kiln_fail_damaged(decoder->err, KILN_FORMAT_JPEG, "it states two sizes");
    struct kiln_span rest = {jpeg->src->next_input_byte, jpeg->src->bytes_in_buffer};
    if (jpeg_has_multiple_scans(jpeg) && kiln_jpeg_check_scan_count(rest, decoder->err) != KILN_OK)
        return decoder->err->status;
    /* Arithmetic data may stop anywhere, with zeros implied, so only the marker shows its end. */
    if (jpeg->arith_code && !decoder->lenient && !kiln_jpeg_has_end_marker(rest))
        return kiln_fail_cut_off(decoder->err, KILN_FORMAT_JPEG);
    if (entropy == KILN_JPEG_ENTROPY_KILN && !jpeg->arith_code && kiln_jpeg_hook_works())
        decoder->first_scan = rest.data;

    bool is_ink = jpeg->num_components == 4 && pixels->shape.channels == 3;
    jpeg->out_color_space = is_ink                        ? JCS_CMYK
                            : pixels->shape.channels == 1 ? JCS_GRAYSCALE
                                                          : JCS_RGB;
    jpeg->dct_method = JDCT_ISLOW;
    jpeg->do_fancy_upsampling = TRUE;
    jpeg_start_decompress(jpeg);
    if (!decoder->lenient && lacks_scans(decoder))
        return kiln_fail_cut_off(decoder->err, KILN_FORMAT_JPEG);
    if (is_ink)
        return read_ink_rows(decoder, file, pixels);
    read_rows(jpeg, pixels);
    return KILN_OK;
}

/* After a failure, `file` is shortened to what came before the fault, if that is worth a try. */
static enum kiln_status try_decode(enum kiln_jpeg_entropy entropy, struct kiln_span *file,
                                   const struct kiln_decode_options *options,
                                   const struct kiln_bitmap *pixels, struct kiln_error *err)
{
    struct kiln_jpeg_decoder decoder = {
        .source = {.next_input_byte = file->data,
                   .bytes_in_buffer = file->size,
                   .init_source = do_nothing,
                   .fill_input_buffer = supply_end_marker,
                   .skip_input_data = skip_bytes,
                   .resync_to_restart = jpeg_resync_to_restart,
                   .term_source = do_nothing},
        .progress.progress_monitor = on_progress,
        .err = err,
        .stop = options->stop,
        .lenient = options->lenient && entropy == KILN_JPEG_ENTROPY_LIBJPEG,
    };
    decoder.jpeg.client_data = &decoder;
    decoder.jpeg.err = jpeg_std_error(&decoder.errors);
    decoder.errors.error_exit = on_error;
    decoder.errors.emit_message = on_message;

    enum kiln_status status = decode(&decoder, *file, options->halvings, entropy, pixels);
    if (status == KILN_INVALID_IMAGE && decoder.last_read &&
        jpeg_has_multiple_scans(&decoder.jpeg) &&
        (decoder.lenient || is_fully_refined(&decoder.jpeg)))
        file->size = (size_t)(decoder.last_read - file->data);
    jpeg_destroy_decompress(&decoder.jpeg);
    kiln_ink_destroy(&decoder.ink);
    return status;
}

/* libjpeg reads all of a file of several scans before it gives a pixel, and fails at a bad segment
 * even if that follows the last scan. */
enum kiln_status kiln_jpeg_cpu_decode_with(enum kiln_jpeg_entropy entropy, struct kiln_span file,
                                           const struct kiln_decode_options *options,
                                           const struct kiln_bitmap *pixels, struct kiln_error *err)
{
    struct kiln_span sound = file;
    struct kiln_error fault;
    struct kiln_error again;
    enum kiln_status status = try_decode(entropy, &sound, options, pixels, &fault);
    if (status == KILN_OK || (sound.size < file.size && entropy == KILN_JPEG_ENTROPY_LIBJPEG &&
                              try_decode(entropy, &sound, options, pixels, &again) == KILN_OK))
        return KILN_OK;
    *err = fault;
    return status;
}

enum kiln_status kiln_jpeg_cpu_decode(struct kiln_span file,
                                      const struct kiln_decode_options *options,
                                      const struct kiln_bitmap *pixels, struct kiln_error *err)
{
    struct kiln_error doubt;
    if (kiln_jpeg_cpu_decode_with(KILN_JPEG_ENTROPY_KILN, file, options, pixels, &doubt) == KILN_OK)
        return KILN_OK;
    return kiln_jpeg_cpu_decode_with(KILN_JPEG_ENTROPY_LIBJPEG, file, options, pixels, err);
}
