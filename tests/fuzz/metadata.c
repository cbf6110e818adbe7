/* The filters of EXIF and XMP: what they write, they read and keep whole. */
#include "core/codecs/metadata/metadata.h"
#include "core/codecs/exif.h"
#include "fuzz/fuzz.h"

enum {
    TAG_GPS_DIRECTORY = 0x8825,
};

static void seed(struct fuzz_corpus *corpus)
{
    FUZZ_ADD_LITERAL(corpus, "MM\0*\0\0\0\x08\0\4"
                             "\x01\x3B\0\2\0\0\0\4Ann\0"
                             "\x82\x98\0\2\0\0\0\x08\0\0\0\x4C"
                             "\x87\x69\0\4\0\0\0\1\0\0\0\x3E"
                             "\x88\x25\0\4\0\0\0\1\0\0\0\x3E\0\0\0\0"
                             "\0\1\x82\x9A\0\5\0\0\0\1\0\0\0\x4C"
                             "(c) Ann\0");
    FUZZ_ADD_LITERAL(
        corpus,
        "<r:RDF xmlns:r='http://www.w3.org/1999/02/22-rdf-syntax-ns#'>"
        "<r:Description xmlns:d='http://purl.org/dc/elements/1.1/' d:GPSx='1' d:a='&quot;&#9;'>"
        "<d:rights><r:li xml:lang='en'>&lt;<![CDATA[&]]></r:li></d:rights><b xmlns='c'/>"
        "</r:Description></r:RDF>");
}

static bool check(void (*filter)(struct kiln_span, enum kiln_metadata_level, struct kiln_bytes *),
                  struct kiln_span input, enum kiln_metadata_level level)
{
    struct kiln_bytes once = {0};
    struct kiln_bytes twice = {0};
    filter(input, level, &once);
    filter(kiln_bytes_span(&once), level, &twice);
    FUZZ_REQUIRE(!once.failed && twice.size == once.size);
    FUZZ_REQUIRE(once.size == 0 || memcmp(once.data, twice.data, once.size) == 0);
    struct kiln_exif_directory first = kiln_exif_first_directory(kiln_bytes_span(&once));
    FUZZ_REQUIRE(kiln_exif_find(&first, TAG_GPS_DIRECTORY).tag == 0);
    bool keeps_some = once.size > 0;
    kiln_bytes_free(&once);
    kiln_bytes_free(&twice);
    return keeps_some;
}

static bool run(struct kiln_span input)
{
    enum kiln_metadata_level level = input.size % 2 ? KILN_METADATA_ALL : KILN_METADATA_COPYRIGHT;
    return check(kiln_exif_filter, input, level) || check(kiln_xmp_filter, input, level);
}

const struct fuzz_target fuzz_metadata = {"metadata", seed, run, 10000};
