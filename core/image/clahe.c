#include "core/image/clahe.h"

#include <math.h>

#include "core/image/levels.h"
#include "core/image/stretch.h"
#include "kernels/clahe/clahe.h"

/* As in OpenCV: unless the tiles divide both sides, each side grows to the next larger multiple. */
static struct kiln_clahe_params kernel_params(struct kiln_shape image, struct kiln_clahe how)
{
    uint32_t growth = image.width % how.tiles || image.height % how.tiles;
    struct kiln_clahe_params p = {
        .shape = {image.width, image.height, kiln_gray_channels(image), KILN_U8},
        .tiles = how.tiles,
        .tile_width = image.width / how.tiles + growth,
        .tile_height = image.height / how.tiles + growth,
    };
    double pixels = (double)p.tile_width * p.tile_height;
    p.limit = (uint32_t)(how.clip > 0 ? fmin(fmax(how.clip * pixels / KILN_CLAHE_LEVELS, 1), pixels)
                                      : pixels);
    p.tiles_per_x = 1.0F / (float)p.tile_width;
    p.tiles_per_y = 1.0F / (float)p.tile_height;
    return p;
}

static uint64_t curves_bytes(const struct kiln_clahe_params *p)
{
    return (uint64_t)p->tiles * p->tiles * KILN_CLAHE_LEVELS;
}

static struct kiln_buffer *make_curves(struct kiln_stream *stream, struct kiln_image gray,
                                       const struct kiln_clahe_params *p)
{
    struct kiln_buffer *counts = kiln_stream_buffer(stream, curves_bytes(p) * sizeof(uint32_t));
    struct kiln_buffer *curves = kiln_stream_buffer(stream, curves_bytes(p));
    uint32_t bands = (uint32_t)kiln_div_up(p->tile_height, KILN_CLAHE_ROWS);
    kiln_stream_fill(stream, counts, 0, curves_bytes(p) * sizeof(uint32_t));
    kiln_stream_launch(stream, &(struct kiln_launch){
                                   .kernel = &kiln_kernel_clahe_count,
                                   .threads = {p->tiles * p->tiles * KILN_CLAHE_GROUP_X,
                                               bands * KILN_CLAHE_GROUP_Y},
                                   .params = p,
                                   .params_bytes = sizeof *p,
                                   .buffers = {{gray.buffer}, {counts}},
                               });
    kiln_stream_launch(stream, &(struct kiln_launch){
                                   .kernel = &kiln_kernel_clahe_curves,
                                   .threads = {p->tiles * p->tiles},
                                   .params = p,
                                   .params_bytes = sizeof *p,
                                   .buffers = {{counts}, {curves}},
                               });
    return curves;
}

struct kiln_image kiln_image_clahe(struct kiln_stream *stream, struct kiln_image image,
                                   struct kiln_clahe how)
{
    struct kiln_clahe_params p = kernel_params(image.shape, how);
    struct kiln_image gray = kiln_image_with_channels(stream, image, p.shape.channels);
    if (gray.shape.depth != KILN_U8)
        gray = kiln_image_stretch(stream, gray, &(struct kiln_level_stretch){NAN, NAN, KILN_U8});
    struct kiln_buffer *curves = make_curves(stream, gray, &p);
    struct kiln_image result = kiln_image_create(stream, p.shape);
    kiln_stream_launch(stream, &(struct kiln_launch){
                                   .kernel = &kiln_kernel_clahe_blend,
                                   .threads = {p.shape.width, p.shape.height},
                                   .params = &p,
                                   .params_bytes = sizeof p,
                                   .buffers = {{gray.buffer}, {curves}, {result.buffer}},
                                   .cpu_scratch_bytes = kiln_clahe_scratch_bytes(&p),
                               });
    return result;
}

uint64_t kiln_image_clahe_bytes(struct kiln_shape image, struct kiln_clahe how)
{
    struct kiln_clahe_params p = kernel_params(image, how);
    return kiln_levels_scratch_bytes(image) +
           (image.depth == KILN_U8 ? 0 : kiln_shape_bytes(p.shape)) +
           curves_bytes(&p) * (1 + sizeof(uint32_t)) + kiln_clahe_scratch_bytes(&p);
}
