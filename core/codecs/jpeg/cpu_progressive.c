/* A progressive JPEG has the coefficients of the baseline one, in libjpeg-turbo's scans. */
#include "core/codecs/jpeg/cpu_progressive.h"

#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h>

#include <jerror.h>

#include "core/codecs/jpeg/cpu_transform.h"
#include "core/codecs/jpeg/file_writer.h"

enum {
    MIN_ROOM_BYTES = 64 * 1024
};

struct encoder {
    struct jpeg_compress_struct jpeg;
    struct jpeg_error_mgr errors;
    struct jpeg_destination_mgr destination;
    struct jpeg_progress_mgr progress;
    jmp_buf escape;
    const struct kiln_stop *stop;
    struct kiln_bytes *out;
    struct kiln_error *err;
};

static _Noreturn void on_error(j_common_ptr jpeg)
{
    struct encoder *encoder = jpeg->client_data;
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    if (jpeg->err->msg_code == JERR_OUT_OF_MEMORY)
        kiln_fail_memory(encoder->err);
    else
        kiln_fail(encoder->err, KILN_INTERNAL, "The JPEG encoder failed: %s.", message);
    longjmp(encoder->escape, 1);
}

static void make_room(j_compress_ptr jpeg)
{
    struct kiln_bytes *out = ((struct encoder *)jpeg->client_data)->out;
    jpeg->dest->next_output_byte = kiln_bytes_reserve(out, MIN_ROOM_BYTES);
    if (!jpeg->dest->next_output_byte)
        ERREXIT1(jpeg, JERR_OUT_OF_MEMORY, 0);
    jpeg->dest->free_in_buffer = out->capacity - out->size;
}

static boolean on_full(j_compress_ptr jpeg)
{
    struct kiln_bytes *out = ((struct encoder *)jpeg->client_data)->out;
    out->size = out->capacity;
    make_room(jpeg);
    return TRUE;
}

static void on_end(j_compress_ptr jpeg)
{
    struct kiln_bytes *out = ((struct encoder *)jpeg->client_data)->out;
    out->size = out->capacity - jpeg->dest->free_in_buffer;
}

static void on_progress(j_common_ptr jpeg)
{
    struct encoder *encoder = jpeg->client_data;
    if (kiln_should_stop(encoder->stop)) {
        kiln_fail_stopped(encoder->err);
        longjmp(encoder->escape, 1);
    }
}

static void configure(struct jpeg_compress_struct *jpeg, const struct kiln_jpeg_frame *frame,
                      int quality)
{
    jpeg->image_width = frame->shape.width;
    jpeg->image_height = frame->shape.height;
    jpeg->input_components = (int)frame->shape.channels;
    jpeg->in_color_space = frame->shape.channels == 1 ? JCS_GRAYSCALE : JCS_YCbCr;
    jpeg_set_defaults(jpeg);
    jpeg->write_JFIF_header = FALSE;
    jpeg->comp_info[0].h_samp_factor = (int)frame->luma_across;
    jpeg->comp_info[0].v_samp_factor = (int)frame->luma_down;
    for (int component = 0; component < jpeg->num_components; component++) {
        struct kiln_jpeg_steps steps;
        kiln_jpeg_steps_for(quality, kiln_jpeg_layout_of(frame), (uint32_t)component, &steps);
        unsigned table[64];
        for (size_t i = 0; i < 64; i++)
            table[i] = steps.steps[i];
        jpeg_add_quant_table(jpeg, component, table, 100, TRUE);
        jpeg->comp_info[component].quant_tbl_no = component;
    }
    jpeg_simple_progression(jpeg);
}

static void request_planes(struct jpeg_compress_struct *jpeg, const struct kiln_jpeg_frame *frame,
                           jvirt_barray_ptr *planes)
{
    for (int component = 0; component < jpeg->num_components; component++) {
        uint32_t across = component == 0 ? frame->luma_across : 1;
        uint32_t down = component == 0 ? frame->luma_down : 1;
        planes[component] = jpeg->mem->request_virt_barray(
            (j_common_ptr)jpeg, JPOOL_IMAGE, TRUE, frame->mcus_across * across,
            frame->mcu_count / frame->mcus_across * down, down);
    }
}

