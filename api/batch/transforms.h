/* A batch's Kiln-Transform values, for the replies that have no header for each file. */
#ifndef KILN_API_BATCH_TRANSFORMS_H
#define KILN_API_BATCH_TRANSFORMS_H

#include "api/package.h"

/* No other file of a reply has a leading dot. */
#define KILN_TRANSFORMS_FILE_NAME ".transforms.json"

/* A JSON object, with a matrix for each member that has one, by its file name. It starts empty. */
void kiln_transforms_json_add(struct kiln_bytes *json, const struct kiln_member *member);
void kiln_transforms_json_end(struct kiln_bytes *json);

/* An npy array of `count` matrices. A NULL map gives NaNs. */
void kiln_transforms_npy_begin(struct kiln_bytes *npy, uint32_t count);
void kiln_transforms_npy_add(struct kiln_bytes *npy, const struct kiln_map *map);

#endif
