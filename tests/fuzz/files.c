/* Any bytes are refused with a reason, or decode to pixels that depend on nothing else. The targets
 * differ in their seeds. */
#include "fuzz/fuzz.h"

#include <endian.h>
#include <libdeflate.h>

#include "core/codecs/common.h"
#include "core/codecs/exif.h"
#include "core/codecs/heif/mend.h"
#include "core/codecs/heif/survey.h"
#include "core/codecs/heif/thumbnail.h"
#include "core/codecs/jpeg/cpu.h"
#include "core/codecs/jpeg/decode_upload.h"
#include "core/codecs/png/png.h"
#include "core/codecs/svg/embedded.h"
#include "core/codecs/svg/text.h"
#include "core/color/describe.h"
#include "support/decoding.h"
#include "support/jpeg_scans.h"

#define EXIF "Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0"
#define ADOBE_RGB                                                                                  \
    "MM\0*\0\0\0\x08\0\x01\x87\x69\0\x04\0\0\0\x01\0\0\0\x16"                                      \
    "\0\x02\xA0\x01\0\x03\0\0\0\x01\xFF\xFF\0\0\xA0\x05\0\x04\0\0\0\x01\0\0\0\x30"                 \
    "\0\x01\0\x01\0\x02\0\0\0\x04R03\0"
#define MPF "II*\0\x08\0\0\0\x01\0\x01\xB0\x04\0\x01\0\0\0\x02\0\0\0"

static const struct kiln_limits limits = {.max_pixels = 1 << 16, .max_side = 4096};

/* By the general decoder, where Kiln also has a faster one. */
static enum kiln_status decode_again(struct kiln_span file, enum kiln_format format,
                                     const struct kiln_bitmap *pixels)
{
    struct kiln_error err;
    if (format == KILN_FORMAT_JPEG)
        return kiln_jpeg_cpu_decode_with(KILN_JPEG_ENTROPY_LIBJPEG, file,
                                         &(struct kiln_decode_options){0}, pixels, &err);
    if (format == KILN_FORMAT_PNG)
        return kiln_png_decode_general(file, &(struct kiln_decode_options){0}, pixels, &err);
    return kiln_codec_get(format)->decode(file, &(struct kiln_decode_options){0}, pixels, &err);
}

/* A decode that starts from the opposite of each byte shows any that it leaves unwritten. */
static void invert_into(const struct kiln_bitmap *from, const struct kiln_bitmap *to)
{
    for (size_t i = 0; i < kiln_shape_bytes(from->shape); i++)
        to->pixels[i] = (uint8_t)~from->pixels[i];
}

static void require_equal(const struct kiln_bitmap *first, const struct kiln_bitmap *second)
{
    for (uint32_t y = 0; y < first->shape.height; y++)
        FUZZ_REQUIRE(memcmp(kiln_bitmap_row(first, y), kiln_bitmap_row(second, y),
                            kiln_row_bytes(first->shape)) == 0);
}

static void require_same_pixels(struct kiln_span file, const struct kiln_header *header,
                                const struct kiln_bitmap *first)
{
    struct kiln_bitmap second;
    struct kiln_error err;
    FUZZ_REQUIRE(test_decode_target(header, header->shape, &second, &err) == KILN_OK);
    invert_into(first, &second);
    FUZZ_REQUIRE(decode_again(file, header->format, &second) == KILN_OK);
    require_equal(first, &second);
    kiln_bitmap_destroy(&second);
}

/* What a damaged file gives must not depend on what the bitmap held before. */
static void decode_leniently(struct kiln_span file)
{
    struct kiln_header header;
    struct kiln_bitmap pixels = {0};
    struct kiln_bitmap again = {0};
    struct kiln_error err;
    struct kiln_decode_options options = {.lenient = true};
    if (kiln_header_read_as(file, (struct kiln_reading){.lenient = true}, &header, &err) ==
            KILN_OK &&
        kiln_header_check(&header, &limits, &err) == KILN_OK &&
        test_try_decode(file, &header, &options, &pixels, &err) == KILN_OK) {
        FUZZ_REQUIRE(test_decode_target(&header, header.shape, &again, &err) == KILN_OK);
        invert_into(&pixels, &again);
        FUZZ_REQUIRE(kiln_codec_get(header.format)->decode(file, &options, &again, &err) ==
                     KILN_OK);
        require_equal(&pixels, &again);
    }
    kiln_bitmap_destroy(&again);
    kiln_bitmap_destroy(&pixels);
    kiln_header_destroy(&header);
}

