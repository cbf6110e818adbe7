/* Every loop over a row or a block here is written so that the compiler vectorises it. */
#include "core/codecs/jpeg/cpu_transform.h"

#include "kernels/common/kernel.h"
#include "kernels/common/vectors.h"
#include "kernels/jpeg_encode/transform.h"

#define WIDTH KILN_JPEG_STRIP_WIDTH

struct strip_samples {
    _Alignas(32) int16_t luma[16][WIDTH];
    int16_t blue[8][WIDTH];
    int16_t red[8][WIDTH];
};

/* How far red and blue exceed green in each column, summed over the rows of a chroma sample. */
struct color_excess {
    _Alignas(32) int16_t red[WIDTH];
    int16_t blue[WIDTH];
};

void kiln_jpeg_source_init(struct kiln_jpeg_source *source, const struct kiln_bitmap *pixels,
                           const struct kiln_encode_options *options)
{
    const struct kiln_jpeg_frame frame = kiln_jpeg_frame_for(pixels->shape, options->subsampling);
    source->pixels = pixels;
    source->frame = frame;
    source->strips_across = (uint32_t)kiln_div_up(frame.shape.width, WIDTH);
    source->strip_count = source->strips_across * (frame.mcu_count / frame.mcus_across);
    kiln_jpeg_encode_tables_fill(options->quality, kiln_jpeg_layout_of(&frame), &source->tables);
    for (size_t i = 0; i < 64; i++) {
        uint64_t bit = (uint64_t)(i != 0) << source->tables.zigzag_of_index[i];
        source->zigzag_bits[0][i] = (uint32_t)bit;
        source->zigzag_bits[1][i] = (uint32_t)(bit >> 32);
    }
}

/* WIDTH pixels from x on. Beyond the image the last row and column repeat, as far as an MCU can
 * reach; that takes a copy in `spare`. */
static const uint8_t *pixels_at(const struct kiln_bitmap *bitmap, uint32_t x, uint32_t y,
                                uint8_t *spare)
{
    struct kiln_shape shape = bitmap->shape;
    const uint8_t *row =
        kiln_bitmap_row(bitmap, KILN_MIN(y, shape.height - 1)) + (size_t)x * shape.channels;
    if (x + WIDTH <= shape.width)
        return row;
    size_t bytes = (size_t)(shape.width - x) * shape.channels;
    memcpy(spare, row, bytes);
    for (size_t i = bytes; i < kiln_round_up(shape.width - x, 16) * shape.channels; i++)
        spare[i] = spare[i - shape.channels];
    return spare;
}

static void convert_gray_row(const uint8_t *restrict pixels, int16_t *restrict luma)
{
    for (size_t x = 0; x < WIDTH; x++)
        luma[x] = kiln_jpeg_gray_sample(pixels[x]);
}

static void convert_color_row(const uint8_t *restrict pixels, int16_t *restrict luma,
                              struct color_excess *restrict excess, bool adds)
{
    for (size_t x = 0; x < WIDTH; x++) {
        int16_t green = pixels[3 * x + 1];
        int16_t red = (int16_t)(pixels[3 * x] - green);
        int16_t blue = (int16_t)(pixels[3 * x + 2] - green);
        luma[x] = kiln_jpeg_luma_sample(green, red, blue);
        excess->red[x] = (int16_t)(adds ? excess->red[x] + red : red);
        excess->blue[x] = (int16_t)(adds ? excess->blue[x] + blue : blue);
    }
}

static void convert_chroma_row(const struct color_excess *restrict excess, size_t across,
                               int16_t scale, int16_t *restrict blue, int16_t *restrict red)
{
    for (size_t x = 0; x < WIDTH / across; x++) {
        int16_t red_sum =
            (int16_t)(excess->red[across * x] + (across == 2 ? excess->red[2 * x + 1] : 0));
        int16_t blue_sum =
            (int16_t)(excess->blue[across * x] + (across == 2 ? excess->blue[2 * x + 1] : 0));
        blue[x] = kiln_jpeg_blue_sample((int16_t)(red_sum * scale), (int16_t)(blue_sum * scale));
        red[x] = kiln_jpeg_red_sample((int16_t)(red_sum * scale), (int16_t)(blue_sum * scale));
    }
}

static void load_samples(const struct kiln_jpeg_source *source, uint32_t x, uint32_t top,
                         struct strip_samples *samples)
{
    const struct kiln_jpeg_frame *frame = &source->frame;
    uint8_t spare[3 * WIDTH] = {0};
    for (uint32_t row = 0; row < 8; row++) {
        uint32_t y = row * frame->luma_down;
        const uint8_t *pixels = pixels_at(source->pixels, x, top + y, spare);
        if (frame->shape.channels == 1) {
            convert_gray_row(pixels, samples->luma[y]);
            continue;
        }
        struct color_excess excess;
        convert_color_row(pixels, samples->luma[y], &excess, false);
        if (frame->luma_down == 2)
            convert_color_row(pixels_at(source->pixels, x, top + y + 1, spare),
                              samples->luma[y + 1], &excess, true);
        if (frame->luma_across == 1)
            convert_chroma_row(&excess, 1, KILN_JPEG_SAMPLE_SCALE, samples->blue[row],
                               samples->red[row]);
        else
            convert_chroma_row(&excess, 2, (int16_t)(KILN_JPEG_SAMPLE_SCALE >> frame->luma_down),
                               samples->blue[row], samples->red[row]);
    }
}

