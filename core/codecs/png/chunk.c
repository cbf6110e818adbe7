#include "core/codecs/png/png.h"

#include <libdeflate.h>

bool kiln_png_chunk_is_intact(struct kiln_png_chunk chunk)
{
    return libdeflate_crc32(0, chunk.name, 4 + chunk.content.size) ==
           kiln_load_be32(chunk.content.data + chunk.content.size);
}

bool kiln_png_chunk_is_ancillary(struct kiln_png_chunk chunk)
{
    for (int i = 0; i < 4; i++) {
        int small = i == 0 ? chunk.name[i] : chunk.name[i] | 0x20;
        if (small < 'a' || small > 'z')
            return false;
    }
    return true;
}
