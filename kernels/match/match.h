/* Finds a template by zero-mean normalised correlation (Lewis, "Fast Template Matching", Vision
 * Interface, 1995). The template is called the pattern here, since CUDA reserves the other word.
 *
 * 1. Both images become 16-bit levels, whose sums are exact (sums.h).
 * 2. The image is cut into overlapping tiles, and each is correlated with the pattern by a Fourier
 *    transform (fourier.h). So the work hardly depends on the pattern's size.
 * 3. Sliding sums give the variance under each place of the pattern, which turns the correlation
 *    there into a score (sums.h).
 * 4. The best score of each neighbourhood is a match (peaks.h). */
#ifndef KILN_KERNELS_MATCH_MATCH_H
#define KILN_KERNELS_MATCH_MATCH_H

#include "kernels/common/atomics.h"
#include "kernels/common/maths.h"

#define KILN_MATCH_GROUP_X 32
#define KILN_MATCH_GROUP_Y 4
#define KILN_MATCH_GROUP 64        /* of the kernels with one dimension */
#define KILN_MATCH_STRIP_ROWS 128  /* that a thread of match_count takes */
#define KILN_MATCH_MAX_SIDE 65535U /* which, like the pixels, keeps sums and keys in 64 bits */
#define KILN_MATCH_MAX_PIXELS (1U << 28)

/* Of a whole image. It starts zeroed, and threads add to it with 32-bit atomics. */
struct kiln_match_census {
    uint32_t sum[2], squares[2]; /* of the levels, low word first */
};

/* Tiles are numbered by rows. Two share a plane: one as its real part, and one as its imaginary. */
struct kiln_tiling_params {
    struct kiln_shape image; /* the levels, or the correlations */
    uint32_t width, height;  /* powers of two, from 8 */
    uint32_t step_x, step_y; /* between tiles, and the size of what each gives */
    uint32_t across;
    uint32_t first_tile, planes;
    float scale;
};

/* Planes of `length` rows and `lanes` columns. A transform runs down the columns. */
struct kiln_fourier_params {
    uint32_t length, lanes, planes;
    uint32_t span;      /* of the rows that this pass transforms together */
    uint32_t root_step; /* the span's root of unity is at this place in the table */
    uint32_t inverse;
};

/* Scores are made in bands of rows, which bounds the memory of the sums. */
struct kiln_scoring_params {
    struct kiln_shape image, pattern, scores;
    uint32_t first_row, rows;
    uint32_t band_rows; /* of every band before this one */
    uint32_t run;       /* scores that a thread makes */
};

struct kiln_peak_params {
    struct kiln_shape pattern, scores;
    int32_t reach_x, reach_y; /* of a neighbourhood, on each side */
    uint32_t capacity;        /* of the list */
    float min_score;
};

/* The list is a word that counts all matches, and then the best of them. */
struct kiln_match {
    float x, y, right, bottom;
    float score;
};

#ifdef KILN_HOST_COMPILER
#include "kernels/common/kernel.h"

/* Its parameter is the shape of the levels. Buffers: the levels and their census. A thread takes a
 * strip of a column. */
extern const struct kiln_kernel kiln_kernel_match_count;

/* In these five, threads are laid out like the planes' elements, or the butterflies'. */
extern const struct kiln_kernel kiln_kernel_match_cut_tiles;   /* levels, census, planes */
extern const struct kiln_kernel kiln_kernel_match_butterflies; /* planes, roots of unity */
extern const struct kiln_kernel kiln_kernel_match_transpose;   /* planes, target */
extern const struct kiln_kernel kiln_kernel_match_multiply;    /* planes, the pattern's plane */
extern const struct kiln_kernel kiln_kernel_match_join_tiles;  /* planes, correlations */

/* Buffers: the levels and the band's sums. A thread takes a column. */
extern const struct kiln_kernel kiln_kernel_match_sum_columns;
/* Buffers: the band's sums, the image's census, the pattern's, and the correlations, which become
 * scores. A thread takes a run of a row. */
extern const struct kiln_kernel kiln_kernel_match_score;

/* Buffers: the scores, the keys and the list, whose count starts at 0. A group takes a cell. */
extern const struct kiln_kernel kiln_kernel_match_peaks;
/* Buffers: the sorted keys and the list. A thread writes a match. */
extern const struct kiln_kernel kiln_kernel_match_list;
#endif

#endif
