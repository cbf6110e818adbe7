#include "core/ops/analysis/correlation.h"

#include <assert.h>
#include <math.h>

#include "core/image/stretch.h"
#include "kernels/match/fourier.h"
#include "kernels/match/sums.h"

enum {
    MIN_TILE_SIDE = 8,
    /* Elements of planes or of sums that are worked on at a time: enough to fill a GPU, and few
     * enough to stay in a CPU's cache. */
    GPU_BATCH = 1 << 20,
    CPU_BATCH = 1 << 15,
    MIN_SCORE_RUN = 16,
};

struct leveled {
    struct kiln_image levels;
    struct kiln_buffer *census;
};

static uint32_t batch_size(const struct kiln_stream *stream)
{
    return kiln_stream_device(stream)->runs_gpu_kernels ? GPU_BATCH : CPU_BATCH;
}

/* Integers keep their steps. Floats are spread over the image's own range. */
static struct kiln_image levels_of(struct kiln_stream *stream, struct kiln_image image)
{
    uint64_t mark = kiln_stream_mark(stream);
    struct kiln_image gray = kiln_image_gray(stream, image);
    struct kiln_image levels =
        gray.shape.depth == KILN_F32
            ? kiln_image_stretch(stream, gray, &(struct kiln_level_stretch){NAN, NAN, KILN_U16})
            : kiln_image_convert(stream, gray, 1, KILN_U16, NULL);
    kiln_stream_release_since(stream, mark, levels.buffer);
    return levels;
}

static struct leveled level(struct kiln_stream *stream, struct kiln_image image)
{
    struct kiln_image levels = levels_of(stream, image);
    struct kiln_buffer *census = kiln_stream_buffer(stream, sizeof(struct kiln_match_census));
    kiln_stream_fill(stream, census, 0, sizeof(struct kiln_match_census));
    kiln_stream_launch(
        stream, &(struct kiln_launch){
                    .kernel = &kiln_kernel_match_count,
                    .threads = {levels.shape.width,
                                (uint32_t)kiln_div_up(levels.shape.height, KILN_MATCH_STRIP_ROWS)},
                    .params = &levels.shape,
                    .params_bytes = sizeof levels.shape,
                    .buffers = {{levels.buffer}, {census}},
                });
    return (struct leveled){levels, census};
}

static uint32_t plane_count(struct kiln_tiling_params tiling)
{
    return (uint32_t)kiln_div_up(tiling.across * kiln_div_up(tiling.image.height, tiling.step_y),
                                 2);
}

/* Of a core, for the tiles' transforms and the pattern's. Short rows have overheads, and large
 * planes leave the cache. */
static uint64_t transform_ns(struct kiln_tiling_params tiling)
{
    uint64_t elements = (uint64_t)tiling.width * tiling.height;
    uint64_t element_ns =
        (uint64_t)__builtin_ctzll(elements) + 256 / tiling.width + 256 / tiling.height;
    if (elements > 1 << 16)
        element_ns += (uint64_t)__builtin_ctzll(elements >> 16) * 2;
    return (2 * (uint64_t)plane_count(tiling) + 1) * elements * element_ns / 2;
}

/* The least power of two that is as large, and that a tile's side can be. */
static uint32_t side_for(uint32_t size)
{
    return size <= MIN_TILE_SIDE ? MIN_TILE_SIDE : 2U << (31 - __builtin_clz(size - 1));
}

/* Tiles overlap by the pattern's size, so small ones repeat work. Large ones reach outside. */
static struct kiln_tiling_params fastest_tiling(struct kiln_shape image, struct kiln_shape pattern)
{
    struct kiln_tiling_params best = {0};
    struct kiln_tiling_params tiling = {.image = kiln_correlation_shape(image, pattern),
                                        .scale = 1};
    for (tiling.width = side_for(pattern.width); tiling.width <= side_for(image.width);
         tiling.width *= 2) {
        for (tiling.height = side_for(pattern.height); tiling.height <= side_for(image.height);
             tiling.height *= 2) {
            tiling.step_x = tiling.width - pattern.width + 1;
            tiling.step_y = tiling.height - pattern.height + 1;
            tiling.across = (uint32_t)kiln_div_up(tiling.image.width, tiling.step_x);
            if (best.width == 0 || transform_ns(tiling) < transform_ns(best))
                best = tiling;
        }
    }
    assert(best.width > 0 && best.height > 0);
    return best;
}

static uint32_t planes_at_once(struct kiln_tiling_params tiling, uint32_t batch)
{
    return KILN_CLAMP(batch / tiling.width / tiling.height, 1, plane_count(tiling));
}

