/* Writes a baseline JPEG in two passes: the first counts the symbols, and the second writes them in
 * the codes that suit those counts. The GPU encoder gives the same bytes. */
#include "core/codecs/jpeg/cpu.h"

#include <stdlib.h>

#include "core/codecs/jpeg/cpu_progressive.h"
#include "core/codecs/jpeg/cpu_transform.h"
#include "core/codecs/jpeg/file_writer.h"
#include "kernels/jpeg_encode/code_book.h"

#define STRIP_TOKENS ((size_t)64 * KILN_JPEG_STRIP_BLOCKS)
#define MAX_TOKEN_BYTES 4 /* in the scan: 16 bits of code and 11 of value */

/* A place in the scan. */
struct scan_cursor {
    uint32_t strip;
    int32_t last_dc[3];
};

/* A symbol's code, ready to take its value. */
struct shifted_code {
    uint32_t bits;
    uint16_t value_mask;
    uint16_t length; /* with the value */
};

struct baseline_encoder {
    struct kiln_jpeg_source source;
    const struct kiln_stop *stop;
    uint64_t counts[KILN_JPEG_SYMBOLS];
    struct shifted_code codes[KILN_JPEG_SYMBOLS];
    uint64_t bits; /* of which the lowest `pending`, fewer than 8, are still to be written */
    uint32_t pending;

    /* The first pass keeps the tokens of the strips before `unkept`. The second makes the rest
     * again, so that a large image needs no more memory. */
    struct scan_cursor unkept;
    size_t kept_count;
    uint32_t tokens[]; /* with room for one strip beyond those kept */
};

static uint32_t dc_token(int32_t difference)
{
    uint32_t size = 31 - (uint32_t)__builtin_clz(2 * (uint32_t)abs(difference) + 1);
    return kiln_jpeg_token(KILN_JPEG_DC + size, difference);
}

static uint32_t *put_token(uint32_t *next, uint32_t token, uint64_t *counts)
{
    counts[(uint16_t)token]++;
    *next = token;
    return next + 1;
}

/* `first` is the first symbol of the block's tables. */
static uint32_t *put_ac_tokens(struct baseline_encoder *encoder,
                               const struct kiln_jpeg_coefficients *block, uint32_t first,
                               uint32_t *next)
{
    uint32_t run_start = 1;
    for (uint64_t left = block->nonzero; left != 0; left &= left - 1) {
        uint32_t zigzag = (uint32_t)__builtin_ctzll(left);
        uint32_t run = zigzag - run_start;
        for (; __builtin_expect(run >= 16, 0); run -= 16)
            next = put_token(next, first + KILN_JPEG_ZERO_RUN, encoder->counts);
        uint32_t token = block->tokens[encoder->source.tables.index_of_zigzag[zigzag]];
        next = put_token(next, token + first + run, encoder->counts);
        run_start = zigzag + 1;
    }
    return run_start == 64 ? next
                           : put_token(next, first + KILN_JPEG_END_OF_BLOCK, encoder->counts);
}

/* Makes and counts the tokens of the cursor's strip, and moves it on. Returns how many there are.
 */
static size_t make_tokens(struct baseline_encoder *encoder, struct scan_cursor *cursor,
                          uint32_t *tokens)
{
    const struct kiln_jpeg_frame frame = encoder->source.frame;
    struct kiln_jpeg_strip strip;
    kiln_jpeg_transform_strip(&encoder->source, cursor->strip++, &strip);
    const struct kiln_jpeg_coefficients *block = strip.blocks;
    uint32_t *next = tokens;
    for (uint32_t mcu = 0; mcu < strip.mcu_count; mcu++) {
        for (uint32_t i = 0; i < frame.mcu_blocks; i++, block++) {
            uint32_t component = kiln_jpeg_component_of(&frame, i);
            uint32_t first = component == 0 ? 0 : KILN_JPEG_CHROMA;
            next = put_token(next, first + dc_token(block->dc - cursor->last_dc[component]),
                             encoder->counts);
            cursor->last_dc[component] = block->dc;
            next = put_ac_tokens(encoder, block, first, next);
        }
    }
    return (size_t)(next - tokens);
}

/* False if the job must stop. */
static bool count_symbols(struct baseline_encoder *encoder)
{
    for (struct scan_cursor cursor = {0}; cursor.strip < encoder->source.strip_count;) {
        if (kiln_should_stop(encoder->stop))
            return false;
        bool keeps = encoder->kept_count < KILN_JPEG_KEPT_TOKENS;
        size_t count = make_tokens(encoder, &cursor, encoder->tokens + encoder->kept_count);
        if (keeps) {
            encoder->kept_count += count;
            encoder->unkept = cursor;
        }
    }
    return true;
}

