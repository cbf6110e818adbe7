/* Files that cmake/EmbedFiles.cmake builds into the binary. */
#ifndef KILN_CORE_BASE_EMBEDDED_H
#define KILN_CORE_BASE_EMBEDDED_H

#include "core/base/bytes.h"

/* A list of these ends with a NULL name. */
struct kiln_embedded_file {
    const char *name; /* without its folder */
    struct kiln_span content;
};

#endif
