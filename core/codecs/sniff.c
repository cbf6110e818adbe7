#include "core/codecs/sniff.h"

#include "core/codecs/svg/text.h"

enum {
    TEXT_SAMPLE_BYTES = 1024,
    MAX_QUOTED_BYTES = 120,
    MIN_BASE64_BYTES = 32,
    MAX_BRANDS = 64,
    TAR_MAGIC_OFFSET = 257,
};

#define SEND_BYTES "Send the file's own bytes, as with curl --data-binary @FILE."

struct signature {
    uint8_t offset;
    uint8_t size;
    char bytes[16];
    char kind[40];
};

#define SIGNATURE(offset, literal, kind)                                                           \
    {                                                                                              \
        offset, sizeof(literal) - 1, literal, kind                                                 \
    }

/* Files that people take for images that Kiln might read. The first match counts. */
static const struct signature foreign_files[] = {
    SIGNATURE(0, "%PDF-", "a PDF document"),
    SIGNATURE(0, "%!PS", "a PostScript document"),
    SIGNATURE(0, "\xC5\xD0\xD3\xC6", "an EPS drawing"),
    SIGNATURE(0, "8BPS", "a Photoshop document (PSD)"),
    SIGNATURE(0, "gimp xcf", "a GIMP document (XCF)"),
    SIGNATURE(4, "jP  \r\n", "a JPEG 2000 image"),
    SIGNATURE(0, "\xFF\x4F\xFF\x51", "a JPEG 2000 image"),
    SIGNATURE(0, "II\xBC\x01", "a JPEG XR image"),
    SIGNATURE(0, "v/1\x01", "an OpenEXR image"),
    SIGNATURE(0, "#?RADIANCE", "a Radiance HDR image"),
    SIGNATURE(0, "qoif", "a QOI image"),
    SIGNATURE(0, "DDS ", "a DDS texture"),
    SIGNATURE(0, "SIMPLE  =", "a FITS image"),
    SIGNATURE(128, "DICM", "a DICOM image"),
    SIGNATURE(0, "FUJIFILMCCD-RAW", "a camera raw file (RAF)"),
    SIGNATURE(0, "IIRO", "a camera raw file (ORF)"),
    SIGNATURE(0, "IIU\0", "a camera raw file (RW2)"),
    SIGNATURE(4, "ftypcrx ", "a camera raw file (CR3)"),
    SIGNATURE(4, "ftyp", "an MP4 or QuickTime video"),
    SIGNATURE(0, "\x1A\x45\xDF\xA3", "a WebM or Matroska video"),
    SIGNATURE(8, "AVI ", "an AVI video"),
    SIGNATURE(0, "PK\x03\x04", "a ZIP archive (or NumPy's npz)"),
};

/* An ISO media file lists brands; a generic HEIF one may be AVIF inside. */
static bool sniff_heif(struct kiln_span file, enum kiln_format *format)
{
    static const char heic_brands[][5] = {"heic", "heix", "heim", "heis",
                                          "hevc", "hevx", "mif1", "msf1"};
    if (!KILN_SPAN_HAS(file, 4, "ftyp"))
        return false;
    size_t end = KILN_MIN(kiln_load_be32(file.data), 4U * MAX_BRANDS);
    bool found = false;
    for (size_t at = 8; at + 4 <= end; at += 4) {
        if (KILN_SPAN_HAS(file, at, "avif") || KILN_SPAN_HAS(file, at, "avis")) {
            *format = KILN_FORMAT_AVIF;
            return true;
        }
        for (size_t i = 0; i < KILN_COUNT(heic_brands); i++)
            found |= kiln_span_has(file, at, heic_brands[i], 4);
    }
    *format = KILN_FORMAT_HEIC;
    return found;
}

static bool is_one_of(uint8_t byte, const char *set)
{
    return byte != 0 && strchr(set, byte) != NULL;
}

static bool is_pnm(struct kiln_span file)
{
    file = kiln_span_after_bom(file);
    return file.size > 2 && file.data[0] == 'P' && is_one_of(file.data[1], "1234567fF") &&
           is_one_of(file.data[2], " \t\r\n#");
}