/* Returns the scan's length in bytes, before stuffing. */
static uint64_t make_codes(struct baseline_encoder *encoder, struct kiln_jpeg_code_book *book)
{
    for (uint32_t symbol = 0; symbol < KILN_JPEG_SYMBOLS; symbol++)
        kiln_jpeg_weigh_symbol(book, symbol, encoder->counts[symbol],
                               encoder->source.frame.count_shift);
    for (uint32_t symbol = 0; symbol < KILN_JPEG_SYMBOLS; symbol++)
        kiln_jpeg_sort_symbol(book, symbol);
    for (uint32_t table = 0; table < KILN_JPEG_CODE_TABLES; table++)
        kiln_jpeg_fit_table(book, table);
    for (uint32_t place = 0; place < KILN_JPEG_SYMBOLS; place++)
        kiln_jpeg_assign_code(book, place);

    uint64_t scan_bits = 0;
    for (uint32_t symbol = 0; symbol < KILN_JPEG_SYMBOLS; symbol++) {
        uint32_t size = kiln_jpeg_value_bits(symbol);
        encoder->codes[symbol] = (struct shifted_code){
            .bits = book->codes[symbol] >> 8 << size,
            .value_mask = (uint16_t)((1U << size) - 1),
            .length = (uint16_t)((book->codes[symbol] & 255) + size),
        };
        scan_bits += encoder->counts[symbol] * encoder->codes[symbol].length;
    }
    return scan_bits / 8;
}

/* Takes up to STRIP_TOKENS. Two tokens fit beside the pending bits, and storing all 64 bits after
 * each pair needs no branch. */
static void write_tokens(struct baseline_encoder *encoder, const uint32_t *tokens, size_t count,
                         struct kiln_bytes *out)
{
    uint8_t scan[STRIP_TOKENS * MAX_TOKEN_BYTES + sizeof(uint64_t)];
    uint8_t *next = scan;
    uint64_t bits = encoder->bits;
    uint32_t pending = encoder->pending;
    for (size_t i = 0; i < count; i += 2) {
        for (size_t j = i; j < i + 2 && j < count; j++) {
            const struct shifted_code *code = &encoder->codes[(uint16_t)tokens[j]];
            bits = bits << code->length | (code->bits | (tokens[j] >> 16 & code->value_mask));
            pending += code->length;
        }
        uint64_t word = __builtin_bswap64(bits << (64 - pending));
        memcpy(next, &word, sizeof word);
        next += pending / 8;
        pending %= 8;
    }
    encoder->bits = bits;
    encoder->pending = pending;
    kiln_jpeg_write_scan(scan, (size_t)(next - scan), out);
}

/* False if the job must stop. */
static bool write_symbols(struct baseline_encoder *encoder, struct kiln_bytes *out)
{
    for (size_t done = 0; done < encoder->kept_count; done += STRIP_TOKENS) {
        if (kiln_should_stop(encoder->stop))
            return false;
        write_tokens(encoder, encoder->tokens + done,
                     KILN_MIN(encoder->kept_count - done, STRIP_TOKENS), out);
    }
    for (struct scan_cursor cursor = encoder->unkept; cursor.strip < encoder->source.strip_count;) {
        if (kiln_should_stop(encoder->stop))
            return false;
        write_tokens(encoder, encoder->tokens, make_tokens(encoder, &cursor, encoder->tokens), out);
    }
    return true;
}

static enum kiln_status write_file(struct baseline_encoder *encoder,
                                   const struct kiln_encode_options *options,
                                   struct kiln_bytes *out, struct kiln_error *err)
{
    if (!count_symbols(encoder))
        return kiln_fail_stopped(err);
    struct kiln_jpeg_code_book book;
    kiln_jpeg_write_start(options, make_codes(encoder, &book), out);
    kiln_jpeg_write_tables(&encoder->source.frame, options->quality, &book.lists, out);
    if (!write_symbols(encoder, out))
        return kiln_fail_stopped(err);
    kiln_jpeg_write_end((uint8_t)(encoder->bits << (8 - encoder->pending)), encoder->pending, out);
    return out->failed ? kiln_fail_memory(err) : KILN_OK;
}

static enum kiln_status encode_baseline(const struct kiln_bitmap *pixels,
                                        const struct kiln_encode_options *options,
                                        struct kiln_bytes *out, struct kiln_error *err)
{
    const struct kiln_jpeg_frame frame = kiln_jpeg_frame_for(pixels->shape, options->subsampling);
    size_t token_room =
        KILN_MIN(64 * kiln_jpeg_block_count(&frame), KILN_JPEG_KEPT_TOKENS + 2 * STRIP_TOKENS);
    struct baseline_encoder *encoder = malloc(sizeof *encoder + token_room * sizeof(uint32_t));
    if (!encoder)
        return kiln_fail_memory(err);
    *encoder = (struct baseline_encoder){.stop = options->stop};
    kiln_jpeg_source_init(&encoder->source, pixels, options);
    enum kiln_status status = write_file(encoder, options, out, err);
    free(encoder);
    return status;
}

enum kiln_status kiln_jpeg_cpu_encode(const struct kiln_bitmap *pixels,
                                      const struct kiln_encode_options *options,
                                      struct kiln_bytes *out, struct kiln_error *err)
{
    enum kiln_status status = kiln_jpeg_check_metadata(options, err);
    if (status != KILN_OK)
        return status;
    return options->progressive ? kiln_jpeg_encode_progressive(pixels, options, out, err)
                                : encode_baseline(pixels, options, out, err);
}
