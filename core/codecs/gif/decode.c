/* Draws a GIF's frames. */
#include <stdlib.h>

#include "core/codecs/gif/gif.h"

enum {
    /* Pixels outside the canvas are decoded too, and no limit counts them. */
    MAX_OVERHANG_PIXELS = 1 << 16,
};

struct gif_reader {
    struct kiln_span file;
    struct kiln_gif_walk walk;
    struct kiln_canvas canvas;
};

static int read_bytes(GifFileType *gif, GifByteType *to, int wanted)
{
    struct kiln_span *unread = gif->UserData;
    size_t count = KILN_MIN((size_t)wanted, unread->size);
    memcpy(to, unread->data, count);
    *unread = kiln_span_after(*unread, count);
    return (int)count;
}

static enum kiln_status fail_gif(int code, struct kiln_error *err)
{
    if (code == D_GIF_ERR_NOT_ENOUGH_MEM)
        return kiln_fail_memory(err);
    if (code == D_GIF_ERR_READ_FAILED || code == D_GIF_ERR_EOF_TOO_SOON)
        return kiln_fail_cut_off(err, KILN_FORMAT_GIF);
    const char *cause = GifErrorString(code);
    return kiln_fail_damaged(err, KILN_FORMAT_GIF, cause ? cause : "a frame is malformed");
}

static void fill_palette(const GifFileType *gif, int transparent_index,
                         struct kiln_palette *palette)
{
    const ColorMapObject *map = gif->Image.ColorMap ? gif->Image.ColorMap : gif->SColorMap;
    for (int i = 0; i < (int)KILN_COUNT(palette->colors); i++) {
        GifByteType gray = map ? 0 : (GifByteType)i;
        GifColorType color =
            map && i < map->ColorCount ? map->Colors[i] : (GifColorType){gray, gray, gray};
        palette->colors[i] = (struct kiln_color){color.Red, color.Green, color.Blue,
                                                 i == transparent_index ? 0 : UINT8_MAX};
    }
}

/* `line` has room for a stored row's indices and then its colours. */
static bool draw_rows(GifFileType *gif, const struct kiln_gif_frame *frame, uint8_t *line,
                      const struct kiln_canvas *canvas)
{
    static const struct {
        uint8_t first, step;
    } passes[] = {{0, 8}, {4, 8}, {2, 4}, {1, 2}};

    if (!DGifGetImageDesc(gif))
        return false;
    struct kiln_palette palette;
    fill_palette(gif, frame->transparent_index, &palette);
    uint8_t *colors = line + frame->stored.width;
    bool interlaced = gif->Image.Interlace;
    for (size_t pass = 0; pass < (interlaced ? KILN_COUNT(passes) : 1); pass++) {
        uint32_t step = interlaced ? passes[pass].step : 1;
        for (uint32_t y = passes[pass].first; y < frame->stored.height; y += step) {
            if (!DGifGetLine(gif, line, (int)frame->stored.width))
                return false;
            if (y >= frame->patch.area.height)
                continue;
            kiln_palette_apply(&palette, line, frame->patch.area.width, 4, colors);
            kiln_canvas_draw_row(canvas, y, colors);
        }
    }
    return true;
}

/* giflib is opened anew for each frame, as it keeps a record of every frame that it has read. */
static enum kiln_status draw(struct kiln_span file, const struct kiln_gif_frame *frame,
                             const struct kiln_canvas *canvas, struct kiln_error *err)
{
    if (frame->patch.area.width == 0)
        return KILN_OK;
    if ((uint64_t)frame->stored.width * frame->stored.height >
        2 * kiln_shape_pixels(canvas->shown.shape) + MAX_OVERHANG_PIXELS)
        return kiln_fail_damaged(err, KILN_FORMAT_GIF, "a frame is far larger than its canvas");
    int code = 0;
    struct kiln_span unread = file;
    GifFileType *gif = DGifOpen(&unread, read_bytes, &code);
    if (!gif)
        return fail_gif(code, err);
    unread = frame->data;
    uint8_t *line = calloc(frame->stored.width, 1 + sizeof(uint32_t));
    enum kiln_status status = !line                                 ? kiln_fail_memory(err)
                              : draw_rows(gif, frame, line, canvas) ? KILN_OK
                                                                    : fail_gif(gif->Error, err);
    free(line);
    (void)DGifCloseFile(gif, &code);
    return status;
}

/* Where a later frame is damaged, the one before it shows. */
static enum kiln_status draw_leniently(const struct gif_reader *reader,
                                       const struct kiln_gif_frame *frame, bool lenient,
                                       struct kiln_error *err)
{
    if (lenient && reader->walk.frames == 1)
        kiln_fill_gray(&reader->canvas.shown, frame->patch.area);
    enum kiln_status status = draw(reader->file, frame, &reader->canvas, err);
    return lenient && status == KILN_INVALID_IMAGE ? KILN_OK : status;
}

/* The first frame is drawn straight into the bitmap. */
enum kiln_status kiln_gif_decode(struct kiln_span file, const struct kiln_decode_options *options,
                                 const struct kiln_bitmap *pixels, struct kiln_error *err)
{
    struct gif_reader reader = {file, kiln_gif_walk_start(file)};
    struct kiln_gif_frame frame;
    if (!kiln_gif_take_frame(&reader.walk, &frame))
        return kiln_fail_cut_off(err, KILN_FORMAT_GIF);
    reader.canvas = (struct kiln_canvas){.shown = *pixels, .patch.area = frame.patch.area};
    kiln_clear_around(pixels, frame.patch.area);
    return draw_leniently(&reader, &frame, options->lenient, err);
}

static enum kiln_status open_reader(struct kiln_span file, void **state, struct kiln_error *err)
{
    struct gif_reader *reader = *state = malloc(sizeof *reader);
    if (!reader)
        return kiln_fail_memory(err);
    *reader = (struct gif_reader){file, kiln_gif_walk_start(file)};
    return KILN_OK;
}

static enum kiln_status read_next(void *state, const struct kiln_decode_options *options,
                                  const struct kiln_bitmap *pixels, uint64_t *duration_us,
                                  struct kiln_error *err)
{
    struct gif_reader *reader = state;
    struct kiln_gif_frame frame;
    if (!kiln_gif_take_frame(&reader->walk, &frame))
        return kiln_fail_cut_off(err, KILN_FORMAT_GIF);
    if (kiln_canvas_begin(&reader->canvas, pixels->shape, &frame.patch, err) != KILN_OK ||
        draw_leniently(reader, &frame, options->lenient, err) != KILN_OK)
        return err->status;
    kiln_copy_pixels(&reader->canvas.shown, pixels);
    *duration_us = frame.patch.duration_us;
    return KILN_OK;
}

static void close_reader(void *state)
{
    struct gif_reader *reader = state;
    kiln_canvas_destroy(&reader->canvas);
    free(reader);
}

const struct kiln_frame_reader kiln_gif_reader = {open_reader, read_next, close_reader};
