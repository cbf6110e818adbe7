#include "core/codecs/lettering.h"

#ifdef KILN_HAVE_PANGO

#include <math.h>
#include <pango/pangocairo.h>
#include <string.h>
#include <strings.h>

#include "core/base/library.h"
#include "core/base/suggest.h"
#include "core/codecs/fonts.h"
#include "core/codecs/samples.h"

// clang-format off
#define PANGO_FUNCTIONS(F)                                                                         \
    F(pango_cairo_font_map_get_default) F(pango_font_map_create_context)                           \
    F(pango_font_map_list_families) F(pango_font_family_get_name)                                  \
    F(pango_cairo_context_set_font_options) F(pango_context_set_round_glyph_positions)             \
    F(pango_font_description_from_string) F(pango_font_description_free)                           \
    F(pango_font_description_get_family) F(pango_font_description_set_family_static)               \
    F(pango_font_description_get_size) F(pango_font_description_set_absolute_size)                 \
    F(pango_layout_new) F(pango_layout_set_text) F(pango_layout_set_font_description)              \
    F(pango_layout_set_width) F(pango_layout_set_wrap) F(pango_layout_set_alignment)               \
    F(pango_layout_get_pixel_extents) F(pango_layout_get_unknown_glyphs_count)                     \
    F(pango_layout_get_iter) F(pango_layout_iter_next_line) F(pango_layout_iter_free)              \
    F(pango_layout_iter_get_line_extents) F(pango_layout_iter_get_baseline)                        \
    F(pango_layout_iter_get_line_readonly) F(pango_cairo_show_layout_line)                         \
    F(cairo_font_options_create) F(cairo_font_options_destroy)                                     \
    F(cairo_font_options_set_antialias) F(cairo_font_options_set_hint_style)                       \
    F(cairo_font_options_set_hint_metrics)                                                         \
    F(cairo_image_surface_create_for_data) F(cairo_surface_flush) F(cairo_surface_destroy)         \
    F(cairo_create) F(cairo_set_source_rgb) F(cairo_move_to) F(cairo_status) F(cairo_destroy)      \
    F(g_object_unref) F(g_free)
// clang-format on

struct pango {
    PANGO_FUNCTIONS(KILN_LIBRARY_POINTER)
};

struct typesetting {
    struct pango lib;
    PangoLayout *layout;
    struct kiln_window box; /* of the whole, in the layout's pixels */
};

static enum kiln_status load_library(struct pango *lib, struct kiln_error *err)
{
    return kiln_library_load(KILN_PANGO_SONAME, PANGO_FUNCTIONS(KILN_LIBRARY_NAME), lib, err);
}

void kiln_lettering_preload(void)
{
    kiln_fonts_preload();
}

/* Pango would silently take another font. Its own list has "Sans", "Serif" and "Monospace". */
static enum kiln_status check_family(const struct pango *lib, const char *name,
                                     struct kiln_error *err)
{
    PangoFontFamily **families = NULL;
    int count = 0;
    lib->pango_font_map_list_families(lib->pango_cairo_font_map_get_default(), &families, &count);
    struct kiln_suggestion suggestion = {.typed = name};
    bool is_installed = strcasecmp(name, "sans-serif") == 0;
    for (int i = 0; i < count && !is_installed; i++) {
        const char *family = lib->pango_font_family_get_name(families[i]);
        is_installed = strcasecmp(name, family) == 0;
        kiln_suggestion_offer(&suggestion, family);
    }
    lib->g_free(families);
    return is_installed ? KILN_OK
                        : kiln_fail_param(err, "font", "The server has no font '%.60s'. %s", name,
                                          kiln_suggestion_advice(&suggestion));
}

