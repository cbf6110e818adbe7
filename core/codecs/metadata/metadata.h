/* The EXIF and XMP that a reply keeps. Both are written anew from what may stay, so that no stray
 * byte of the input can carry a place or a preview into the reply. */
#ifndef KILN_CORE_CODECS_METADATA_METADATA_H
#define KILN_CORE_CODECS_METADATA_METADATA_H

#include "core/codecs/codec.h"

struct kiln_metadata {
    struct kiln_bytes bytes; /* the EXIF, and then the XMP */
    size_t exif_bytes;
};

/* About the most that kiln_metadata_read takes beside the header. Expat keeps a record for each
 * element that is open. */
#define KILN_METADATA_WORKING_BYTES (48 * KILN_MAX_KEPT_METADATA_BYTES)

/* Not trusted, whatever the file's format. Free the bytes whatever the outcome. */
KILN_MUST_CHECK enum kiln_status kiln_metadata_read(struct kiln_span file,
                                                    struct kiln_reading reading,
                                                    enum kiln_metadata_level level,
                                                    struct kiln_metadata *out,
                                                    struct kiln_error *err);

/* False only if the file is sure to give nothing at KILN_METADATA_COPYRIGHT. Quick, and trusted. */
bool kiln_metadata_may_name_owner(struct kiln_span file);

/* Each appends what the level keeps, which is nothing of a block that is malformed. The first
 * stops soon after KILN_MAX_KEPT_METADATA_BYTES. Check `out->failed` for lack of memory. */
void kiln_exif_filter(struct kiln_span exif, enum kiln_metadata_level level,
                      struct kiln_bytes *out);
void kiln_xmp_filter(struct kiln_span xmp, enum kiln_metadata_level level, struct kiln_bytes *out);

#endif
