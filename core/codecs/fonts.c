#include "core/codecs/fonts.h"

#include <fontconfig/fontconfig.h>
#include <ft2build.h>
#include FT_FREETYPE_H
#include <glib.h>
#include <hb.h>

#include "core/base/library.h"

// clang-format off
#define FONT_FUNCTIONS(F)                                                                          \
    F(FcConfigGetFonts) F(FcConfigSetRescanInterval) F(FcPatternGetString)                         \
    F(FT_New_Face) F(FT_New_Memory_Face) F(hb_blob_create) F(hb_blob_create_from_file)             \
    F(g_mapped_file_new) F(g_mapped_file_get_contents) F(g_mapped_file_get_length)                 \
    F(g_quark_from_string) F(g_dataset_id_get_data) F(g_dataset_id_set_data_full)
// clang-format on

struct font_libraries {
    FONT_FUNCTIONS(KILN_LIBRARY_POINTER)
};

/* GLib keeps the mappings by their paths, under this address. */
static const char mappings;

static enum kiln_status load_libraries(struct font_libraries *lib, struct kiln_error *err)
{
    return kiln_library_load(KILN_PANGO_SONAME, FONT_FUNCTIONS(KILN_LIBRARY_NAME), lib, err);
}

static GMappedFile *find_mapping(const struct font_libraries *lib, const char *path)
{
    return lib->g_dataset_id_get_data(&mappings, lib->g_quark_from_string(path));
}

void kiln_fonts_preload(void)
{
    struct font_libraries lib;
    if (load_libraries(&lib, &(struct kiln_error){0}) != KILN_OK)
        return;
    const FcFontSet *fonts = lib.FcConfigGetFonts(NULL, FcSetSystem);
    lib.FcConfigSetRescanInterval(NULL, 0);
    for (int i = 0; fonts && i < fonts->nfont; i++) {
        FcChar8 *file;
        if (lib.FcPatternGetString(fonts->fonts[i], FC_FILE, 0, &file) != FcResultMatch)
            continue;
        const char *path = (const char *)file;
        if (!find_mapping(&lib, path))
            lib.g_dataset_id_set_data_full(&mappings, lib.g_quark_from_string(path),
                                           lib.g_mapped_file_new(path, FALSE, NULL), NULL);
    }
}

enum kiln_status kiln_fonts_check(struct kiln_error *err)
{
    struct font_libraries lib;
    if (load_libraries(&lib, err) != KILN_OK)
        return err->status;
    const FcFontSet *fonts = lib.FcConfigGetFonts(NULL, FcSetSystem);
    if (fonts && fonts->nfont > 0)
        return KILN_OK;
    return kiln_fail(err, KILN_UNSUPPORTED_FORMAT,
                     "This server has no fonts, so it cannot draw text. Its operator must install "
                     "some, such as fonts-dejavu-core, and restart Kiln.");
}

/* The program exports these two, so libraries find them first. `lib` has the libraries' own. */

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
FT_Error FT_New_Face(FT_Library library, const char *path, FT_Long index, FT_Face *face)
{
    struct font_libraries lib;
    if (load_libraries(&lib, &(struct kiln_error){0}) != KILN_OK)
        return FT_Err_Cannot_Open_Resource;
    GMappedFile *font = find_mapping(&lib, path);
    if (!font)
        return lib.FT_New_Face(library, path, index, face);
    return lib.FT_New_Memory_Face(library, (const FT_Byte *)lib.g_mapped_file_get_contents(font),
                                  (FT_Long)lib.g_mapped_file_get_length(font), index, face);
}

hb_blob_t *hb_blob_create_from_file(const char *file_name)
{
    struct font_libraries lib;
    if (load_libraries(&lib, &(struct kiln_error){0}) != KILN_OK)
        return NULL;
    GMappedFile *font = find_mapping(&lib, file_name);
    if (!font)
        return lib.hb_blob_create_from_file(file_name);
    return lib.hb_blob_create(lib.g_mapped_file_get_contents(font),
                              (unsigned)lib.g_mapped_file_get_length(font), HB_MEMORY_MODE_READONLY,
                              NULL, NULL);
}
