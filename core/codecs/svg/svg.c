/* SVG, through librsvg. A document that has no address of its own may refer only to data: URLs, so
 * it loads nothing from outside itself. What it cannot load is left out, as in a browser's <img>.
 */
#include <iconv.h>
#include <inttypes.h>
#include <librsvg/rsvg.h>
#include <math.h>
#include <stdlib.h>

#include "core/base/library.h"
#include "core/codecs/fonts.h"
#include "core/codecs/svg/embedded.h"
#include "core/codecs/svg/text.h"

enum {
    CSS_PIXELS_PER_INCH = 96,
    BROWSER_WIDTH = 300, /* of an image that gives no size */
    BROWSER_HEIGHT = 150,
    LEAST_CHOSEN_SIDE = 256,
    MOST_CHOSEN_SIDE = 4096,

    MAX_ELEMENTS = 250000,
    ELEMENT_BYTES = 3072,      /* in librsvg's tree */
    TEXT_COPIES = 16,          /* most of them as paths */
    EMBEDDED_PIXEL_BYTES = 12, /* as decoded, for Cairo, and as a mask or a pattern */
    RENDERER_BYTES = 12 << 20, /* with its fonts and threads */
    MAX_PLANNED_LAYERS = 12,
    HAS_OWN_DECODERS = LIBRSVG_CHECK_VERSION(2, 58, 0),
    MAX_MEASURED_PIXELS = 1 << 22, /* of embedded images, which measuring a drawing decodes */
};

// clang-format off
#define SVG_FUNCTIONS(F)                                                                           \
    F(rsvg_handle_new_from_stream_sync) F(rsvg_handle_set_dpi) F(rsvg_handle_render_document)      \
    F(rsvg_handle_get_intrinsic_dimensions) F(rsvg_handle_get_geometry_for_layer)                  \
    F(g_memory_input_stream_new_from_data) F(g_object_unref) F(g_error_free)                       \
    F(gdk_pixbuf_loader_new_with_type) F(gdk_pixbuf_loader_close)                                  \
    F(cairo_image_surface_create_for_data) F(cairo_surface_flush) F(cairo_surface_destroy)         \
    F(cairo_create) F(cairo_scale) F(cairo_destroy)
// clang-format on

struct librsvg {
    SVG_FUNCTIONS(KILN_LIBRARY_POINTER)
};

struct drawing {
    struct librsvg lib;
    struct kiln_bytes room;
    struct kiln_span text;
    uint64_t embedded_pixels;
    RsvgHandle *handle;
    RsvgRectangle viewport; /* its own size, in CSS pixels */
};

static enum kiln_status load_library(struct librsvg *lib, struct kiln_error *err)
{
    return kiln_library_load(KILN_SVG_SONAME, SVG_FUNCTIONS(KILN_LIBRARY_NAME), lib, err);
}

/* A bit for each format of embedded image that librsvg can draw, as it leaves the others out in
 * silence. Older versions use plug-ins, each of which stays loaded once it has been used. */
static uint32_t load_embedded_formats(const struct librsvg *lib)
{
    static const enum kiln_format plug_ins[] = {KILN_FORMAT_PNG, KILN_FORMAT_JPEG, KILN_FORMAT_GIF};
    uint32_t formats = 0;
    for (size_t i = 0; i < KILN_COUNT(plug_ins); i++) {
        const struct kiln_codec *codec = kiln_codec_get(plug_ins[i]);
        GdkPixbufLoader *loader =
            codec ? lib->gdk_pixbuf_loader_new_with_type(codec->name, NULL) : NULL;
        if (loader) {
            lib->gdk_pixbuf_loader_close(loader, NULL);
            lib->g_object_unref(loader);
        }
        formats |= (uint32_t)(loader || HAS_OWN_DECODERS) << plug_ins[i];
    }
    return formats | HAS_OWN_DECODERS << KILN_FORMAT_WEBP;
}

static void preload(void)
{
    struct librsvg lib;
    if (load_library(&lib, &(struct kiln_error){0}) != KILN_OK)
        return;
    kiln_fonts_preload();
    (void)iconv_open("UTF-8", "WINDOWS-1252");
    (void)load_embedded_formats(&lib);
    /* Filters would take every core, and the host runs a codec on each. */
    setenv("RAYON_NUM_THREADS", "1", 1); // NOLINT(concurrency-mt-unsafe): no other thread exists
}

static uint64_t count_text(struct kiln_span text, const char *wanted, uint64_t most)
{
    uint64_t count = 0;
    for (const uint8_t *found;
         count < most && (found = memmem(text.data, text.size, wanted, strlen(wanted))); count++)
        text = kiln_span_after(text, (size_t)(found - text.data) + 1);
    return count;
}

static uint64_t count_elements(struct kiln_span text)
{
    uint64_t count = 0;
    for (size_t i = 1; i < text.size; i++)
        count += text.data[i - 1] == '<' && text.data[i] != '/';
    return count;
}

static uint64_t tree_bytes(uint64_t text_bytes, uint64_t elements)
{
    return RENDERER_BYTES + TEXT_COPIES * text_bytes + ELEMENT_BYTES * elements;
}