/* Only the SVG codec inflates a gzip, and it says so if that holds anything else. */
static bool sniff_image(struct kiln_span file, enum kiln_format *format)
{
    if (KILN_SPAN_HAS(file, 0, "\xFF\xD8\xFF"))
        *format = KILN_FORMAT_JPEG;
    else if (KILN_SPAN_HAS(file, 0, "\x89PNG\r\n\x1A\n"))
        *format = KILN_FORMAT_PNG;
    else if (KILN_SPAN_HAS(file, 0, "RIFF") && KILN_SPAN_HAS(file, 8, "WEBP"))
        *format = KILN_FORMAT_WEBP;
    else if (KILN_SPAN_HAS(file, 0, "II*\0") || KILN_SPAN_HAS(file, 0, "MM\0*") ||
             KILN_SPAN_HAS(file, 0, "II+\0") || KILN_SPAN_HAS(file, 0, "MM\0+"))
        *format = KILN_FORMAT_TIFF;
    else if (KILN_SPAN_HAS(file, 0, "\x93NUMPY"))
        *format = KILN_FORMAT_NPY;
    else if (KILN_SPAN_HAS(file, 0, "GIF87a") || KILN_SPAN_HAS(file, 0, "GIF89a"))
        *format = KILN_FORMAT_GIF;
    else if (KILN_SPAN_HAS(file, 0, "BM") && KILN_SPAN_HAS(file, 15, "\0\0\0"))
        *format = KILN_FORMAT_BMP;
    else if (KILN_SPAN_HAS(file, 0, "\xFF\x0A") || KILN_SPAN_HAS(file, 4, "JXL \r\n"))
        *format = KILN_FORMAT_JXL;
    else if (is_pnm(file))
        *format = KILN_FORMAT_PNM;
    else if (KILN_SPAN_HAS(file, 0, "\0\0\1\0") && !KILN_SPAN_HAS(file, 4, "ftyp"))
        *format = KILN_FORMAT_ICO;
    else if (kiln_is_gzip(file) || kiln_is_svg(file))
        *format = KILN_FORMAT_SVG;
    else
        return sniff_heif(file, format);
    return true;
}

static bool contains(struct kiln_span span, const char *text)
{
    return memmem(span.data, span.size, text, strlen(text)) != NULL;
}

static bool is_text(struct kiln_span sample)
{
    for (size_t i = 0; i < sample.size; i++)
        if (sample.data[i] < ' ' && !is_one_of(sample.data[i], "\t\r\n"))
            return false;
    return true;
}

/* curl -d drops carriage returns and line feeds, and a line's bytes from its first NUL on. */
static bool is_mangled_by_curl(struct kiln_span file)
{
    static const char starts[][7] = {"\xFF\xD8\xFF", "\x89PNG", "RIFF", "II*",
                                     "\x93NUMPY",    "GIF8",    "BM",   "MM"};
    struct kiln_span sample = {file.data, KILN_MIN(file.size, 64U * TEXT_SAMPLE_BYTES)};
    bool starts_as_image = false;
    for (size_t i = 0; i < KILN_COUNT(starts); i++)
        starts_as_image |= kiln_span_has(file, 0, starts[i], strlen(starts[i]));
    return starts_as_image && !memchr(sample.data, 0, sample.size) &&
           !memchr(sample.data, '\n', sample.size) && !memchr(sample.data, '\r', sample.size) &&
           (file.data[0] >= 0x80 || !is_text(sample));
}

/* A binary file that was read as text has U+FFFD, or two bytes, for each byte above 127. */
static bool is_mangled_as_text(struct kiln_span file)
{
    return KILN_SPAN_HAS(file, 0, "\xEF\xBF\xBD") || KILN_SPAN_HAS(file, 0, "\xC3\xBF\xC3\x98") ||
           KILN_SPAN_HAS(file, 0, "\xC2\x89PNG");
}

static bool is_base64(struct kiln_span text)
{
    for (size_t i = 0; i < text.size; i++) {
        uint8_t letter = text.data[i] | 0x20;
        if ((letter < 'a' || letter > 'z') && !is_one_of(text.data[i], "0123456789+/-_=\r\n\""))
            return false;
    }
    return text.size >= MIN_BASE64_BYTES;
}

/* One line that ends in an extension or starts as a path does. */
static bool is_file_name(struct kiln_span text)
{
    if (text.size == TEXT_SAMPLE_BYTES || memchr(text.data, '\n', text.size))
        return false;
    const uint8_t *dot = memrchr(text.data, '.', text.size);
    size_t extension = dot ? (size_t)(text.data + text.size - dot) - 1 : 0;
    return (extension >= 2 && extension <= 5) || is_one_of(text.data[0], "/~@");
}