static bool decode(struct kiln_span file)
{
    struct kiln_header header;
    struct kiln_bitmap pixels = {0};
    struct kiln_error err = {0};
    enum kiln_status status = kiln_header_read(file, &header, &err);
    if (status == KILN_OK) {
        FUZZ_REQUIRE(header.shape.channels >= 1 && header.shape.channels <= KILN_MAX_CHANNELS);
        FUZZ_REQUIRE(header.orientation >= 1 && header.orientation <= 8 && header.frames >= 1);
        status = kiln_limits_check(&limits, header.shape.width, header.shape.height, "It", &err);
    }
    if (status == KILN_OK)
        status = test_try_decode(file, &header, &(struct kiln_decode_options){0}, &pixels, &err);
    if (status == KILN_OK)
        require_same_pixels(file, &header, &pixels);
    else
        fuzz_require_client_error(status, &err);
    if (status == KILN_INVALID_IMAGE)
        decode_leniently(file);
    kiln_bitmap_destroy(&pixels);
    kiln_header_destroy(&header);
    return status == KILN_OK;
}

static void seed_sniff(struct fuzz_corpus *corpus)
{
    FUZZ_ADD_LITERAL(corpus, "photos/cat.jpg\n");
    FUZZ_ADD_LITERAL(corpus, "\xEF\xBB\xBF <?xml version='1.0'?><note/>");
    FUZZ_ADD_LITERAL(corpus, "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAAB");
    FUZZ_ADD_LITERAL(corpus, "/9j/4AAQSkZJRgABAQAAAQABAAD/2wBDAAgGBgcGBQgH");
    FUZZ_ADD_LITERAL(corpus, "--x\r\nContent-Disposition: form-data");
    FUZZ_ADD_LITERAL(corpus, "\0\0\0\x18"
                             "ftypmp42\0\0\0\0isommp41");
    FUZZ_ADD_LITERAL(corpus, "\x89PNG\x1A");
    fuzz_encode(KILN_FORMAT_NPY, (struct kiln_shape){1, 1, 1, KILN_U8}, (struct kiln_span){0},
                fuzz_corpus_add(corpus));
}

static void seed_exif(struct fuzz_corpus *corpus)
{
    FUZZ_ADD_LITERAL(corpus, EXIF);
    FUZZ_ADD_LITERAL(corpus, MPF);
    FUZZ_ADD_LITERAL(corpus, ADOBE_RGB);
}

static bool read_exif(struct kiln_span input)
{
    enum kiln_orientation orientation = kiln_exif_orientation(input);
    FUZZ_REQUIRE(orientation >= KILN_UPRIGHT && orientation <= KILN_TURN_270_CLOCKWISE);
    FUZZ_REQUIRE(kiln_mpf_image_count(input) >= 1);
    return orientation != KILN_UPRIGHT || kiln_exif_label(input).gamma != 0;
}

static void seed_written(struct fuzz_corpus *corpus, enum kiln_format format)
{
    if (!kiln_codec_get(format))
        return;
    for (uint32_t kind = 0; kind < KILN_DEPTH_COUNT; kind++)
        fuzz_encode(format, (struct kiln_shape){5 + kind, 7, 4 - kind, kind}, (struct kiln_span){0},
                    fuzz_corpus_add(corpus));
    struct kiln_bytes icc = {0};
    kiln_label_make_profile(
        &(struct kiln_color_label){KILN_PRIMARIES_DISPLAY_P3, KILN_TRANSFER_SRGB}, false, &icc);
    fuzz_encode(format, (struct kiln_shape){3, 2, 3, KILN_U8}, kiln_bytes_span(&icc),
                fuzz_corpus_add(corpus));
    kiln_bytes_free(&icc);
}

static void seed_jpeg(struct fuzz_corpus *corpus)
{
    uint64_t seed = 1;
    for (int i = 0; i < 24; i++)
        *fuzz_corpus_add(corpus) = test_jpeg_make(test_jpeg_random(32, &seed));
    struct kiln_span plain = kiln_span_after(kiln_bytes_span(&corpus->seeds[0]), 2);
    FUZZ_ADD_LITERAL(corpus, "\xFF\xD8\xFF\xE1\0\x22" EXIF "\xFF\xE2\0\x1CMPF\0" MPF);
    kiln_bytes_append(&corpus->seeds[corpus->count - 1], plain.data, plain.size);
    seed_written(corpus, KILN_FORMAT_JPEG);
}