/* An element takes four bytes at least. */
static uint64_t inflated_header_bytes(struct kiln_span file)
{
    uint64_t bytes = kiln_svg_stated_bytes(file);
    if (bytes > KILN_MAX_SVG_BYTES)
        return 0;
    uint64_t elements =
        kiln_is_gzip(file) || bytes > KILN_MAX_SCREENED_BYTES ? bytes / 4 : count_elements(file);
    return tree_bytes(bytes, KILN_MIN(elements, MAX_ELEMENTS));
}

static enum kiln_status explain(const struct drawing *drawing, GError *error,
                                struct kiln_error *err)
{
    char cause[200];
    const char *message = error ? error->message : "librsvg gives no cause";
    (void)snprintf(cause, sizeof cause, "%.*s", (int)strcspn(message, "\n"), message);
    if (error)
        drawing->lib.g_error_free(error);
    if (strstr(cause, "exceeded") || strcasestr(cause, "memory"))
        return kiln_fail(err, KILN_INVALID_IMAGE,
                         "The SVG is too intricate to draw (%s). Simplify it.", cause);
    return kiln_fail_damaged(err, KILN_FORMAT_SVG, cause);
}

/* 0 for a length that depends on a page around the image, as a percentage does. */
static double in_pixels(RsvgLength length)
{
    static const double pixels_in[] = {
        [RSVG_UNIT_PX] = 1,
        [RSVG_UNIT_EM] = 16, /* a browser's default size of text */
        [RSVG_UNIT_EX] = 8,
        [RSVG_UNIT_IN] = CSS_PIXELS_PER_INCH,
        [RSVG_UNIT_CM] = CSS_PIXELS_PER_INCH / 2.54,
        [RSVG_UNIT_MM] = CSS_PIXELS_PER_INCH / 25.4,
        [RSVG_UNIT_PT] = CSS_PIXELS_PER_INCH / 72.0,
        [RSVG_UNIT_PC] = CSS_PIXELS_PER_INCH / 6.0,
    };
    return length.unit < KILN_COUNT(pixels_in) ? length.length * pixels_in[length.unit] : 0;
}

/* A viewBox is in units of the author's choice. They are taken for pixels, unless that is absurd,
 * or rounding would bend the picture. */
static RsvgRectangle size_of_view(RsvgRectangle view)
{
    double longer = fmax(view.width, view.height);
    bool is_whole = view.width == round(view.width) && view.height == round(view.height);
    double scale =
        fmin(is_whole ? longer : fmax(longer, LEAST_CHOSEN_SIDE), MOST_CHOSEN_SIDE) / longer;
    return (RsvgRectangle){0, 0, view.width * scale, view.height * scale};
}

/* From the origin to the far edge of what is painted. */
static RsvgRectangle size_of_content(const struct drawing *drawing)
{
    RsvgRectangle page = {0, 0, BROWSER_WIDTH, BROWSER_HEIGHT};
    RsvgRectangle ink = {0};
    RsvgRectangle unused;
    if (drawing->embedded_pixels > MAX_MEASURED_PIXELS)
        return page;
    drawing->lib.rsvg_handle_get_geometry_for_layer(drawing->handle, NULL, &page, &ink, &unused,
                                                    NULL);
    bool has_ink =
        ink.width > 0 && ink.height > 0 && ink.x + ink.width > 0 && ink.y + ink.height > 0;
    return has_ink ? (RsvgRectangle){0, 0, ceil(ink.x + ink.width), ceil(ink.y + ink.height)}
                   : page;
}

static RsvgRectangle own_size(const struct drawing *drawing)
{
    RsvgLength stated_width = {0};
    RsvgLength stated_height = {0};
    gboolean has_view = FALSE;
    RsvgRectangle view = {0};
    drawing->lib.rsvg_handle_get_intrinsic_dimensions(drawing->handle, NULL, &stated_width, NULL,
                                                      &stated_height, &has_view, &view);
    double width = in_pixels(stated_width);
    double height = in_pixels(stated_height);
    if (width > 0 && height > 0)
        return (RsvgRectangle){0, 0, width, height};
    if (!has_view || !(view.width > 0 && view.height > 0)) {
        RsvgRectangle content = size_of_content(drawing);
        return (RsvgRectangle){0, 0, width > 0 ? width : content.width,
                               height > 0 ? height : content.height};
    }
    if (width > 0)
        return (RsvgRectangle){0, 0, width, width * view.height / view.width};
    if (height > 0)
        return (RsvgRectangle){0, 0, height * view.width / view.height, height};
    return size_of_view(view);
}

static enum kiln_status check_text(struct kiln_span text, struct kiln_error *err)
{
    uint64_t elements = count_elements(text);
    if (elements > MAX_ELEMENTS)
        return kiln_fail_too_large(err, MAX_ELEMENTS, elements,
                                   "The SVG has %" PRIu64
                                   " elements, more than the limit of %d. Simplify it.",
                                   elements, MAX_ELEMENTS);
    return count_text(text, "<text", 1) ? kiln_fonts_check(err) : KILN_OK;
}

