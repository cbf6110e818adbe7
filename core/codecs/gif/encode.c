/* Writes GIFs. A frame is written once the next is known, as that decides its disposal. */
#include "core/codecs/gif/gif.h"
#include "core/codecs/gif/painter.h"

enum {
    FRAME_HEADER_BYTES = 3 * KILN_MAX_PALETTE_COLORS + 32,
};

struct gif_writer {
    GifFileType *gif;
    struct kiln_gif_painter painter;
    uint32_t delay_ticks; /* of the painter's frame */
    int64_t owed_us;
};

/* Without a file, as when a failed one is closed, the bytes are dropped. */
static int write_bytes(GifFileType *gif, const GifByteType *data, int count)
{
    if (gif->UserData)
        kiln_bytes_append(gif->UserData, data, (size_t)count);
    return count;
}

/* With room for the transparent index. The map borrows `colors`. */
static ColorMapObject map_of(const struct kiln_color_table *table, GifColorType *colors)
{
    int bits = (int)kiln_index_bits(KILN_MIN(table->count + 1, KILN_MAX_PALETTE_COLORS));
    memset(colors, 0, sizeof *colors << bits);
    for (uint32_t i = 0; i < table->count; i++)
        memcpy(&colors[i], &table->colors[i], sizeof *colors);
    return (ColorMapObject){.ColorCount = 1 << bits, .BitsPerPixel = bits, .Colors = colors};
}

static bool write_plays(GifFileType *gif, uint32_t plays)
{
    uint32_t repeats = plays == 0 ? 0 : KILN_MIN(plays - 1, UINT16_MAX);
    const uint8_t fields[] = {1, (uint8_t)repeats, (uint8_t)(repeats >> 8)};
    return EGifPutExtensionLeader(gif, APPLICATION_EXT_FUNC_CODE) &&
           EGifPutExtensionBlock(gif, sizeof "NETSCAPE2.0" - 1, "NETSCAPE2.0") &&
           EGifPutExtensionBlock(gif, sizeof fields, fields) && EGifPutExtensionTrailer(gif);
}

/* The first frame's palette is the global one. A file without a count of repeats plays once. */
static bool write_start(struct gif_writer *writer, const struct kiln_frame *frame,
                        struct kiln_bytes *file)
{
    const struct kiln_gif_painter *painter = &writer->painter;
    int code;
    GifFileType *gif = writer->gif = EGifOpen(file, write_bytes, &code);
    if (!gif)
        return false;
    EGifSetGifVersion(gif, true);
    GifColorType colors[KILN_MAX_PALETTE_COLORS];
    ColorMapObject map = map_of(&painter->palette.table, colors);
    int background = painter->has_gaps ? (int)painter->palette.table.count : 0;
    return EGifPutScreenDesc(gif, (int)painter->width, (int)painter->height, 8, background, &map) &&
           (frame->count == 1 || frame->plays == 1 || write_plays(gif, frame->plays));
}

static bool write_control(const struct gif_writer *writer, bool clears)
{
    const struct kiln_gif_painter *painter = &writer->painter;
    GraphicsControlBlock control = {.DisposalMode = clears ? DISPOSE_BACKGROUND : DISPOSE_DO_NOT,
                                    .DelayTime = (int)writer->delay_ticks,
                                    .TransparentColor = painter->has_gaps
                                                            ? (int)painter->palette.table.count
                                                            : NO_TRANSPARENT_COLOR};
    GifByteType fields[4];
    return EGifPutExtension(writer->gif, GRAPHICS_EXT_FUNC_CODE,
                            (int)EGifGCBToExtension(&control, fields), fields);
}

/* giflib 5.2.1 leaks a frame's palette when the next frame has one too. */
static bool write_descriptor(const struct gif_writer *writer, struct kiln_rectangle area)
{
    GifFileType *gif = writer->gif;
    GifFreeMapObject(gif->Image.ColorMap);
    gif->Image.ColorMap = NULL;
    GifColorType colors[KILN_MAX_PALETTE_COLORS];
    ColorMapObject map = map_of(&writer->painter.palette.table, colors);
    return EGifPutImageDesc(gif, (int)area.x, (int)area.y, (int)area.width, (int)area.height, false,
                            writer->painter.has_own_palette ? &map : NULL);
}

