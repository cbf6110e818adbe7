#include "core/codecs/jpeg/progressive_upload.h"

#include <stdlib.h>

#include "core/codecs/jpeg/decode_tables.h"
#include "core/codecs/jpeg/progressive_ac.h"
#include "core/codecs/jpeg/progressive_dc.h"

/* An index holds twice a bit's position in 32 bits, and offsets have 32 bits too. */
#define MAX_FILE_BYTES (250 * KILN_MIB)
#define MAX_UPLOAD_BYTES UINT32_MAX

enum {
    /* Memory is planned before the scans are known, for a block that is in so many AC scans on
     * average. Encoders put it in two to five. */
    PLANNED_BANDS = 8,
    COEFFICIENT_BITS = 15, /* without the sign */
};

struct upload_writer {
    struct kiln_jpeg_progression file;
    struct kiln_jpeg_progressive_header header;
    uint8_t *upload;
    struct kiln_jpeg_ac_scan *ac_scans;
    uint32_t ac_count;
    uint32_t bands_added[KILN_JPEG_COMPONENTS];
    uint64_t *nonzero[KILN_JPEG_COMPONENTS];
    struct kiln_jpeg_byte_places byte_places;
};

static uint64_t padded_blocks(const struct kiln_jpeg_picture *picture)
{
    return (uint64_t)picture->mcu_count * picture->mcu_blocks;
}

static uint64_t dc_offset_bytes(uint64_t data_bytes)
{
    return kiln_round_up(sizeof(struct kiln_jpeg_progressive_header) + data_bytes +
                             KILN_JPEG_SCAN_PADDING_BYTES,
                         sizeof(uint32_t));
}

static uint64_t dc_bytes(const struct kiln_jpeg_picture *picture)
{
    return kiln_round_up(padded_blocks(picture) * sizeof(int16_t), sizeof(uint32_t));
}

static uint64_t planned_upload_bytes(const struct kiln_jpeg_picture *picture, size_t file_bytes)
{
    return dc_offset_bytes(file_bytes) + dc_bytes(picture) +
           KILN_JPEG_MAX_PROGRESSION_SCANS * sizeof(struct kiln_jpeg_huffman) +
           PLANNED_BANDS * sizeof(uint32_t) * padded_blocks(picture);
}

uint64_t kiln_jpeg_progressive_upload_bytes(struct kiln_span file)
{
    struct kiln_jpeg_segments segments;
    struct kiln_jpeg_picture picture;
    if (!kiln_jpeg_segments_open(file, &segments, &picture) || !segments.is_progressive)
        return 0;
    return planned_upload_bytes(&picture, file.size) + padded_blocks(&picture) * sizeof(uint64_t) +
           KILN_JPEG_MAX_PROGRESSION_SCANS * sizeof(struct kiln_jpeg_ac_scan);
}

/* Gives everything its place. Returns the size of the upload, or 0 if the file is not taken. */
static uint64_t lay_out(struct upload_writer *writer, size_t file_bytes)
{
    const struct kiln_jpeg_progression *file = &writer->file;
    struct kiln_jpeg_progressive_header *header = &writer->header;
    uint64_t data_bytes = 0;
    for (uint32_t i = 0; i < file->scan_count; i++)
        data_bytes += file->scans[i].data.size;
    header->dc_offset_bytes = (uint32_t)dc_offset_bytes(data_bytes);

    uint64_t bytes = header->dc_offset_bytes + dc_bytes(&file->picture);
    for (uint32_t i = 0; i < file->scan_count; i++) {
        const struct kiln_jpeg_progression_scan *scan = &file->scans[i];
        uint32_t component = scan->components[0];
        uint32_t blocks = kiln_jpeg_plane_blocks(&file->picture, component);
        if (scan->first == 0 && scan->data.size < blocks / 8) /* each takes at least a bit */
            return 0;
        if (scan->first == 0)
            continue;
        if (header->band_counts[component] == KILN_JPEG_MAX_BANDS)
            return 0;
        header->bands[component][header->band_counts[component]++] = (struct kiln_jpeg_band){
            .first = scan->first,
            .last = scan->last,
            .shift = scan->shift,
            .refines = scan->refines,
            .table_offset_bytes = (uint32_t)bytes,
            .index_offset_bytes = (uint32_t)(bytes + sizeof(struct kiln_jpeg_huffman)),
        };
        bytes += sizeof(struct kiln_jpeg_huffman) + blocks * sizeof(uint32_t);
    }
    bool fits =
        bytes <= planned_upload_bytes(&file->picture, file_bytes) && bytes <= MAX_UPLOAD_BYTES;
    return fits ? bytes : 0;
}

