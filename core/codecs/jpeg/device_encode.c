#include "core/codecs/jpeg/device_encode.h"

#include <math.h>

#include "core/codecs/jpeg/encode_tables.h"
#include "core/codecs/jpeg/file_writer.h"
#include "core/codecs/jpeg/syntax.h"

/* Each group reads the counts of every other, so they are few. Larger images give each more tiles.
 * With at least two groups, no count in the largest frame exceeds 32 bits. */
#define GROUPS_PER_COMPUTE_UNIT 2

#define HEADER_BYTES sizeof(struct kiln_jpeg_scan_header)

/* Keeps the kernels' index of the output within 32 bits. Not even the worst case of the largest
 * frame, 42 GB, reaches it. */
#define MAX_OUTPUT_BYTES ((uint64_t)48 << 30)

struct kiln_jpeg_encoding {
    struct kiln_jpeg_encode_params params;
    struct kiln_encode_options options;
    uint32_t groups;
    struct kiln_buffer *image;
    struct kiln_buffer *tables;
    struct kiln_buffer *group_counts;
    struct kiln_buffer *output;
    const struct kiln_jpeg_scan_header *downloaded;
    bool is_second_try;
};

bool kiln_jpeg_device_encode_takes(const struct kiln_device *device, struct kiln_shape shape,
                                   const struct kiln_encode_options *options)
{
    struct kiln_error err;
    return device->runs_gpu_kernels && device->max_group_threads >= KILN_JPEG_ENCODE_THREADS &&
           shape.depth == KILN_U8 && (shape.channels == 1 || shape.channels == 3) &&
           KILN_MIN(shape.width, shape.height) >= 1 &&
           KILN_MAX(shape.width, shape.height) <= KILN_JPEG_MAX_SIDE && options->quality >= 1 &&
           options->quality <= 100 && !options->progressive &&
           kiln_jpeg_check_metadata(options, &err) == KILN_OK;
}

static void share_tiles(struct kiln_jpeg_encoding *encoding, const struct kiln_device *device)
{
    encoding->params.tile_mcus = KILN_JPEG_ENCODE_THREADS / encoding->params.frame.mcu_blocks - 1;
    uint64_t tiles = kiln_div_up(encoding->params.frame.mcu_count, encoding->params.tile_mcus);
    uint64_t max_groups = (uint64_t)GROUPS_PER_COMPUTE_UNIT * KILN_MAX(device->compute_units, 1);
    encoding->params.group_tiles = (uint32_t)kiln_div_up(tiles, max_groups);
    encoding->groups = (uint32_t)kiln_div_up(tiles, encoding->params.group_tiles);
}

/* Enough for a detailed photo: 3.6 bits a pixel at quality 85 and 4:2:0. A photo's size goes
 * roughly as the inverse square root of the quantiser step, and chroma blocks take half as much as
 * luma. */
static uint64_t guess_scan_bytes(const struct kiln_jpeg_frame *frame, int quality)
{
    double luma_block_bytes =
        72 / sqrt(kiln_jpeg_typical_step(quality, kiln_jpeg_layout_of(frame)));
    uint32_t luma_blocks = frame->luma_across * frame->luma_down;
    double mcu_bytes = luma_block_bytes * (luma_blocks + frame->mcu_blocks) / 2;
    return (uint64_t)(mcu_bytes * frame->mcu_count) + 1024;
}

static uint64_t output_bytes(const struct kiln_jpeg_encoding *encoding)
{
    return (uint64_t)encoding->params.output_quads * 16;
}

static void create_output(struct kiln_stream *stream, struct kiln_jpeg_encoding *encoding,
                          uint64_t scan_bytes)
{
    encoding->params.output_quads = (uint32_t)kiln_div_up(HEADER_BYTES + scan_bytes, 16);
    encoding->output = kiln_stream_buffer(stream, output_bytes(encoding));
}

