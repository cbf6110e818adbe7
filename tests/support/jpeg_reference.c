#include "support/jpeg_reference.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include <jpeglib.h>

#include "core/codecs/common.h"
#include "core/codecs/jpeg/quantiser.h"
#include "core/codecs/jpeg/syntax.h"
#include "support/support.h"

/* What single precision may add to a coefficient, which can reach 1,024. */
#define FLOAT_ERROR 0.001

struct reference_plane {
    const struct kiln_bitmap *pixels;
    int component;
    uint32_t across, down; /* pixels in a sample */
    double basis[8][8];
    struct kiln_jpeg_steps steps;
};

/* Kiln's fixed point: a weight has 16 bits, and a product is rounded down to a 128th. */
static double weigh(double value, double weight)
{
    return floor(value * rint(weight * 65536) / 512) / 128;
}

static double sample_at(const struct reference_plane *plane, uint32_t x, uint32_t y)
{
    struct kiln_shape shape = plane->pixels->shape;
    double mean[3] = {0};
    for (uint32_t row = y * plane->down; row < (y + 1) * plane->down; row++) {
        const uint8_t *pixels = kiln_bitmap_row(plane->pixels, KILN_MIN(row, shape.height - 1));
        for (size_t column = (size_t)x * plane->across; column < (size_t)(x + 1) * plane->across;
             column++) {
            for (size_t i = 0; i < shape.channels; i++)
                mean[i] += pixels[KILN_MIN(column, shape.width - 1) * shape.channels + i] /
                           (double)(plane->across * plane->down);
        }
    }
    if (shape.channels == 1)
        return mean[0] - 128;
    double red = mean[0] - mean[1];
    double blue = mean[2] - mean[1];
    if (plane->component == 0)
        return mean[1] + weigh(red, 0.299) + weigh(blue, 0.114) - 128;
    return plane->component == 1 ? blue / 2 + weigh(red, -0.299 / 1.772)
                                 : red / 2 + weigh(blue, -0.114 / 1.402);
}

static void transform(const struct reference_plane *plane, uint32_t column, uint32_t row,
                      double coefficients[64])
{
    for (uint32_t y = 0; y < 8; y++) {
        double line[8] = {0};
        for (uint32_t x = 0; x < 8; x++) {
            double sample = sample_at(plane, 8 * column + x, 8 * row + y);
            for (size_t u = 0; u < 8; u++)
                line[u] += sample * plane->basis[x][u];
        }
        for (size_t i = 0; i < 64; i++)
            coefficients[i] += line[i % 8] * plane->basis[y][i / 8];
    }
}

static double quantise(const struct kiln_jpeg_steps *steps, size_t index, double coefficient)
{
    double scaled = coefficient / steps->steps[index];
    return fabs(scaled) > steps->dead_zones[index] ? rint(scaled) : 0;
}

static void check_block(const struct reference_plane *plane, uint32_t column, uint32_t row,
                        const JCOEF *block)
{
    double exact[64] = {0};
    transform(plane, column, row, exact);
    for (size_t i = 0; i < 64; i++) {
        if (block[i] < quantise(&plane->steps, i, exact[i] - FLOAT_ERROR) ||
            block[i] > quantise(&plane->steps, i, exact[i] + FLOAT_ERROR))
            fail_msg("%ux%u, component %d, block (%u, %u), coefficient %zu: %d for %f steps",
                     plane->pixels->shape.width, plane->pixels->shape.height, plane->component,
                     column, row, i, block[i], exact[i] / plane->steps.steps[i]);
    }
}

static enum kiln_jpeg_layout layout_for(uint32_t channels, enum kiln_subsampling subsampling)
{
    static const enum kiln_jpeg_layout layouts[] = {[KILN_SUBSAMPLING_420] = KILN_JPEG_420,
                                                    [KILN_SUBSAMPLING_422] = KILN_JPEG_422,
                                                    [KILN_SUBSAMPLING_444] = KILN_JPEG_444};
    return channels == 1 ? KILN_JPEG_GRAY : layouts[subsampling];
}