static void seed_every_jpeg(struct fuzz_corpus *corpus)
{
    seed_jpeg(corpus);
    uint64_t seed = 2;
    for (size_t i = 0; i < 24; i++) {
        struct kiln_span baseline = kiln_bytes_span(&corpus->seeds[i]);
        struct test_jpeg_scans scans = {i % TEST_JPEG_SCRIPT_COUNT, .arithmetic = i % 7 == 0,
                                        .restart_mcus = i % 3 ? 0 : 1 + test_random(&seed) % 4};
        *fuzz_corpus_add(corpus) = test_jpeg_recode(baseline, scans);
    }
}

/* Also the host's half of the GPU decoder, into a buffer of just the size that it asks for. */
static bool decode_jpeg(struct kiln_span file)
{
    struct kiln_jpeg_baseline baseline;
    struct kiln_jpeg_upload upload;
    if (kiln_jpeg_baseline_parse(file, &baseline) && kiln_jpeg_upload_plan(&baseline, &upload)) {
        void *staging = malloc(upload.bytes);
        uint32_t planned_bytes = upload.bytes;
        FUZZ_REQUIRE(staging);
        if (kiln_jpeg_upload_write(&baseline, &upload, staging))
            FUZZ_REQUIRE(upload.bytes <= planned_bytes);
        free(staging);
    }
    return decode(file);
}

static void seed_progressions(struct fuzz_corpus *corpus)
{
    uint64_t seed = 3;
    for (uint32_t i = 0; i < 4 * TEST_JPEG_ONE_BY_ONE; i++) {
        struct kiln_bytes baseline = test_jpeg_make(test_jpeg_random(32, &seed));
        struct test_jpeg_scans scans = {i / 4, .restart_mcus = i % 2 ? 0 : 1 + i % 3};
        *fuzz_corpus_add(corpus) = test_jpeg_recode(kiln_bytes_span(&baseline), scans);
        kiln_bytes_free(&baseline);
    }
}

static void seed_jpeg_for_kernels(struct fuzz_corpus *corpus)
{
    seed_jpeg(corpus);
    seed_progressions(corpus);
}

/* The host's pass over a progression keeps to its plan, and takes only what the CPU decodes. */
static bool prepare_progression(struct kiln_span file)
{
    const struct kiln_device_coder *coder = kiln_codec_get(KILN_FORMAT_JPEG)->device_coder;
    struct kiln_header header;
    struct kiln_error err;
    struct kiln_bytes prepared = {0};
    bool is_taken = kiln_header_read(file, &header, &err) == KILN_OK &&
                    kiln_header_check(&header, &limits, &err) == KILN_OK &&
                    coder->prepare(file, NULL, &prepared);
    FUZZ_REQUIRE(!is_taken ||
                 (prepared.capacity <= coder->preparation_bytes(file) && decode(file)));
    kiln_bytes_free(&prepared);
    kiln_header_destroy(&header);
    return is_taken;
}

/* What the kernels trust, libjpeg-turbo must decode to the same pixels. */
static bool decode_with_kernels(struct kiln_span file)
{
    struct kiln_header header;
    struct kiln_error err;
    bool is_small =
        kiln_header_read(file, &header, &err) == KILN_OK && header.format == KILN_FORMAT_JPEG &&
        kiln_limits_check(&limits, header.shape.width, header.shape.height, "It", &err) == KILN_OK;
    kiln_header_destroy(&header);
    return is_small && test_jpeg_decode(fuzz_stream(KILN_BACKEND_OPENCL), file, file.size % 2) ==
                           TEST_JPEG_TRUSTED;
}

/* Interlaced files of each colour type, with a palette and transparency. Their data is stored
 * zeros, more than any needs. */
static void seed_png(struct fuzz_corpus *corpus)
{
    static const uint8_t kinds[][2] = {{1, 0}, {16, 0}, {8, 2}, {2, 3}, {8, 3}, {16, 4}, {8, 6}};
    static const char head[] = "\x89PNG\r\n\x1A\n\0\0\0\x0DIHDR\0\0\0\5\0\0\0\5";
    static const char chunks[] =
        "\0\0\1sum.\0\0\0\6PLTEabcdefsum.\0\0\0\2tRNS\0\0sum.\0\0\0\x7FIDAT\x78\1\0\x78\0\x87\xFF";
    static const uint8_t zeros[0x78 + 4];
    for (size_t i = 0; i < KILN_COUNT(kinds); i++) {
        struct kiln_bytes *seed = fuzz_corpus_add(corpus);
        kiln_bytes_append(seed, head, sizeof head - 1);
        kiln_bytes_append(seed, kinds[i], sizeof kinds[i]);
        kiln_bytes_append(seed, chunks, sizeof chunks - 1);
        kiln_bytes_append(seed, zeros, sizeof zeros);
    }
    seed_written(corpus, KILN_FORMAT_PNG);
}

