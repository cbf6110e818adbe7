/* The system's fonts, for Pango and librsvg in a process that can open no file.
 *
 * The template of codec processes reads fontconfig's lists, and maps every font into its memory,
 * which takes only address space until a font is used. Cairo and Pango open a font by its path
 * through one function each of FreeType and HarfBuzz. Kiln defines those two itself, and answers
 * from the mappings. So text needs no opening in the sandbox, with or without Landlock. */
#ifndef KILN_CORE_CODECS_FONTS_H
#define KILN_CORE_CODECS_FONTS_H

#include "core/base/error.h"

/* Starts no thread, so the process may fork afterwards. A Pango font map does start one, and must
 * not be made before the fork. Without this call, fonts are opened as files. */
void kiln_fonts_preload(void);

/* Fails if no font is installed, as text would then be left out or drawn as boxes. */
KILN_MUST_CHECK enum kiln_status kiln_fonts_check(struct kiln_error *err);

#endif
