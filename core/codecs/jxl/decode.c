#include <stdlib.h>

#include "core/codecs/exif.h"
#include "core/codecs/heif/boxes.h"
#include "core/codecs/jxl/jxl.h"

/* Before release 0.9, the functions that tell of colour also took a pixel format. */
#if JPEGXL_MAJOR_VERSION == 0 && JPEGXL_MINOR_VERSION < 9
#define OF_PIXELS NULL, JXL_COLOR_PROFILE_TARGET_DATA
#define OF_ORIGINAL NULL, JXL_COLOR_PROFILE_TARGET_ORIGINAL
#else
#define OF_PIXELS JXL_COLOR_PROFILE_TARGET_DATA
#define OF_ORIGINAL JXL_COLOR_PROFILE_TARGET_ORIGINAL
#endif

enum {
    DECODER_BYTES = 4 << 20,
    SAVED_FRAMES = 4, /* that later ones may be drawn over */
};

struct jxl_input {
    struct kiln_libjxl lib;
    JxlDecoder *decoder;
    JxlBasicInfo info;
};

static JxlDecoderStatus advance(const struct jxl_input *input)
{
    return input->lib.JxlDecoderProcessInput(input->decoder);
}

/* libjxl gives no cause. The input is never closed, so that a cut differs from other damage. */
static enum kiln_status explain(JxlDecoderStatus event, struct kiln_error *err)
{
    return event == JXL_DEC_NEED_MORE_INPUT
               ? kiln_fail_cut_off(err, KILN_FORMAT_JXL)
               : kiln_fail_damaged(err, KILN_FORMAT_JXL, "libjxl cannot decode it");
}

static enum kiln_status start(struct jxl_input *input, struct kiln_span file, int events,
                              struct kiln_error *err)
{
    const struct kiln_libjxl *lib = &input->lib;
    if (kiln_libjxl_load(&input->lib, err) != KILN_OK)
        return err->status;
    input->decoder = lib->JxlDecoderCreate(NULL);
    if (!input->decoder)
        return kiln_fail_memory(err);
    lib->JxlDecoderSubscribeEvents(input->decoder, events);
    lib->JxlDecoderSetKeepOrientation(input->decoder, JXL_TRUE);
    lib->JxlDecoderSetUnpremultiplyAlpha(input->decoder, JXL_TRUE);
    lib->JxlDecoderSetInput(input->decoder, file.data, file.size);
    return KILN_OK;
}

/* A lossy file keeps its original's ICC profile only as a note, and libjxl would give linear sRGB.
 * Display P3 holds more of the colours, with a curve that suits 8 bits. */
static void choose_color_space(const struct jxl_input *input)
{
    JxlColorEncoding encoding;
    if (input->info.uses_original_profile ||
        input->lib.JxlDecoderGetColorAsEncodedProfile(input->decoder, OF_ORIGINAL, &encoding) ==
            JXL_DEC_SUCCESS)
        return;
    struct kiln_color_label label = {KILN_PRIMARIES_DISPLAY_P3, KILN_TRANSFER_SRGB};
    if (kiln_jxl_encoding(&label, input->info.num_color_channels == 1, &encoding))
        input->lib.JxlDecoderSetPreferredColorProfile(input->decoder, &encoding);
}

/* Reads up to the first frame. Close the input whatever the outcome. */
static enum kiln_status open_input(struct jxl_input *input, struct kiln_span file, int events,
                                   struct kiln_error *err)
{
    if (start(input, file, events | JXL_DEC_COLOR_ENCODING, err) != KILN_OK)
        return err->status;
    JxlDecoderStatus event = advance(input);
    if (event != JXL_DEC_COLOR_ENCODING)
        return explain(event, err);
    input->lib.JxlDecoderGetBasicInfo(input->decoder, &input->info);
    for (size_t i = 0; i < input->info.num_extra_channels; i++) {
        JxlExtraChannelInfo channel = {0};
        input->lib.JxlDecoderGetExtraChannelInfo(input->decoder, i, &channel);
        if (channel.type == JXL_CHANNEL_BLACK)
            return kiln_fail_unsupported(err, "a JPEG XL image in CMYK");
    }
    choose_color_space(input);
    return KILN_OK;
}

static void close_input(struct jxl_input *input)
{
    if (input->decoder)
        input->lib.JxlDecoderDestroy(input->decoder);
}