/* Close the drawing whatever the outcome. */
static enum kiln_status open_drawing(struct drawing *drawing, struct kiln_span file,
                                     struct kiln_error *err)
{
    const struct librsvg *lib = &drawing->lib;
    if (kiln_svg_text(file, &drawing->room, &drawing->text, err) != KILN_OK ||
        check_text(drawing->text, err) != KILN_OK || load_library(&drawing->lib, err) != KILN_OK)
        return err->status;
    if (count_text(drawing->text, KILN_SVG_EMBEDDED_MARK, 1) &&
        kiln_svg_embedded_pixels(drawing->text, load_embedded_formats(lib),
                                 &drawing->embedded_pixels, err) != KILN_OK)
        return err->status;
    GInputStream *stream = lib->g_memory_input_stream_new_from_data(
        drawing->text.data, (gssize)drawing->text.size, NULL);
    GError *error = NULL;
    drawing->handle =
        lib->rsvg_handle_new_from_stream_sync(stream, NULL, RSVG_HANDLE_FLAGS_NONE, NULL, &error);
    lib->g_object_unref(stream);
    if (!drawing->handle)
        return explain(drawing, error, err);
    lib->rsvg_handle_set_dpi(drawing->handle, CSS_PIXELS_PER_INCH);
    drawing->viewport = own_size(drawing);
    return KILN_OK;
}

static void close_drawing(struct drawing *drawing)
{
    if (drawing->handle)
        drawing->lib.g_object_unref(drawing->handle);
    kiln_bytes_free(&drawing->room);
}

/* A translucent, clipped or masked group is drawn on a layer of its own, and so is each step of a
 * filter. Only those that nest are held together, which the text does not show. */
static uint32_t count_layers(struct kiln_span text)
{
    uint64_t groups = count_text(text, "opacity", 2) + count_text(text, "clip", 2) +
                      2 * count_text(text, "mask", 2) + count_text(text, "pattern", 1) +
                      count_text(text, "blend", 1);
    uint64_t filters =
        6 * count_text(text, "filter", 1) + count_text(text, "<fe", MAX_PLANNED_LAYERS);
    return (uint32_t)KILN_MIN(1 + groups + filters, MAX_PLANNED_LAYERS);
}

static uint32_t whole_side(double pixels)
{
    return (uint32_t)fmin(fmax(round(pixels), 1), UINT32_MAX);
}

static enum kiln_status read_header(struct kiln_span file, struct kiln_header *header,
                                    struct kiln_error *err)
{
    struct drawing drawing = {0};
    enum kiln_status status = open_drawing(&drawing, file, err);
    if (status == KILN_OK) {
        header->shape = (struct kiln_shape){whole_side(drawing.viewport.width),
                                            whole_side(drawing.viewport.height), 4, KILN_U8};
        header->is_lossless = true;
        header->working_bytes = tree_bytes(drawing.text.size, count_elements(drawing.text)) +
                                EMBEDDED_PIXEL_BYTES * drawing.embedded_pixels;
        header->layers = count_layers(drawing.text);
    }
    close_drawing(&drawing);
    return status;
}

static enum kiln_status draw(const struct drawing *drawing, const struct kiln_bitmap *pixels,
                             struct kiln_error *err)
{
    const struct librsvg *lib = &drawing->lib;
    struct kiln_shape shape = pixels->shape;
    memset(pixels->pixels, 0, kiln_shape_bytes(shape));
    cairo_surface_t *surface = lib->cairo_image_surface_create_for_data(
        pixels->pixels, CAIRO_FORMAT_ARGB32, (int)shape.width, (int)shape.height,
        (int)kiln_stride_bytes(shape));
    cairo_t *canvas = lib->cairo_create(surface);
    lib->cairo_scale(canvas, shape.width / drawing->viewport.width,
                     shape.height / drawing->viewport.height);
    GError *error = NULL;
    bool is_drawn =
        lib->rsvg_handle_render_document(drawing->handle, canvas, &drawing->viewport, &error);
    lib->cairo_destroy(canvas);
    lib->cairo_surface_flush(surface);
    lib->cairo_surface_destroy(surface);
    if (!is_drawn)
        return explain(drawing, error, err);
    kiln_convert_from_cairo(pixels);
    return KILN_OK;
}

static enum kiln_status decode(struct kiln_span file, const struct kiln_decode_options *options,
                               const struct kiln_bitmap *pixels, struct kiln_error *err)
{
    (void)options;
    struct drawing drawing = {0};
    enum kiln_status status = kiln_check_cairo_size(pixels->shape, "The drawing of the SVG", err);
    if (status == KILN_OK)
        status = open_drawing(&drawing, file, err);
    if (status == KILN_OK)
        status = draw(&drawing, pixels, err);
    close_drawing(&drawing);
    return status;
}

const struct kiln_codec kiln_codec_svg = {
    .name = "svg",
    .media_type = "image/svg+xml",
    .can_exceed_plan = true,
    .preload = preload,
    .decode_pace = {.pixel_byte_ns = 4, .file_byte_ns = 200},
    .inflated_header_bytes = inflated_header_bytes,
    .read_header = read_header,
    .decode = decode,
};