static struct kiln_span trim(struct kiln_span text)
{
    text = kiln_span_after_bom(text);
    while (text.size > 0 && is_one_of(text.data[0], " \t\r\n"))
        text = kiln_span_after(text, 1);
    while (text.size > 0 && is_one_of(text.data[text.size - 1], " \t\r\n"))
        text.size--;
    return text;
}

static enum kiln_status fail_not_image(struct kiln_error *err, const char *what)
{
    return kiln_fail(err, KILN_UNSUPPORTED_FORMAT, "The upload is %s. " SEND_BYTES, what);
}

static enum kiln_status explain_text(struct kiln_span text, struct kiln_error *err)
{
    if (text.size == 0)
        return fail_not_image(err, "only white space");
    if (text.data[0] == '<') {
        if (contains(text, "<html") || contains(text, "<HTML") || contains(text, "DOCTYPE html"))
            return fail_not_image(err, "an HTML page, perhaps saved in place of an image");
        return fail_not_image(err, "XML or HTML text whose root element is not <svg>");
    }
    if (KILN_SPAN_HAS(text, 0, "data:"))
        return fail_not_image(err, "a data: URL in base64, which Kiln does not decode");
    if (is_base64(text))
        return fail_not_image(err, "base64 text, which Kiln does not decode");
    if (KILN_SPAN_HAS(text, 0, "http://") || KILN_SPAN_HAS(text, 0, "https://"))
        return kiln_fail(err, KILN_UNSUPPORTED_FORMAT,
                         "The upload is a URL, not an image. To have Kiln fetch it, give it as the "
                         "parameter 'source' instead.");
    if (KILN_SPAN_HAS(text, 0, "[object "))
        return fail_not_image(err, "a JavaScript object that was turned into a string");
    if (is_one_of(text.data[0], "{["))
        return fail_not_image(err, "JSON, and Kiln takes no image as base64 or a URL inside it");
    if (is_file_name(text))
        return kiln_fail(err, KILN_UNSUPPORTED_FORMAT,
                         "The upload is a file name, \"%.*s\", and not the file. With curl, put @ "
                         "before the name: --data-binary @FILE, or -F image=@FILE.",
                         (int)KILN_MIN(text.size, MAX_QUOTED_BYTES), (const char *)text.data);
    return fail_not_image(err, "text, not an image");
}

static enum kiln_status explain(struct kiln_span file, struct kiln_error *err)
{
    for (size_t i = 0; i < KILN_COUNT(foreign_files); i++) {
        const struct signature *signature = &foreign_files[i];
        if (kiln_span_has(file, signature->offset, signature->bytes, signature->size))
            return kiln_fail_unsupported(err, signature->kind);
    }
    if (KILN_SPAN_HAS(file, TAR_MAGIC_OFFSET, "ustar"))
        return kiln_fail(err, KILN_UNSUPPORTED_FORMAT,
                         "The upload is a tar, not an image. Send a tar as the whole body of "
                         "/v1/batch, as with curl --data-binary @FILE.");
    if (is_mangled_as_text(file))
        return fail_not_image(err, "a binary file that was spoilt by being read as text");

    struct kiln_span sample = {file.data, KILN_MIN(file.size, TEXT_SAMPLE_BYTES)};
    if (KILN_SPAN_HAS(file, 0, "--") && contains(sample, "form-data"))
        return kiln_fail(err, KILN_UNSUPPORTED_FORMAT,
                         "The upload is a multipart form, but its Content-Type does not say so. "
                         "Leave that header to the HTTP client, which adds the boundary.");
    if (is_text(sample))
        return explain_text(trim(sample), err);
    return kiln_fail(err, KILN_UNSUPPORTED_FORMAT,
                     "The upload is in no format that Kiln knows. Send a JPEG, PNG, WebP, TIFF, "
                     "HEIC, AVIF, JPEG XL, GIF, BMP, PNM, ICO, SVG or npy file, as with curl "
                     "--data-binary @FILE (-d drops bytes).");
}

enum kiln_status kiln_sniff(struct kiln_span file, enum kiln_format *format, struct kiln_error *err)
{
    if (file.size == 0)
        return kiln_fail_param(err, "image", "The upload is empty. " SEND_BYTES);
    if (is_mangled_by_curl(file))
        return kiln_fail(err, KILN_INVALID_IMAGE,
                         "The upload starts as an image, but is cut off or has lost its NUL and "
                         "newline bytes, as happens with curl -d. Use --data-binary @FILE.");
    return sniff_image(file, format) ? KILN_OK : explain(file, err);
}
