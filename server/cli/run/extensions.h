/* What a file's name, and a result's bytes, say of its format. */
#ifndef KILN_SERVER_CLI_RUN_EXTENSIONS_H
#define KILN_SERVER_CLI_RUN_EXTENSIONS_H

#include "core/base/bytes.h"

/* The length of a path without its extension, if that is an image's; else all of it. */
size_t kiln_stem_length(const char *path);

/* Whether `spelling`, such as "JPEG", means the same as a result's extension, such as "jpg". */
bool kiln_extension_means(const char *spelling, const char *extension);

/* Without a dot. NULL if the bytes are neither an image nor JSON that was expected. */
const char *kiln_extension_of_result(struct kiln_span content, bool may_be_json);

#endif
