/* The parts of the GIF codec. Kiln walks the blocks itself, and giflib does the compression. */
#ifndef KILN_CORE_CODECS_GIF_GIF_H
#define KILN_CORE_CODECS_GIF_GIF_H

#include <gif_lib.h>

#include "core/codecs/canvas.h"
#include "core/codecs/common.h"
#include "core/codecs/frames.h"

enum {
    KILN_GIF_TICK_US = 10000,
};

/* A place in a file, with what its blocks so far have said. */
struct kiln_gif_walk {
    struct kiln_span rest;
    uint32_t width, height; /* of the canvas; final once the first frame is taken */
    uint32_t frames;
    uint32_t plays;
    struct kiln_span icc_blocks;
};

struct kiln_gif_frame {
    struct kiln_patch patch;
    struct kiln_rectangle stored; /* which may reach outside the canvas */
    int transparent_index;        /* or NO_TRANSPARENT_COLOR */
    struct kiln_span data;        /* from its descriptor's fields to the end of the file */
};

struct kiln_gif_walk kiln_gif_walk_start(struct kiln_span file);

/* False if there are no more. */
bool kiln_gif_take_frame(struct kiln_gif_walk *walk, struct kiln_gif_frame *frame);

extern const struct kiln_frame_reader kiln_gif_reader;
extern const struct kiln_frame_writer kiln_gif_writer;

enum kiln_status kiln_gif_decode(struct kiln_span file, const struct kiln_decode_options *options,
                                 const struct kiln_bitmap *pixels, struct kiln_error *err);

#endif
