/* Whatever a PNG says of its colour becomes a space that a kernel can use, and Kiln writes its
 * label so that it reads back the same. */
#include <string.h>

#include "core/codecs/calls.h"
#include "core/codecs/png/png.h"
#include "core/color/convert.h"
#include "fuzz/fuzz.h"

static void seed(struct fuzz_corpus *corpus)
{
    static const struct kiln_color_label labels[] = {
        {KILN_PRIMARIES_DISPLAY_P3, KILN_TRANSFER_SRGB},
        {KILN_PRIMARIES_BT2020, KILN_TRANSFER_PQ, 600},
        {KILN_PRIMARIES_BT2020, KILN_TRANSFER_HLG},
        {.gamma = 55556,
         .chromaticities = {{31270, 32900}, {64000, 33000}, {21000, 71000}, {15000, 6000}}},
    };
    for (size_t i = 0; i < KILN_COUNT(labels); i++)
        (void)kiln_png_append_label(fuzz_corpus_add(corpus), &labels[i]);
}

static struct kiln_color_label read_label(struct kiln_span chunks)
{
    struct kiln_png_color_chunks found = {0};
    struct kiln_png_chunk chunk;
    while (kiln_png_take_chunk(&chunks, &chunk))
        kiln_png_note_color(chunk, &found);
    struct kiln_color_label label;
    if (!kiln_png_read_cicp(&found, &label))
        label = kiln_png_read_gamma(&found);
    return kiln_label_normalize(label, false);
}

static bool run(struct kiln_span chunks)
{
    struct kiln_color_statement statement = {.label = read_label(chunks)};
    if (kiln_label_is_srgb(&statement.label))
        return false;
    struct kiln_bytes written = {0};
    (void)kiln_png_append_label(&written, &statement.label);
    struct kiln_color_label again = read_label(kiln_bytes_span(&written));
    bool needs_profile = !statement.label.primaries && !statement.label.gamma;
    FUZZ_REQUIRE(needs_profile || memcmp(&again, &statement.label, sizeof again) == 0);
    kiln_bytes_free(&written);

    struct kiln_color_space *space;
    struct kiln_error err;
    FUZZ_REQUIRE(kiln_direct_codec_calls.describe_space(NULL, &statement, &space, &err) == KILN_OK);
    FUZZ_REQUIRE(kiln_color_in_space((struct kiln_color){200, 30, 40, 99}, space).alpha == 99);
    kiln_color_space_unref(&space);
    return true;
}

const struct fuzz_target fuzz_colors = {"colors", seed, run, 400};