/* Mends the chunks' checksums first, or hardly any change would get past them. */
static bool decode_png(struct kiln_span file)
{
    uint8_t *mended = malloc(KILN_MAX(file.size, 1));
    FUZZ_REQUIRE(mended);
    memcpy(mended, file.data, file.size);
    struct kiln_span rest = kiln_span_after(file, KILN_PNG_SIGNATURE_BYTES);
    for (struct kiln_png_chunk chunk; kiln_png_take_chunk(&rest, &chunk);) {
        uint32_t checksum = htobe32(libdeflate_crc32(0, chunk.name, 4 + chunk.content.size));
        memcpy(mended + file.size - rest.size - sizeof checksum, &checksum, sizeof checksum);
    }
    bool accepted = decode((struct kiln_span){mended, file.size});
    free(mended);
    return accepted;
}

static void seed_npy(struct fuzz_corpus *corpus)
{
    seed_written(corpus, KILN_FORMAT_NPY);
    FUZZ_ADD_LITERAL(corpus, "\x93NUMPY\x02\0\x35\0\0\0"
                             "{'descr':'>f2','fortran_order':True,'shape':(2,3,2)}\n"
                             "abcdefghijklmnopqrstuvwx");
}

static void seed_webp(struct fuzz_corpus *corpus)
{
    seed_written(corpus, KILN_FORMAT_WEBP);
}

static void seed_tiff(struct fuzz_corpus *corpus)
{
    seed_written(corpus, KILN_FORMAT_TIFF);
}

static void seed_heif(struct fuzz_corpus *corpus)
{
    FUZZ_ADD_LITERAL(corpus, "\0\0\0\x92meta\0\0\0\0"
                             "\0\0\0\x22iinf\0\0\0\0\0\1\0\0\0\x14infe\2\0\0\0\0\1\0\0hvc1"
                             "\0\0\0\x20iloc\1\0\0\0\x44\0\0\1\0\1\0\1\0\0\0\1\0\0\0\0\0\0\0\x18"
                             "\0\0\0\x20idat\0\0\0\x14\x42\1\1profile-tier\xA0\x20\x81\x05\x80");
    FUZZ_ADD_LITERAL(corpus, "\0\0\0\0meta\0\0\0\0"
                             "\0\0\0\x0Chdlr\0\0\0\0\0\0\0\x0Epitm\0\0\0\0\0\1"
                             "\0\0\0\x22iinf\0\0\0\0\0\1\0\0\0\x14infe\2\0\0\0\0\3\0\0tmap"
                             "\0\0\0\x2Airef\0\0\0\0\0\0\0\x10"
                             "auxl\0\2\0\2\0\3\0\1"
                             "\0\0\0\x0Ethmb\0\4\0\1\0\3"
                             "\0\0\0\x37iprp\0\0\0\x1Aipco\0\0\0\x09irot\1\0\0\0\x09imir\1"
                             "\0\0\0\x15ipma\0\0\0\0\0\0\0\1\0\1\2\x81\2");
    FUZZ_ADD_LITERAL(corpus, "\0\0\0\0moov\0\0\0\0trak"
                             "\0\0\0\x20tkhd\0\0\0\0made+mod\0\0\0\1\0\0\0\0\0\0\0\x09"
                             "\0\0\0\0edts\0\0\0\0elst\0\0\0\1\0\0\0\1\0\0\0\3");
    if (kiln_codec_get(KILN_FORMAT_AVIF))
        fuzz_encode(KILN_FORMAT_AVIF, (struct kiln_shape){16, 16, 4, KILN_U8},
                    (struct kiln_span){0}, fuzz_corpus_add(corpus));
}

/* A mended copy has the same size, and nothing left to turn. */
static void mend_heif(struct kiln_span meta)
{
    uint32_t id = kiln_heif_primary_id(meta);
    enum kiln_orientation orientation = kiln_heif_orientation(meta, id);
    FUZZ_REQUIRE(orientation >= KILN_UPRIGHT && orientation <= KILN_TURN_270_CLOCKWISE);
    (void)kiln_heif_peak_nits(meta, id);
    struct kiln_bytes copy = {0};
    kiln_heif_mend(meta, &copy);
    FUZZ_REQUIRE(copy.size == meta.size);
    FUZZ_REQUIRE(kiln_heif_orientation(kiln_bytes_span(&copy), id) == KILN_UPRIGHT);
    kiln_bytes_free(&copy);
}