/* Writes the painter's frame over `area`, which holds the frame's own. */
static bool write_frame(const struct gif_writer *writer, struct kiln_rectangle area, bool clears)
{
    const struct kiln_gif_painter *painter = &writer->painter;
    struct kiln_rectangle painted = painter->area;
    uint8_t *line = (uint8_t *)painter->row;
    bool written = write_control(writer, clears) && write_descriptor(writer, area);
    for (uint32_t y = area.y; written && y < area.y + area.height; y++) {
        memset(line + area.x, (uint8_t)painter->palette.table.count, area.width);
        if (y - painted.y < painted.height)
            memcpy(line + painted.x, painter->indices + (size_t)y * painter->width + painted.x,
                   painted.width);
        written = EGifPutLine(writer->gif, line + area.x, (int)area.width);
    }
    return written;
}

static bool close_file(struct gif_writer *writer)
{
    int code;
    bool closed = EGifCloseFile(writer->gif, &code);
    writer->gif = NULL;
    return closed;
}

/* Writes the frame before this one, and paints this one. */
static bool follow(struct gif_writer *writer, const struct kiln_bitmap *pixels)
{
    struct kiln_gif_painter *painter = &writer->painter;
    struct kiln_rectangle vanishing = kiln_gif_painter_find_vanishing(painter, pixels);
    struct kiln_rectangle area = kiln_rectangle_join(painter->area, vanishing);
    bool clears = vanishing.width > 0;
    return write_frame(writer, area, clears) &&
           kiln_gif_paint(painter, pixels, clears ? area : vanishing);
}

/* giflib can fail only for lack of memory here. */
static enum kiln_status add(void *state, const struct kiln_frame *frame,
                            const struct kiln_bitmap *pixels,
                            const struct kiln_encode_options *options, struct kiln_bytes *file,
                            struct kiln_error *err)
{
    (void)options;
    struct gif_writer *writer = state;
    struct kiln_gif_painter *painter = &writer->painter;
    bool added = frame->index > 0
                     ? follow(writer, pixels)
                     : kiln_gif_painter_create(painter, pixels->shape, frame->count) &&
                           kiln_gif_paint(painter, pixels, (struct kiln_rectangle){0}) &&
                           write_start(writer, frame, file);
    writer->delay_ticks =
        kiln_frame_ticks(frame->duration_us, KILN_GIF_TICK_US, UINT16_MAX, &writer->owed_us);
    if (added && kiln_frame_is_last(frame))
        added = write_frame(writer, painter->area, false) && close_file(writer);
    return added ? KILN_OK : kiln_fail_memory(err);
}

static void clear(void *state)
{
    struct gif_writer *writer = state;
    if (writer->gif) {
        writer->gif->UserData = NULL;
        close_file(writer);
    }
    kiln_gif_painter_destroy(&writer->painter);
}

/* Noise takes nearly a code of 12 bits for each pixel. */
static struct kiln_encode_cost frame_cost(struct kiln_shape shape,
                                          const struct kiln_encode_options *options)
{
    (void)options;
    uint64_t pixels = kiln_shape_pixels(shape);
    return (struct kiln_encode_cost){.work_ns = kiln_palette_work_ns(pixels) + 30 * pixels,
                                     .working_bytes = KILN_PALETTE_WORKING_BYTES +
                                                      KILN_GIF_PAINTER_BYTES * pixels,
                                     .file_bytes = pixels * 3 / 2 + FRAME_HEADER_BYTES};
}

const struct kiln_frame_writer kiln_gif_writer = {
    .state_bytes = sizeof(struct gif_writer), .frame_cost = frame_cost, .add = add, .clear = clear};