static void check_component(j_decompress_ptr jpeg, jvirt_barray_ptr blocks, int component,
                            const struct kiln_bitmap *pixels,
                            const struct kiln_encode_options *options)
{
    struct reference_plane plane = {
        .pixels = pixels,
        .component = component,
        .across = component != 0 && options->subsampling != KILN_SUBSAMPLING_444 ? 2 : 1,
        .down = component != 0 && options->subsampling == KILN_SUBSAMPLING_420 ? 2 : 1,
    };
    for (int x = 0; x < 8; x++) {
        for (int u = 0; u < 8; u++)
            plane.basis[x][u] = cos((2 * x + 1) * u * M_PI / 16) / (u == 0 ? sqrt(8) : 2);
    }
    kiln_jpeg_steps_for(options->quality, layout_for(pixels->shape.channels, options->subsampling),
                        (uint32_t)component, &plane.steps);

    const jpeg_component_info *info = &jpeg->comp_info[component];
    assert_int_equal(info->h_samp_factor * (int)plane.across, jpeg->max_h_samp_factor);
    assert_int_equal(info->v_samp_factor * (int)plane.down, jpeg->max_v_samp_factor);
    for (size_t i = 0; i < 64; i++)
        assert_int_equal(info->quant_table->quantval[i], plane.steps.steps[i]);
    for (uint32_t row = 0; row < info->height_in_blocks; row++) {
        JBLOCKROW line =
            jpeg->mem->access_virt_barray((j_common_ptr)jpeg, blocks, row, 1, FALSE)[0];
        for (uint32_t column = 0; column < info->width_in_blocks; column++)
            check_block(&plane, column, row, line[column]);
    }
}

/* From the first scan's header to the end of the file. */
static struct kiln_span scan_of(struct kiln_span file)
{
    size_t offset = 2;
    while (file.data[offset + 1] != KILN_MARKER_SOS)
        offset += 2 + kiln_load_be16(file.data + offset + 2);
    return kiln_span_after(file, offset);
}

static size_t unstuffed_bytes(struct kiln_span scan)
{
    size_t bytes = scan.size;
    for (size_t i = 0; i < scan.size; i++)
        bytes -= scan.data[i] == 0xff;
    return bytes;
}

/* The same coefficients as libjpeg-turbo writes them. The caller frees the file. */
static struct kiln_span rewrite(j_decompress_ptr source, jvirt_barray_ptr *planes, bool optimises)
{
    struct jpeg_compress_struct jpeg = {.err = source->err};
    unsigned char *data = NULL;
    unsigned long size = 0;
    jpeg_create_compress(&jpeg);
    jpeg_mem_dest(&jpeg, &data, &size);
    jpeg_copy_critical_parameters(source, &jpeg);
    jpeg.optimize_coding = optimises;
    for (int i = 0; i < KILN_MIN(source->num_components, 2); i++) {
        *jpeg.dc_huff_tbl_ptrs[i] = *source->dc_huff_tbl_ptrs[i];
        *jpeg.ac_huff_tbl_ptrs[i] = *source->ac_huff_tbl_ptrs[i];
    }
    jpeg_write_coefficients(&jpeg, planes);
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    return (struct kiln_span){data, size};
}

static void check_scan(j_decompress_ptr jpeg, jvirt_barray_ptr *planes, struct kiln_span scan)
{
    struct kiln_span same = rewrite(jpeg, planes, false);
    assert_int_equal(scan.size, scan_of(same).size);
    assert_memory_equal(scan.data, scan_of(same).data, scan.size);
    free((void *)same.data);

    /* The two shorten overlong codes in different ways, neither of which is the best. */
    struct kiln_span optimised = rewrite(jpeg, planes, true);
    size_t their_bytes = unstuffed_bytes(scan_of(optimised));
    assert_in_range(unstuffed_bytes(scan), 0, their_bytes + their_bytes / 2000);
    free((void *)optimised.data);
}

void test_jpeg_check_file(struct kiln_span file, const struct kiln_bitmap *pixels,
                          const struct kiln_encode_options *options)
{
    struct jpeg_error_mgr errors;
    struct jpeg_decompress_struct jpeg = {.err = jpeg_std_error(&errors)};
    jpeg_create_decompress(&jpeg);
    jpeg_mem_src(&jpeg, file.data, file.size);
    jpeg_read_header(&jpeg, TRUE);
    assert_int_equal(jpeg.image_width, pixels->shape.width);
    assert_int_equal(jpeg.image_height, pixels->shape.height);
    assert_int_equal(jpeg.jpeg_color_space,
                     pixels->shape.channels == 1 ? JCS_GRAYSCALE : JCS_YCbCr);
    assert_int_equal(jpeg.progressive_mode, options->progressive);

    jvirt_barray_ptr *planes = jpeg_read_coefficients(&jpeg);
    for (int component = 0; component < jpeg.num_components; component++)
        check_component(&jpeg, planes[component], component, pixels, options);
    assert_int_equal(errors.num_warnings, 0);
    if (!options->progressive)
        check_scan(&jpeg, planes, scan_of(file));
    jpeg_destroy_decompress(&jpeg);
}