/* The first pass of the DCT, down each column of a row of blocks. */
static void transform_columns(const int16_t *restrict samples, uint32_t blocks,
                              float *restrict columns)
{
    for (size_t x = 0; x < kiln_round_up((size_t)8 * blocks, 16); x++) {
        float line[8];
        for (size_t y = 0; y < 8; y++)
            line[y] = samples[y * WIDTH + x];
        kiln_jpeg_transform_line(line, 1);
        for (size_t y = 0; y < 8; y++)
            columns[y * WIDTH + x] = line[y];
    }
}

/* A whole number's size in bits follows from its exponent as a float. */
static uint32_t token_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint32_t symbol = ((bits >> 19) - (126 << 4)) & 0xf0;
    return ((uint32_t)(int32_t)value - (bits >> 31)) << 16 | symbol;
}

static void finish_block(const struct kiln_jpeg_source *restrict source, uint32_t component,
                         const float *restrict columns,
                         struct kiln_jpeg_coefficients *restrict block)
{
    _Alignas(32) float values[64];
    for (size_t y = 0; y < 8; y += 4) {
        for (size_t x = 0; x < 8; x += 4)
            kiln_transpose_four(columns + y * WIDTH + x, WIDTH, values + 8 * x + y, 8);
    }
    for (size_t down = 0; down < 8; down++)
        kiln_jpeg_transform_line(values + down, 8);

    const struct kiln_jpeg_quantiser *quantiser = &source->tables.quantisers[component];
    uint32_t low = 0;
    uint32_t high = 0;
    for (size_t i = 0; i < 64; i++) {
        float steps = values[i] * quantiser->scales[i];
        uint32_t kept = -(uint32_t)(kiln_abs(steps) > quantiser->dead_zones[i]);
        low |= kept & source->zigzag_bits[0][i];
        high |= kept & source->zigzag_bits[1][i];
        block->tokens[i] = token_of(kiln_jpeg_round(steps));
    }
    block->nonzero = (uint64_t)high << 32 | low;
    block->dc = (int32_t)kiln_jpeg_round(values[0] * quantiser->scales[0]);
}

/* Transforms eight rows of samples, which give `across` blocks of each MCU, from `first` on. */
static void transform_rows(const struct kiln_jpeg_source *source, const int16_t *samples,
                           uint32_t first, uint32_t across, struct kiln_jpeg_strip *strip)
{
    _Alignas(32) float columns[8 * WIDTH];
    transform_columns(samples, strip->mcu_count * across, columns);
    uint32_t component = kiln_jpeg_component_of(&source->frame, first);
    for (size_t mcu = 0; mcu < strip->mcu_count; mcu++) {
        for (size_t i = 0; i < across; i++)
            finish_block(source, component, columns + 8 * (mcu * across + i),
                         &strip->blocks[mcu * source->frame.mcu_blocks + first + i]);
    }
}

static void clear_dummy_blocks(const struct kiln_jpeg_frame *frame, struct kiln_jpeg_strip *strip)
{
    for (uint32_t mcu = 0; mcu < strip->mcu_count; mcu++) {
        struct kiln_jpeg_coefficients *blocks = &strip->blocks[(size_t)mcu * frame->mcu_blocks];
        for (uint32_t i = 1; i < frame->luma_across * frame->luma_down; i++) {
            if (kiln_jpeg_is_dummy(*frame, strip->mcu_x + mcu, strip->mcu_y, i)) {
                blocks[i].dc = blocks[i - 1].dc;
                blocks[i].nonzero = 0;
            }
        }
    }
}

static void transform_strip(const struct kiln_cpu_call *call)
{
    const struct kiln_jpeg_source *source = call->params;
    const struct kiln_jpeg_frame *frame = &source->frame;
    struct kiln_jpeg_strip *strip = call->scratch;
    struct strip_samples samples;
    load_samples(source, strip->mcu_x * 8 * frame->luma_across, strip->mcu_y * 8 * frame->luma_down,
                 &samples);

    /* A loop, so that the transform is compiled once. */
    uint32_t luma_blocks = frame->luma_across * frame->luma_down;
    for (uint32_t block = 0; block < frame->mcu_blocks;) {
        uint32_t across = block < luma_blocks ? frame->luma_across : 1;
        const int16_t *rows = block < luma_blocks    ? samples.luma[block == 0 ? 0 : 8]
                              : block == luma_blocks ? samples.blue[0]
                                                     : samples.red[0];
        transform_rows(source, rows, block, across, strip);
        block += across;
    }
    clear_dummy_blocks(frame, strip);
}

KILN_CPU_KERNEL(transform_strip);

void kiln_jpeg_transform_strip(const struct kiln_jpeg_source *source, uint32_t index,
                               struct kiln_jpeg_strip *strip)
{
    uint32_t strip_mcus = WIDTH / 8 / source->frame.luma_across;
    strip->mcu_x = index % source->strips_across * strip_mcus;
    strip->mcu_y = index / source->strips_across;
    strip->mcu_count = KILN_MIN(strip_mcus, source->frame.mcus_across - strip->mcu_x);
    const struct kiln_cpu_call call = {.params = source, .scratch = strip};
#if defined(__x86_64__)
    (__builtin_cpu_supports("avx2") ? transform_strip_cpu.avx2
                                    : transform_strip_cpu.portable)(&call);
#else
    transform_strip_cpu.portable(&call);
#endif
}