/* Whichever way round they lie. */
static uint64_t planes_bytes(struct kiln_tiling_params tiling, uint32_t planes)
{
    return kiln_fourier_row(KILN_MIN(tiling.width, tiling.height),
                            planes * KILN_MAX(tiling.width, tiling.height)) *
           sizeof(float);
}

static void fill_roots(const void *key, void *table)
{
    uint32_t count = *(const uint32_t *)key;
    float *roots = table;
    for (size_t i = 0; i < count; i++) {
        roots[2 * i] = (float)cos(2 * M_PI * (double)i / count);
        roots[2 * i + 1] = (float)-sin(2 * M_PI * (double)i / count);
    }
}

/* Planes of tiles, or their spectra, which lie the other way round. */
struct fourier {
    struct kiln_stream *stream;
    struct kiln_buffer *roots;
    uint32_t root_count;
    struct kiln_buffer *tiles, *spectra;
};

static void launch_on_planes(struct kiln_stream *stream, const struct kiln_kernel *kernel,
                             struct kiln_fourier_params p, struct kiln_buffer *planes,
                             struct kiln_buffer *other)
{
    uint32_t rows_a_thread = p.span ? kiln_fourier_radix(p.span) : 1;
    kiln_stream_launch(
        stream, &(struct kiln_launch){.kernel = kernel,
                                      .threads = {p.lanes, p.planes * p.length / rows_a_thread},
                                      .params = &p,
                                      .params_bytes = sizeof p,
                                      .buffers = {{planes}, {other}}});
}

static void transform_columns(const struct fourier *fourier, struct kiln_fourier_params p,
                              struct kiln_buffer *planes)
{
    uint32_t passes = ((uint32_t)__builtin_ctz(p.length) + 1) / 2;
    for (uint32_t i = 0; i < passes; i++) {
        uint32_t halvings = 2 * (p.inverse ? passes - 1 - i : i);
        p.span = p.length >> halvings;
        p.root_step = fourier->root_count / p.length << halvings;
        launch_on_planes(fourier->stream, &kiln_kernel_match_butterflies, p, planes,
                         fourier->roots);
    }
}

/* From the tiles to the spectra, or back. It spoils the one that it reads. */
static void transform(const struct fourier *fourier, struct kiln_tiling_params tiling, bool inverse)
{
    struct kiln_fourier_params shapes[] = {
        {tiling.height, tiling.width, tiling.planes, .inverse = inverse},
        {tiling.width, tiling.height, tiling.planes, .inverse = inverse}};
    struct kiln_buffer *buffers[] = {fourier->tiles, fourier->spectra};
    transform_columns(fourier, shapes[inverse], buffers[inverse]);
    launch_on_planes(fourier->stream, &kiln_kernel_match_transpose, shapes[inverse],
                     buffers[inverse], buffers[!inverse]);
    transform_columns(fourier, shapes[!inverse], buffers[!inverse]);
}

static void find_spectra(const struct fourier *fourier, struct kiln_tiling_params tiling,
                         struct leveled source)
{
    tiling.image = source.levels.shape;
    kiln_stream_launch(fourier->stream,
                       &(struct kiln_launch){
                           .kernel = &kiln_kernel_match_cut_tiles,
                           .threads = {tiling.width, tiling.planes * tiling.height},
                           .params = &tiling,
                           .params_bytes = sizeof tiling,
                           .buffers = {{source.levels.buffer}, {source.census}, {fourier->tiles}}});
    transform(fourier, tiling, false);
}

/* The pattern is one tile. It takes the factor that the inverse transform lacks. */
static struct kiln_buffer *find_spectrum(struct fourier fourier, struct kiln_tiling_params tiling,
                                         struct leveled pattern)
{
    tiling.planes = tiling.across = 1;
    tiling.step_y = tiling.height;
    tiling.scale = 1.0F / (float)tiling.width / (float)tiling.height;
    fourier.spectra = kiln_stream_buffer(fourier.stream, planes_bytes(tiling, 1));
    find_spectra(&fourier, tiling, pattern);
    return fourier.spectra;
}

static void correlate_tiles(struct kiln_stream *stream, struct leveled image,
                            struct leveled pattern, struct kiln_image correlations)
{
    struct kiln_tiling_params tiling = fastest_tiling(image.levels.shape, pattern.levels.shape);
    uint32_t at_once = planes_at_once(tiling, batch_size(stream));
    uint32_t root_count = KILN_MAX(tiling.width, tiling.height);
    struct kiln_table roots = {fill_roots, &root_count, sizeof root_count,
                               2 * sizeof(float) * root_count};
    struct fourier fourier = {stream, kiln_stream_table(stream, &roots), root_count};
    uint64_t mark = kiln_stream_mark(stream);
    fourier.tiles = kiln_stream_buffer(stream, planes_bytes(tiling, at_once));
    fourier.spectra = kiln_stream_buffer(stream, planes_bytes(tiling, at_once));
    struct kiln_buffer *spectrum = find_spectrum(fourier, tiling, pattern);