static enum kiln_status set_font(const struct typesetting *setting,
                                 const struct kiln_lettering *lettering, struct kiln_error *err)
{
    const struct pango *lib = &setting->lib;
    PangoFontDescription *font = lib->pango_font_description_from_string(lettering->font);
    const char *family = lib->pango_font_description_get_family(font);
    enum kiln_status status = family ? check_family(lib, family, err) : KILN_OK;
    if (lib->pango_font_description_get_size(font) != 0)
        status = kiln_fail_param(err, "font",
                                 "'font' ends in a size. Give that as 'size'. If the number is "
                                 "part of the family's name, put a comma after it.");
    if (!family)
        lib->pango_font_description_set_family_static(font, "Sans");
    lib->pango_font_description_set_absolute_size(font, lettering->size * PANGO_SCALE);
    lib->pango_layout_set_font_description(setting->layout, font);
    lib->pango_font_description_free(font);
    return status;
}

/* Hinting and coloured fringes suit one screen, and would follow the machine's settings. */
static PangoLayout *create_layout(const struct pango *lib)
{
    PangoContext *context =
        lib->pango_font_map_create_context(lib->pango_cairo_font_map_get_default());
    cairo_font_options_t *options = lib->cairo_font_options_create();
    lib->cairo_font_options_set_antialias(options, CAIRO_ANTIALIAS_GRAY);
    lib->cairo_font_options_set_hint_style(options, CAIRO_HINT_STYLE_NONE);
    lib->cairo_font_options_set_hint_metrics(options, CAIRO_HINT_METRICS_OFF);
    lib->pango_cairo_context_set_font_options(context, options);
    lib->cairo_font_options_destroy(options);
    lib->pango_context_set_round_glyph_positions(context, FALSE);
    PangoLayout *layout = lib->pango_layout_new(context);
    lib->g_object_unref(context);
    return layout;
}

/* The lines' own room, and up to an em of ink beyond it: accents can be stacked without end. */
static struct kiln_window box_of(const struct typesetting *setting, int32_t em)
{
    PangoRectangle ink;
    PangoRectangle room;
    setting->lib.pango_layout_get_pixel_extents(setting->layout, &ink, &room);
    if (ink.width == 0 || ink.height == 0)
        ink = room;
    int32_t left = KILN_CLAMP(room.x - ink.x, 0, em);
    int32_t top = KILN_CLAMP(room.y - ink.y, 0, em);
    int32_t right = KILN_CLAMP(ink.x + ink.width - room.x - room.width, 0, em);
    int32_t bottom = KILN_CLAMP(ink.y + ink.height - room.y - room.height, 0, em);
    return (struct kiln_window){room.x - left, room.y - top,
                                (uint32_t)KILN_MAX(left + room.width + right, 1),
                                (uint32_t)KILN_MAX(top + room.height + bottom, 1)};
}

/* Call `finish` whatever the outcome. */
static enum kiln_status typeset(struct typesetting *setting, const struct kiln_lettering *lettering,
                                struct kiln_error *err)
{
    static const PangoAlignment alignments[] = {[KILN_LINES_AT_START] = PANGO_ALIGN_LEFT,
                                                [KILN_LINES_CENTERED] = PANGO_ALIGN_CENTER,
                                                [KILN_LINES_AT_END] = PANGO_ALIGN_RIGHT};
    const struct pango *lib = &setting->lib;
    if (load_library(&setting->lib, err) != KILN_OK || kiln_fonts_check(err) != KILN_OK)
        return err->status;
    PangoLayout *layout = setting->layout = create_layout(lib);
    if (set_font(setting, lettering, err) != KILN_OK)
        return err->status;
    lib->pango_layout_set_width(layout, (int)lettering->line_width * PANGO_SCALE);
    lib->pango_layout_set_wrap(layout, PANGO_WRAP_WORD_CHAR);
    lib->pango_layout_set_alignment(layout, alignments[lettering->alignment]);
    lib->pango_layout_set_text(layout, lettering->text, -1);
    int unknown = lib->pango_layout_get_unknown_glyphs_count(layout);
    if (unknown > 0)
        return kiln_fail_param(err, "text",
                               "No font on the server has %d of the text's characters. Install one "
                               "for their script, such as Noto, and restart Kiln.",
                               unknown);
    setting->box = box_of(setting, (int32_t)ceil(lettering->size));
    return KILN_OK;
}

static void finish(const struct typesetting *setting)
{
    if (setting->layout)
        setting->lib.g_object_unref(setting->layout);
}