static void launch(struct kiln_stream *stream, const struct kiln_jpeg_encoding *encoding,
                   const struct kiln_kernel *kernel)
{
    const struct kiln_launch call = {
        .kernel = kernel,
        .threads = {encoding->groups * KILN_JPEG_ENCODE_THREADS},
        .params = &encoding->params,
        .params_bytes = sizeof encoding->params,
        .buffers = {{encoding->image},
                    {encoding->tables},
                    {encoding->group_counts},
                    {encoding->output}},
    };
    kiln_stream_launch(stream, &call);
}

static void write_and_download(struct kiln_stream *stream, struct kiln_jpeg_encoding *encoding)
{
    launch(stream, encoding, &kiln_kernel_jpeg_write_scan);
    encoding->downloaded =
        kiln_stream_download(stream, encoding->output, 0, output_bytes(encoding));
}

void *kiln_jpeg_device_encode(struct kiln_stream *stream, struct kiln_image image,
                              const struct kiln_encode_options *options)
{
    const struct kiln_device *device = kiln_stream_device(stream);
    if (!kiln_jpeg_device_encode_takes(device, image.shape, options))
        return NULL;
    struct kiln_jpeg_encoding *encoding = kiln_stream_staging(stream, sizeof *encoding);
    if (!encoding)
        return NULL;

    const struct kiln_jpeg_frame frame = kiln_jpeg_frame_for(image.shape, options->subsampling);
    *encoding = (struct kiln_jpeg_encoding){
        .params = {.frame = frame},
        .options = *options,
        .image = image.buffer,
        .tables =
            kiln_jpeg_encode_tables_get(stream, options->quality, kiln_jpeg_layout_of(&frame)),
    };
    share_tiles(encoding, device);
    encoding->group_counts =
        kiln_stream_buffer(stream, encoding->groups * sizeof(uint32_t[KILN_JPEG_SYMBOLS]));
    create_output(stream, encoding, guess_scan_bytes(&frame, options->quality));
    launch(stream, encoding, &kiln_kernel_jpeg_count_symbols);
    write_and_download(stream, encoding);
    return kiln_stream_failed(stream) ? NULL : encoding;
}

/* The groups' counts still hold, so only the writing is repeated. */
static void try_again(struct kiln_stream *stream, struct kiln_jpeg_encoding *encoding,
                      uint64_t scan_bytes)
{
    if (encoding->is_second_try || scan_bytes > MAX_OUTPUT_BYTES) {
        struct kiln_error err;
        kiln_fail(&err, KILN_DEVICE_FAULT, "The JPEG encoder on %s gave an impossible size.",
                  kiln_stream_device(stream)->id);
        kiln_stream_fail(stream, &err);
        return;
    }
    encoding->is_second_try = true;
    create_output(stream, encoding, scan_bytes);
    kiln_stream_fill(stream, encoding->output, 0, output_bytes(encoding));
    write_and_download(stream, encoding);
}

enum kiln_collect kiln_jpeg_device_encode_collect(struct kiln_stream *stream, void *state,
                                                  struct kiln_bytes *out)
{
    struct kiln_jpeg_encoding *encoding = state;
    const struct kiln_jpeg_scan_header *header = encoding->downloaded;
    uint64_t scan_bits = (uint64_t)header->bits_high << 32 | header->bits_low;
    uint64_t scan_bytes = kiln_div_up(scan_bits, 8);
    if (HEADER_BYTES + scan_bytes > output_bytes(encoding)) {
        try_again(stream, encoding, scan_bytes);
        return KILN_COLLECT_WAIT_AGAIN;
    }
    const uint8_t *scan = (const uint8_t *)(header + 1);
    kiln_jpeg_write_start(&encoding->options, scan_bytes, out);
    kiln_jpeg_write_tables(&encoding->params.frame, encoding->options.quality, &header->lists, out);
    kiln_jpeg_write_scan(scan, scan_bits / 8, out);
    kiln_jpeg_write_end(scan_bits % 8 ? scan[scan_bits / 8] : 0, scan_bits % 8, out);
    return KILN_COLLECT_COMPLETE;
}
