#include "server/cli/run/extensions.h"

#include "core/codecs/sniff.h"
#include "core/job/files.h"

#include <string.h>
#include <strings.h>

/* "pgm" and its like name one kind of PNM each, and "apng" one of PNG. A result may be another. */
static const struct {
    const char *spelling;
    const char *meaning; /* NULL if it is the spelling itself */
} known[] = {
    {"jpg"},  {"jpeg", "jpg"}, {"jpe", "jpg"},  {"jfif", "jpg"}, {"png"},   {"apng"}, {"gif"},
    {"webp"}, {"tiff"},        {"tif", "tiff"}, {"avif"},        {"avifs"}, {"jxl"},  {"heic"},
    {"heif"}, {"hif"},         {"bmp"},         {"ico"},         {"svg"},   {"npy"},  {"pnm"},
    {"pbm"},  {"pgm"},         {"ppm"},         {"pam"},
};

/* NULL for an extension that is no image's. */
static const char *meaning_of(const char *spelling)
{
    for (size_t i = 0; i < KILN_COUNT(known); i++)
        if (strcasecmp(spelling, known[i].spelling) == 0)
            return known[i].meaning ? known[i].meaning : known[i].spelling;
    return NULL;
}

size_t kiln_stem_length(const char *path)
{
    const char *dot = strrchr(path, '.');
    bool has_extension = dot && dot > path && dot[-1] != '/' && meaning_of(dot + 1);
    return has_extension ? (size_t)(dot - path) : strlen(path);
}

bool kiln_extension_means(const char *spelling, const char *extension)
{
    const char *meaning = meaning_of(spelling);
    return strcasecmp(meaning ? meaning : spelling, extension) == 0;
}

const char *kiln_extension_of_result(struct kiln_span content, bool may_be_json)
{
    struct kiln_file file = {0};
    enum kiln_format format;
    struct kiln_error ignored;
    bool is_json = may_be_json && content.size > 0 && content.data[0] == '{';
    if (!is_json && kiln_sniff(content, &format, &ignored) == KILN_OK)
        file.codec = kiln_codec_get(format);
    return is_json || file.codec ? kiln_file_extension(&file) : NULL;
}