static enum kiln_status read_color(const struct jxl_input *input, struct kiln_header *header,
                                   struct kiln_error *err)
{
    const struct kiln_libjxl *lib = &input->lib;
    JxlColorEncoding encoding;
    if (lib->JxlDecoderGetColorAsEncodedProfile(input->decoder, OF_PIXELS, &encoding) ==
        JXL_DEC_SUCCESS) {
        header->label = kiln_jxl_label(&encoding, input->info.intensity_target);
        return KILN_OK;
    }
    size_t size = 0;
    lib->JxlDecoderGetICCProfileSize(input->decoder, OF_PIXELS, &size);
    if (kiln_check_icc_size(size, err) != KILN_OK)
        return err->status;
    uint8_t *icc = size > 0 ? kiln_bytes_reserve(&header->icc, size) : NULL;
    if (icc && lib->JxlDecoderGetColorAsICCProfile(input->decoder, OF_PIXELS, icc, size) ==
                   JXL_DEC_SUCCESS)
        header->icc.size = size;
    return header->icc.failed ? kiln_fail_memory(err) : KILN_OK;
}

/* Takes the box at which the decoder stands, if it is metadata. Returns the event that follows. */
static JxlDecoderStatus take_box(const struct jxl_input *input, uint8_t *room,
                                 struct kiln_header *header)
{
    JxlBoxType type = {0};
    input->lib.JxlDecoderGetBoxType(input->decoder, type, JXL_TRUE);
    bool is_exif = memcmp(type, "Exif", sizeof type) == 0;
    if (!is_exif && memcmp(type, "xml ", sizeof type) != 0)
        return advance(input);
    input->lib.JxlDecoderSetBoxBuffer(input->decoder, room, KILN_MAX_KEPT_METADATA_BYTES);
    JxlDecoderStatus event = advance(input);
    size_t unused = input->lib.JxlDecoderReleaseBoxBuffer(input->decoder);
    struct kiln_span content = {room, KILN_MAX_KEPT_METADATA_BYTES - unused};
    if (event != JXL_DEC_BOX && event != JXL_DEC_SUCCESS)
        return event;
    if (is_exif)
        kiln_header_keep_exif(header, kiln_exif_after_offset(content));
    else
        kiln_header_keep_xmp(header, content);
    return event;
}

static enum kiln_status read_metadata(struct kiln_span file, struct kiln_header *header,
                                      struct kiln_error *err)
{
    struct jxl_input input = {0};
    uint8_t *room = malloc(KILN_MAX_KEPT_METADATA_BYTES);
    if (!room)
        return kiln_fail_memory(err);
    enum kiln_status status = start(&input, file, JXL_DEC_BOX, err);
    if (status == KILN_OK) {
        input.lib.JxlDecoderSetDecompressBoxes(input.decoder, JXL_TRUE);
        input.lib.JxlDecoderCloseInput(input.decoder);
        JxlDecoderStatus event = advance(&input);
        for (uint32_t i = 0; event == JXL_DEC_BOX && i < KILN_MAX_METADATA_BLOCKS; i++)
            event = take_box(&input, room, header);
    }
    close_input(&input);
    free(room);
    return status;
}

static void describe(const JxlBasicInfo *info, struct kiln_span file, struct kiln_header *header)
{
    header->shape = (struct kiln_shape){info->xsize, info->ysize,
                                        info->num_color_channels + (info->alpha_bits > 0),
                                        info->exponent_bits_per_sample > 0 ? KILN_F32
                                        : info->bits_per_sample > 8        ? KILN_U16
                                                                           : KILN_U8};
    header->orientation = kiln_orientation_from_tag(info->orientation);
    header->plays = info->animation.num_loops;
    /* Lossy files have a colour space of the format's own, but for those that hold a JPEG. */
    header->is_lossless = info->uses_original_profile &&
                          !(info->have_container && kiln_find_box(file, "jbrd").whole.size > 0);

    /* libjxl works on planes of 32 bits, of which there are three even for grey. */
    uint64_t side = KILN_MAX_SIDE;
    uint64_t planes = KILN_MIN(info->xsize + 64, side) * KILN_MIN(info->ysize + 64, side) * 4 *
                      (3 + info->num_extra_channels);
    header->working_bytes = (info->num_extra_channels ? 3 : 2) * planes + DECODER_BYTES + file.size;
    if (info->have_animation)
        header->reader_bytes = header->working_bytes + SAVED_FRAMES * planes;
}