enum kiln_status kiln_lettering_measure(const struct kiln_lettering *lettering,
                                        struct kiln_shape *whole, struct kiln_error *err)
{
    struct typesetting setting = {0};
    enum kiln_status status = typeset(&setting, lettering, err);
    *whole = (struct kiln_shape){setting.box.width, setting.box.height, 4, KILN_U8};
    finish(&setting);
    return status;
}

/* Cairo renders a glyph before it clips it, so the lines that do not show are skipped. */
static void show_lines(const struct typesetting *setting, cairo_t *canvas, struct kiln_window part)
{
    const struct pango *lib = &setting->lib;
    PangoLayoutIter *lines = lib->pango_layout_get_iter(setting->layout);
    do {
        PangoRectangle ink;
        PangoRectangle room;
        lib->pango_layout_iter_get_line_extents(lines, &ink, &room);
        double top = (double)ink.y / PANGO_SCALE - part.y;
        if (top > part.height || top + (double)ink.height / PANGO_SCALE < 0)
            continue;
        double baseline = (double)lib->pango_layout_iter_get_baseline(lines) / PANGO_SCALE;
        lib->cairo_move_to(canvas, (double)room.x / PANGO_SCALE - part.x, round(baseline) - part.y);
        lib->pango_cairo_show_layout_line(canvas, lib->pango_layout_iter_get_line_readonly(lines));
    } while (lib->pango_layout_iter_next_line(lines));
    lib->pango_layout_iter_free(lines);
}

static enum kiln_status draw(const struct typesetting *setting,
                             const struct kiln_lettering *lettering,
                             const struct kiln_bitmap *pixels, struct kiln_error *err)
{
    const struct pango *lib = &setting->lib;
    struct kiln_shape shape = pixels->shape;
    struct kiln_color color = lettering->color;
    memset(pixels->pixels, 0, kiln_shape_bytes(shape));
    cairo_surface_t *surface = lib->cairo_image_surface_create_for_data(
        pixels->pixels, CAIRO_FORMAT_ARGB32, (int)shape.width, (int)shape.height,
        (int)kiln_stride_bytes(shape));
    cairo_t *canvas = lib->cairo_create(surface);
    lib->cairo_set_source_rgb(canvas, color.red / 255.0, color.green / 255.0, color.blue / 255.0);
    show_lines(setting, canvas,
               (struct kiln_window){setting->box.x + lettering->x, setting->box.y + lettering->y,
                                    shape.width, shape.height});
    cairo_status_t status = lib->cairo_status(canvas);
    lib->cairo_destroy(canvas);
    lib->cairo_surface_flush(surface);
    lib->cairo_surface_destroy(surface);
    if (status != CAIRO_STATUS_SUCCESS)
        return kiln_fail_memory(err);
    kiln_convert_from_cairo(pixels);
    return KILN_OK;
}

enum kiln_status kiln_lettering_draw(const struct kiln_lettering *lettering,
                                     const struct kiln_bitmap *pixels, struct kiln_error *err)
{
    struct typesetting setting = {0};
    enum kiln_status status = kiln_check_cairo_size(pixels->shape, "The text", err);
    if (status == KILN_OK)
        status = typeset(&setting, lettering, err);
    if (status == KILN_OK)
        status = draw(&setting, lettering, pixels, err);
    finish(&setting);
    return status;
}

#else

static enum kiln_status fail_absent(struct kiln_error *err)
{
    return kiln_fail_param(err, "op", "This build of Kiln lacks Pango, so it cannot draw text.");
}

void kiln_lettering_preload(void)
{
}

enum kiln_status kiln_lettering_measure(const struct kiln_lettering *lettering,
                                        struct kiln_shape *whole, struct kiln_error *err)
{
    (void)lettering;
    (void)whole;
    return fail_absent(err);
}

enum kiln_status kiln_lettering_draw(const struct kiln_lettering *lettering,
                                     const struct kiln_bitmap *pixels, struct kiln_error *err)
{
    (void)lettering;
    (void)pixels;
    return fail_absent(err);
}

#endif
