#include "core/codecs/png/data.h"

enum {
    CHUNK_HEAD_BYTES = 8,    /* its length and its name */
    FEED_BYTES = 256 * 1024, /* between looks at the stop, as empty blocks give no output */
};

enum kiln_status kiln_png_data_open(struct kiln_png_data *data, struct kiln_span chunks,
                                    bool is_patch, const struct kiln_decode_options *options,
                                    struct kiln_error *err)
{
    *data = (struct kiln_png_data){.rest = chunks, .is_patch = is_patch, .options = options};
    return inflateInit(&data->zlib) == Z_OK ? KILN_OK : kiln_fail_memory(err);
}

void kiln_png_data_close(struct kiln_png_data *data)
{
    inflateEnd(&data->zlib);
}

/* Some writers leave every checksum zero. */
static bool has_wrong_crc(struct kiln_png_chunk chunk)
{
    return kiln_load_be32(chunk.content.data + chunk.content.size) != 0 &&
           !kiln_png_chunk_is_intact(chunk);
}

/* Empty if there is no more data. A last chunk that is cut off gives what it has. */
static struct kiln_span next_piece(struct kiln_png_data *data)
{
    struct kiln_png_chunk chunk;
    while (!data->met_end_chunk && kiln_png_take_chunk(&data->rest, &chunk)) {
        bool is_numbered = data->is_patch && kiln_png_chunk_is(chunk, "fdAT");
        bool is_data = is_numbered || kiln_png_chunk_is(chunk, "IDAT");
        if (is_data || kiln_png_chunk_is(chunk, "IHDR"))
            data->has_wrong_crc |= has_wrong_crc(chunk);
        else if (kiln_png_chunk_is(chunk, "IEND") ||
                 (data->is_patch && kiln_png_chunk_is(chunk, "fcTL")))
            data->met_end_chunk = true;
        else if (!kiln_png_chunk_is(chunk, "PLTE") && !kiln_png_chunk_is_ancillary(chunk))
            data->met_unknown_chunk = true;
        if (data->met_unknown_chunk && !data->options->lenient)
            return (struct kiln_span){0};
        struct kiln_span piece =
            kiln_span_after(chunk.content, is_numbered ? KILN_PNG_SEQUENCE_BYTES : 0);
        if (is_data && piece.size > 0)
            return piece;
    }
    bool is_numbered = data->is_patch && KILN_SPAN_HAS(data->rest, 4, "fdAT");
    if (data->met_end_chunk || !(is_numbered || KILN_SPAN_HAS(data->rest, 4, "IDAT")))
        return (struct kiln_span){0};
    struct kiln_span piece = kiln_span_after(data->rest, CHUNK_HEAD_BYTES);
    piece.size = KILN_MIN(piece.size, kiln_load_be32(data->rest.data));
    data->rest.size = 0;
    return kiln_span_after(piece, is_numbered ? KILN_PNG_SEQUENCE_BYTES : 0);
}

/* Returns whether it got them all. zlib may hold some back although it has taken all its input. */
static bool inflate_bytes(struct kiln_png_data *data, uint8_t *to, size_t count)
{
    z_stream *zlib = &data->zlib;
    zlib->next_out = to;
    zlib->avail_out = (uInt)count;
    while (zlib->avail_out > 0 && data->result == Z_OK) {
        data->result = inflate(zlib, Z_NO_FLUSH);
        if (data->result != Z_BUF_ERROR)
            continue;
        if (kiln_should_stop(data->options->stop))
            break;
        if (data->unfed.size == 0)
            data->unfed = next_piece(data);
        zlib->next_in = (Bytef *)data->unfed.data;
        zlib->avail_in = (uInt)KILN_MIN(data->unfed.size, FEED_BYTES);
        data->unfed = kiln_span_after(data->unfed, zlib->avail_in);
        data->result = zlib->avail_in > 0 ? Z_OK : Z_BUF_ERROR;
    }
    return zlib->avail_out == 0;
}

enum kiln_status kiln_png_data_read(struct kiln_png_data *data, uint8_t *to, size_t count,
                                    struct kiln_error *err)
{
    if (inflate_bytes(data, to, count))
        return KILN_OK;
    if (kiln_should_stop(data->options->stop))
        return kiln_fail_stopped(err);
    if (data->result == Z_MEM_ERROR)
        return kiln_fail_memory(err);
    if (data->result == Z_DATA_ERROR || data->result == Z_NEED_DICT)
        return kiln_fail_damaged(err, KILN_FORMAT_PNG, "its compressed pixels are invalid");
    if (data->met_unknown_chunk)
        return kiln_fail_damaged(err, KILN_FORMAT_PNG, "it has a critical chunk of no known kind");
    if (data->result == Z_STREAM_END || data->met_end_chunk)
        return kiln_fail_damaged(err, KILN_FORMAT_PNG,
                                 "it holds fewer pixels than its header states");
    return kiln_fail_cut_off(err, KILN_FORMAT_PNG);
}

enum kiln_status kiln_png_data_verify(struct kiln_png_data *data, struct kiln_error *err)
{
    uint8_t extra = 0;
    bool holds = !inflate_bytes(data, &extra, 1) && data->result == Z_STREAM_END;
    return holds || !data->has_wrong_crc
               ? KILN_OK
               : kiln_fail_damaged(err, KILN_FORMAT_PNG,
                                   "its pixels match neither of their checksums");
}
