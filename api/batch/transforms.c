#include "api/batch/transforms.h"

#include "core/codecs/npy.h"

#include <math.h>

/* A member's file name holds nothing that JSON would need escaped. */
void kiln_transforms_json_add(struct kiln_bytes *json, const struct kiln_member *member)
{
    char numbers[KILN_TRANSFORM_BYTES];
    if (kiln_transform_write(numbers, member->map))
        kiln_bytes_printf(json, "%c\"%s\":[%s]", json->size ? ',' : '{', member->file_name,
                          numbers);
}

void kiln_transforms_json_end(struct kiln_bytes *json)
{
    kiln_bytes_printf(json, "%s}\n", json->size ? "" : "{");
}

void kiln_transforms_npy_begin(struct kiln_bytes *npy, uint32_t count)
{
    kiln_npy_write_header(npy, "f8", (const uint32_t[]){count, 3, 3}, 3);
}

void kiln_transforms_npy_add(struct kiln_bytes *npy, const struct kiln_map *map)
{
    for (int i = 0; i < 9; i++) {
        double number = map ? map->rows[i / 3][i % 3] : NAN;
        kiln_bytes_append(npy, &number, sizeof number);
    }
}