/* Only Kiln's own reading of the file, without libheif's. */
static bool survey_heif(struct kiln_span file)
{
    FUZZ_REQUIRE(kiln_heif_count_frames(file) <= KILN_MAX_FRAMES);
    FUZZ_REQUIRE(kiln_heif_plays(file) <= UINT16_MAX);
    mend_heif(kiln_heif_meta(file));
    struct kiln_bytes start = {0};
    kiln_heif_promote_thumbnail(file, &start);
    FUZZ_REQUIRE(start.size <= file.size);
    kiln_bytes_free(&start);
    uint64_t pixels = 0;
    struct kiln_error err = {0};
    enum kiln_status status = kiln_heif_largest_picture(file, &pixels, &err);
    if (status != KILN_OK)
        fuzz_require_client_error(status, &err);
    return pixels > 0;
}

static void seed_gif(struct fuzz_corpus *corpus)
{
    if (kiln_codec_get(KILN_FORMAT_GIF))
        FUZZ_ADD_LITERAL(corpus, "GIF89a\x02\0\x02\0\x80\0\0\xFF\0\0\0\0\xFF"
                                 "!\xFF\x0BICCRGBG1012\x03icc\0!\xF9\x04\x01\0\0\x01\0"
                                 ",\x01\0\0\0\x01\0\x01\0\0\x02\x02\x44\x01\0"
                                 ",\0\0\0\0\x01\0\x01\0\x40\x02\x02\x44\x01\0;");
}

static void seed_bmp(struct fuzz_corpus *corpus)
{
    static const struct {
        uint32_t info_bytes, bits, compression;
    } kinds[] = {{40, 1, 0}, {40, 4, 2}, {40, 8, 1}, {40, 24, 0}, {56, 16, 3}, {124, 32, 3}};
    /* Runs, literals, a move and an end; and as good as any other bytes for masks and pixels. */
    static const uint8_t data[128] = {2, 5, 0, 3, 1, 2, 3, 0, 0, 0, 1, 7, 0, 2, 2, 1, 2, 9, 0, 1};
    for (size_t i = 0; i < KILN_COUNT(kinds) && kiln_codec_get(KILN_FORMAT_BMP); i++) {
        uint32_t header[] = {0,
                             0,
                             14 + 40 + sizeof data,
                             kinds[i].info_bytes,
                             5,
                             4,
                             kinds[i].bits << 16 | 1,
                             kinds[i].compression,
                             0,
                             0,
                             0,
                             0,
                             0};
        struct kiln_bytes *seed = fuzz_corpus_add(corpus);
        kiln_bytes_append(seed, "BM", 2);
        kiln_bytes_append(seed, header, sizeof header);
        kiln_bytes_append(seed, data, sizeof data);
        kiln_bytes_append(seed, data, sizeof data);
    }
}

static void seed_pnm(struct fuzz_corpus *corpus)
{
    if (!kiln_codec_get(KILN_FORMAT_PNM))
        return;
    seed_written(corpus, KILN_FORMAT_PNM);
    FUZZ_ADD_LITERAL(corpus, "P1 # bits\n3 2 101 001");
    FUZZ_ADD_LITERAL(corpus, "\xEF\xBB\xBFP3\r\n1 2\r\n1000\r\n0 1 20 300 1000 4000\r\n");
    FUZZ_ADD_LITERAL(corpus, "P4 9 2#\nabcd");
    FUZZ_ADD_LITERAL(corpus, "P5\r\n2 2\r\n99\r\nabcd");
    FUZZ_ADD_LITERAL(corpus, "PF 1 1 1.0\nabcdefghijkl");
}

