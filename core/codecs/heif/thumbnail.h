/* The small picture that a HEIC or AVIF file may hold beside its main one. */
#ifndef KILN_CORE_CODECS_HEIF_THUMBNAIL_H
#define KILN_CORE_CODECS_HEIF_THUMBNAIL_H

#include "core/base/bytes.h"

/* Fills the empty *start with what must replace as many bytes at the file's start, for decoders to
 * take the thumbnail as the main picture. It stays empty if the file has none. */
void kiln_heif_promote_thumbnail(struct kiln_span file, struct kiln_bytes *start);

#endif