    for (uint32_t done = 0; done < plane_count(tiling); done += at_once) {
        tiling.first_tile = 2 * done;
        tiling.planes = KILN_MIN(at_once, plane_count(tiling) - done);
        find_spectra(&fourier, tiling, image);
        launch_on_planes(stream, &kiln_kernel_match_multiply,
                         (struct kiln_fourier_params){tiling.width, tiling.height, tiling.planes},
                         fourier.spectra, spectrum);
        transform(&fourier, tiling, true);
        kiln_stream_launch(
            stream, &(struct kiln_launch){.kernel = &kiln_kernel_match_join_tiles,
                                          .threads = {tiling.step_x, tiling.planes * tiling.height},
                                          .params = &tiling,
                                          .params_bytes = sizeof tiling,
                                          .buffers = {{fourier.tiles}, {correlations.buffer}}});
    }
    kiln_stream_release_since(stream, mark, NULL);
}

static uint32_t band_rows(struct kiln_shape image, struct kiln_shape scores, uint32_t batch)
{
    return KILN_CLAMP(batch / image.width, 1, scores.height);
}

static uint64_t band_bytes(struct kiln_shape image, uint32_t rows)
{
    return (uint64_t)image.width * rows * sizeof(struct kiln_level_sums);
}

static void normalize(struct kiln_stream *stream, struct leveled image, struct leveled pattern,
                      struct kiln_image scores)
{
    struct kiln_scoring_params p = {image.levels.shape, pattern.levels.shape, scores.shape};
    p.band_rows = band_rows(p.image, p.scores, batch_size(stream));
    p.run = KILN_MAX(p.pattern.width / 4, MIN_SCORE_RUN); /* each first sums a whole window */
    struct kiln_buffer *band = kiln_stream_buffer(stream, band_bytes(p.image, p.band_rows));
    for (; p.first_row < p.scores.height; p.first_row += p.band_rows) {
        p.rows = KILN_MIN(p.band_rows, p.scores.height - p.first_row);
        kiln_stream_launch(stream,
                           &(struct kiln_launch){.kernel = &kiln_kernel_match_sum_columns,
                                                 .threads = {p.image.width},
                                                 .params = &p,
                                                 .params_bytes = sizeof p,
                                                 .buffers = {{image.levels.buffer}, {band}}});
        kiln_stream_launch(
            stream, &(struct kiln_launch){
                        .kernel = &kiln_kernel_match_score,
                        .threads = {(uint32_t)kiln_div_up(p.scores.width, p.run), p.rows},
                        .params = &p,
                        .params_bytes = sizeof p,
                        .buffers = {{band}, {image.census}, {pattern.census}, {scores.buffer}}});
    }
}

struct kiln_image kiln_correlate(struct kiln_stream *stream, struct kiln_image image,
                                 struct kiln_image pattern)
{
    uint64_t mark = kiln_stream_mark(stream);
    struct leveled searched = level(stream, image);
    struct leveled sought = level(stream, pattern);
    struct kiln_image scores =
        kiln_image_create(stream, kiln_correlation_shape(image.shape, pattern.shape));
    correlate_tiles(stream, searched, sought, scores);
    normalize(stream, searched, sought, scores);
    kiln_stream_release_since(stream, mark, scores.buffer);
    return scores;
}

static uint64_t levels_bytes(struct kiln_shape shape)
{
    return kiln_shape_bytes((struct kiln_shape){shape.width, shape.height, 1, KILN_U16});
}

struct kiln_op_cost kiln_correlation_cost(struct kiln_shape image, struct kiln_shape pattern)
{
    struct kiln_tiling_params tiling = fastest_tiling(image, pattern);
    uint64_t planes = planes_bytes(tiling, 2 * planes_at_once(tiling, GPU_BATCH) + 1);
    uint64_t band = band_bytes(image, band_rows(image, tiling.image, GPU_BATCH));
    uint64_t gray = KILN_MAX(kiln_gray_copy_bytes(image), kiln_gray_copy_bytes(pattern));
    return (struct kiln_op_cost){
        .work_ns = transform_ns(tiling) + 2 * kiln_pass_ns(image) + kiln_pass_ns(pattern),
        .scratch_bytes = levels_bytes(image) + levels_bytes(pattern) +
                         KILN_MAX(gray, kiln_shape_bytes(tiling.image) + KILN_MAX(planes, band)),
        .table_bytes = 2 * sizeof(float) * KILN_MAX(tiling.width, tiling.height),
    };
}