static void seed_ico(struct fuzz_corpus *corpus)
{
    static const uint32_t depths[] = {1, 4, 8, 16, 24, 32};
    static const char directory[22] = "\0\0\1\0\1\0fields......\x16";
    static const uint8_t data[112] = "two colours, and then pixels and holes";
    if (!kiln_codec_get(KILN_FORMAT_ICO))
        return;
    struct kiln_bytes *seed;
    for (size_t i = 0; i < KILN_COUNT(depths); i++) {
        uint32_t info[10] = {40, 5, 2 * 4, depths[i] << 16 | 1, [8] = 2};
        kiln_bytes_append(seed = fuzz_corpus_add(corpus), directory, sizeof directory);
        kiln_bytes_append(seed, info, sizeof info);
        kiln_bytes_append(seed, data, sizeof data);
    }
    struct kiln_bytes png = {0};
    fuzz_encode(KILN_FORMAT_PNG, (struct kiln_shape){5, 4, 4, KILN_U8}, (struct kiln_span){0},
                &png);
    kiln_bytes_append(seed = fuzz_corpus_add(corpus), directory, sizeof directory);
    kiln_bytes_append(seed, png.data, png.size);
    kiln_bytes_free(&png);
}

static void seed_svg(struct fuzz_corpus *corpus)
{
    static const char text[] =
        " <?xml encoding='UTF-16'?><!-- - --><!DOCTYPE s 'a>' [<!ENTITY e \"]\">]><s:svg/>";
    FUZZ_ADD_LITERAL(corpus, "\xEF\xBB\xBF<svg></svg>");
    FUZZ_ADD_LITERAL(corpus, "<svg a=';base64,UDUgMSAx&#10;IDEK\nAA==' b=';base64,R0lGODlh'/>");
    kiln_bytes_append(fuzz_corpus_add(corpus), text, strlen(text));
    struct kiln_bytes *wide = fuzz_corpus_add(corpus);
    for (const char *letter = text; *letter; letter++)
        kiln_bytes_append(wide, &(uint16_t){(uint16_t)*letter}, 2);
    kiln_bytes_append(wide, "\x3D\xD8\0\xDE\x3D\xD8", 6); /* a surrogate pair and a half */

    uint8_t packed[512];
    struct libdeflate_compressor *deflater = libdeflate_alloc_compressor(1);
    size_t size = libdeflate_gzip_compress(deflater, wide->data, wide->size, packed, sizeof packed);
    libdeflate_free_compressor(deflater);
    kiln_bytes_append(fuzz_corpus_add(corpus), packed, size);
}

/* Only Kiln's own reading of the file, without librsvg's. */
static bool prepare_svg(struct kiln_span file)
{
    if (!kiln_is_gzip(file) && !kiln_is_svg(file))
        return false;
    struct kiln_bytes room = {0};
    struct kiln_span text = {0};
    struct kiln_error err = {0};
    enum kiln_status status = kiln_svg_text(file, &room, &text, &err);
    if (status == KILN_OK)
        status = kiln_svg_embedded_pixels(text, 1U << KILN_FORMAT_PNM, &(uint64_t){0}, &err);
    if (status == KILN_OK)
        FUZZ_REQUIRE(memmem(text.data, text.size, "svg", 3) &&
                     text.size <= 2 * kiln_svg_stated_bytes(file));
    else
        fuzz_require_client_error(status, &err);
    kiln_bytes_free(&room);
    return status == KILN_OK;
}

const struct fuzz_target fuzz_sniff = {"sniff", seed_sniff, decode, 20000};
const struct fuzz_target fuzz_exif = {"exif", seed_exif, read_exif, 20000};
const struct fuzz_target fuzz_jpeg = {"jpeg", seed_every_jpeg, decode_jpeg, 8000};
const struct fuzz_target fuzz_progression = {"progression", seed_progressions, prepare_progression,
                                             5000};
const struct fuzz_target fuzz_png = {"png", seed_png, decode_png, 3000};
const struct fuzz_target fuzz_npy = {"npy", seed_npy, decode, 10000};
const struct fuzz_target fuzz_bmp = {"bmp", seed_bmp, decode, 10000};
const struct fuzz_target fuzz_gif = {"gif", seed_gif, decode, 3000};
const struct fuzz_target fuzz_webp = {"webp", seed_webp, decode, 2000};
const struct fuzz_target fuzz_heif = {"heif", seed_heif, survey_heif, 10000};
const struct fuzz_target fuzz_pnm = {"pnm", seed_pnm, decode, 10000};
const struct fuzz_target fuzz_ico = {"ico", seed_ico, decode, 10000};
const struct fuzz_target fuzz_svg = {"svg", seed_svg, prepare_svg, 10000};
const struct fuzz_target fuzz_tiff = {"tiff", seed_tiff, decode, 2000};

/* The quick form of this one is test_jpeg_decode_damage, which runs on every device. */
const struct fuzz_target fuzz_jpeg_kernels = {"jpeg_kernels", seed_jpeg_for_kernels,
                                              decode_with_kernels, 0};