/* `target` starts zeroed. */
static void store_block(const struct kiln_jpeg_coefficients *block,
                        const struct kiln_jpeg_encode_tables *tables, JCOEF *target)
{
    target[0] = (JCOEF)block->dc;
    for (uint64_t left = block->nonzero; left != 0; left &= left - 1) {
        uint32_t index = tables->index_of_zigzag[__builtin_ctzll(left)];
        target[index % 8 * 8 + index / 8] = (JCOEF)kiln_jpeg_value_of(block->tokens[index]);
    }
}

static void store_strip(j_common_ptr jpeg, const struct kiln_jpeg_source *source,
                        const struct kiln_jpeg_strip *strip, jvirt_barray_ptr *planes)
{
    const struct kiln_jpeg_frame *frame = &source->frame;
    for (uint32_t block = 0; block < frame->mcu_blocks; block++) {
        uint32_t component = kiln_jpeg_component_of(frame, block);
        uint32_t across = component == 0 ? frame->luma_across : 1;
        uint32_t down = component == 0 ? frame->luma_down : 1;
        uint32_t own = component == 0 ? block : 0;
        JBLOCKROW row = jpeg->mem->access_virt_barray(jpeg, planes[component], strip->mcu_y * down,
                                                      down, TRUE)[own / across];
        for (uint32_t mcu = 0; mcu < strip->mcu_count; mcu++)
            store_block(&strip->blocks[mcu * frame->mcu_blocks + block], &source->tables,
                        row[(strip->mcu_x + mcu) * across + own % across]);
    }
}

static void write_frame(struct jpeg_compress_struct *jpeg, const struct kiln_bitmap *pixels,
                        const struct kiln_encode_options *options)
{
    struct kiln_jpeg_source source;
    kiln_jpeg_source_init(&source, pixels, options);
    configure(jpeg, &source.frame, options->quality);
    jvirt_barray_ptr planes[3] = {0};
    request_planes(jpeg, &source.frame, planes);
    jpeg_write_coefficients(jpeg, planes);
    make_room(jpeg); /* takes back the start marker that libjpeg has just written */

    for (uint32_t index = 0; index < source.strip_count; index++) {
        on_progress((j_common_ptr)jpeg);
        struct kiln_jpeg_strip strip;
        kiln_jpeg_transform_strip(&source, index, &strip);
        store_strip((j_common_ptr)jpeg, &source, &strip, planes);
    }
    jpeg_finish_compress(jpeg);
}

static enum kiln_status encode(struct encoder *encoder, const struct kiln_bitmap *pixels,
                               const struct kiln_encode_options *options)
{
    if (setjmp(encoder->escape))
        return encoder->err->status;
    jpeg_create_compress(&encoder->jpeg);
    encoder->jpeg.dest = &encoder->destination;
    encoder->jpeg.progress = &encoder->progress;
    kiln_jpeg_write_start(options, 0, encoder->out);
    write_frame(&encoder->jpeg, pixels, options);
    return KILN_OK;
}

enum kiln_status kiln_jpeg_encode_progressive(const struct kiln_bitmap *pixels,
                                              const struct kiln_encode_options *options,
                                              struct kiln_bytes *out, struct kiln_error *err)
{
    struct encoder encoder = {
        .destination = {.init_destination = make_room,
                        .empty_output_buffer = on_full,
                        .term_destination = on_end},
        .progress = {.progress_monitor = on_progress},
        .stop = options->stop,
        .out = out,
        .err = err,
    };
    encoder.jpeg.client_data = &encoder;
    encoder.jpeg.err = jpeg_std_error(&encoder.errors);
    encoder.errors.error_exit = on_error;

    enum kiln_status status = encode(&encoder, pixels, options);
    jpeg_destroy_compress(&encoder.jpeg);
    return status;
}