static bool add_ac_scan(struct upload_writer *writer, const struct kiln_jpeg_progression_scan *scan,
                        const struct kiln_jpeg_walk *walk)
{
    uint32_t component = scan->components[0];
    struct kiln_jpeg_band band = writer->header.bands[component][writer->bands_added[component]++];
    struct kiln_jpeg_huffman *table =
        (struct kiln_jpeg_huffman *)(writer->upload + band.table_offset_bytes);
    writer->ac_scans[writer->ac_count++] = (struct kiln_jpeg_ac_scan){
        .walk = *walk,
        .band = band,
        .table = table,
        .byte_places = &writer->byte_places,
        .nonzero = writer->nonzero[component],
        .index = (uint32_t *)(writer->upload + band.index_offset_bytes),
    };
    uint32_t max_value_bits = scan->refines ? 1 : COEFFICIENT_BITS - scan->shift;
    return kiln_jpeg_band_huffman_build(scan->tables[0], max_value_bits, table);
}

static bool walk_scans(struct upload_writer *writer, const struct kiln_stop *stop)
{
    const struct kiln_jpeg_progression *file = &writer->file;
    int16_t *dc = (int16_t *)(writer->upload + writer->header.dc_offset_bytes);
    size_t offset_bytes = sizeof writer->header;
    for (uint32_t i = 0; i < file->scan_count; i++) {
        const struct kiln_jpeg_progression_scan *scan = &file->scans[i];
        struct kiln_jpeg_walk walk;
        if (!kiln_jpeg_walk_start(&walk, &file->picture, scan, writer->upload, offset_bytes, stop))
            return false;
        if (scan->first == 0 ? !kiln_jpeg_walk_dc(&walk, &file->picture, scan, dc)
                             : !add_ac_scan(writer, scan, &walk))
            return false;
        offset_bytes += scan->data.size;
    }
    return kiln_jpeg_walk_ac(writer->ac_scans, writer->ac_count);
}

/* `sets` has room for every block. It and the upload start as zeros. */
static bool write_upload(struct upload_writer *writer, uint64_t *sets, const struct kiln_stop *stop)
{
    const struct kiln_jpeg_picture *picture = &writer->file.picture;
    for (uint32_t i = 0; i < picture->component_count; i++) {
        writer->nonzero[i] = sets;
        sets += kiln_jpeg_plane_blocks(picture, i);
        if (!kiln_jpeg_dequantise_build(picture->components[i].quantisers,
                                        writer->header.tables.dequantise[i]))
            return false;
    }
    memcpy(writer->upload, &writer->header, sizeof writer->header);
    kiln_jpeg_byte_places_build(&writer->byte_places);
    return walk_scans(writer, stop);
}

bool kiln_jpeg_progressive_upload_write(struct kiln_span file, const struct kiln_stop *stop,
                                        struct kiln_bytes *out)
{
    struct upload_writer writer = {0};
    if (file.size > MAX_FILE_BYTES || !kiln_jpeg_progression_parse(file, stop, &writer.file))
        return false;
    size_t bytes = lay_out(&writer, file.size);
    if (bytes == 0)
        return false;

    writer.upload = calloc(bytes, 1);
    uint64_t *sets = calloc(padded_blocks(&writer.file.picture), sizeof *sets);
    writer.ac_scans = malloc(writer.file.scan_count * sizeof *writer.ac_scans);
    bool is_written = writer.upload && sets && writer.ac_scans && write_upload(&writer, sets, stop);
    free(writer.ac_scans);
    free(sets);
    if (is_written)
        *out = (struct kiln_bytes){.data = writer.upload, .size = bytes, .capacity = bytes};
    else
        free(writer.upload);
    return is_written;
}