/* The frames' pixels are skipped. Damage counts as a frame, so a job that reaches it fails. */
static uint32_t count_frames(const struct jxl_input *input, bool is_lenient)
{
    if (!input->info.have_animation)
        return 1;
    uint32_t frames = 0;
    JxlDecoderStatus event;
    while ((event = advance(input)) == JXL_DEC_FRAME && frames < KILN_MAX_FRAMES - 1)
        frames++;
    return KILN_MAX(frames + (event != JXL_DEC_SUCCESS && !is_lenient), 1);
}

enum kiln_status kiln_jxl_read_header(struct kiln_span file, struct kiln_header *header,
                                      struct kiln_error *err)
{
    struct jxl_input input = {0};
    enum kiln_status status = open_input(&input, file, JXL_DEC_FRAME, err);
    if (status == KILN_OK) {
        describe(&input.info, file, header);
        status = read_color(&input, header, err);
    }
    /* Reading a frame's header allocates in proportion to its size. */
    if (status == KILN_OK && kiln_shape_pixels(header->shape) <= KILN_DEFAULT_LIMITS.max_pixels)
        header->frames = count_frames(&input, header->reading.lenient);
    close_input(&input);
    return status == KILN_OK && header->reading.keeps_metadata ? read_metadata(file, header, err)
                                                               : status;
}

static uint64_t frame_duration_us(const struct jxl_input *input)
{
    JxlFrameHeader frame = {0};
    input->lib.JxlDecoderGetFrameHeader(input->decoder, &frame);
    const JxlAnimationHeader *clock = &input->info.animation;
    double microseconds =
        1e6 * frame.duration * clock->tps_denominator / KILN_MAX(clock->tps_numerator, 1) + 0.5;
    return (uint64_t)KILN_MIN(microseconds, (double)KILN_MAX_FRAME_DURATION_US);
}

static enum kiln_status read_frame(void *state, const struct kiln_decode_options *options,
                                   const struct kiln_bitmap *pixels, uint64_t *duration_us,
                                   struct kiln_error *err)
{
    const struct jxl_input *input = state;
    JxlDecoderStatus event = advance(input);
    if (event != JXL_DEC_FRAME)
        return explain(event, err);
    *duration_us = frame_duration_us(input);
    event = advance(input);
    JxlPixelFormat format = kiln_jxl_pixel_format(pixels->shape);
    if (event != JXL_DEC_NEED_IMAGE_OUT_BUFFER ||
        input->lib.JxlDecoderSetImageOutBuffer(input->decoder, &format, pixels->pixels,
                                               kiln_shape_bytes(pixels->shape)) != JXL_DEC_SUCCESS)
        return explain(event, err);
    if (options->lenient)
        kiln_fill_gray(pixels, kiln_whole_area(pixels->shape));
    event = advance(input);
    if (event == JXL_DEC_NEED_MORE_INPUT && options->lenient)
        input->lib.JxlDecoderFlushImage(input->decoder);
    return event == JXL_DEC_FULL_IMAGE || options->lenient ? KILN_OK : explain(event, err);
}

enum kiln_status kiln_jxl_decode(struct kiln_span file, const struct kiln_decode_options *options,
                                 const struct kiln_bitmap *pixels, struct kiln_error *err)
{
    struct jxl_input input = {0};
    enum kiln_status status = open_input(&input, file, JXL_DEC_FRAME | JXL_DEC_FULL_IMAGE, err);
    if (status == KILN_OK)
        status = read_frame(&input, options, pixels, &(uint64_t){0}, err);
    close_input(&input);
    return status;
}

static enum kiln_status open_frames(struct kiln_span file, void **state, struct kiln_error *err)
{
    *state = calloc(1, sizeof(struct jxl_input));
    return *state ? open_input(*state, file, JXL_DEC_FRAME | JXL_DEC_FULL_IMAGE, err)
                  : kiln_fail_memory(err);
}

static void close_frames(void *state)
{
    close_input(state);
    free(state);
}

const struct kiln_frame_reader kiln_jxl_frame_reader = {open_frames, read_frame, close_frames};
