/* Takes a job through the frames or pages of its image, one at a time.
 *
 * Each output *picks* the file's still picture, one frame, or all. Outputs with the same pick form
 * a *round*, which is planned and run as if the job had no others. A round goes through an
 * animation in *passes*: one for each step in a chain that must survey all frames, and one or more
 * to write. Pages differ, so each is planned anew. Before any pixel is allocated, a *rehearsal*
 * makes all these plans, for the limits and the job's memory. */
#ifndef KILN_CORE_JOB_SEQUENCE_H
#define KILN_CORE_JOB_SEQUENCE_H

#include "core/codecs/frames.h"

/* Rounds run in this order. Frame N is the pick N + 1. */
#define KILN_PICK_STILL 0U
#define KILN_PICK_ALL UINT32_MAX

/* Zeroed for a job whose outputs are all stills. */
struct kiln_sequence {
    bool is_used;
    bool is_rehearsal;
    uint32_t pick;  /* of this round */
    uint32_t frame; /* or page, that the steps are to run on */

    struct kiln_frame_source source;
    uint32_t frames_read; /* in this pass */
    uint64_t duration_us; /* of the last of them */

    /* Of the plans so far. */
    uint64_t work_ns;     /* in the rehearsal */
    uint64_t page_pixels; /* likewise */
    uint64_t peak_bytes;  /* beside the files */
};

/* For the highest quality at which a file fits in `max_bytes`. */
struct kiln_quality_search {
    int quality; /* to try next; 0 before the search and after it */
    int fitting; /* the highest so far, or 0 */
    int too_high;
    struct kiln_bytes best; /* the file at `fitting` */
};

/* What an output keeps from one plan to the next. */
struct kiln_output_progress {
    uint32_t pick;
    bool is_done;
    bool has_previewed;
    struct kiln_frame_sink sink;
    struct kiln_quality_search search;
    uint64_t frame_bytes; /* the most that any plan gave a frame of its file */
    uint64_t room_bytes;  /* that a file of all frames may reach without asking again */
};

enum kiln_sequence_step {
    KILN_SEQUENCE_RUN,  /* the same plan, on `frame` */
    KILN_SEQUENCE_PLAN, /* another round or page */
    KILN_SEQUENCE_END,
};

struct kiln_job;
struct kiln_job_output;

/* picks.c */

/* Once the first headers are read: gives each output its pick, and starts the rehearsal. */
enum kiln_status kiln_job_pick_frames(struct kiln_job *job);

/* sequence.c */

/* Whether this round reads its image through a frame reader, and whether it reads every frame so.
 */
bool kiln_sequence_reads_frames(const struct kiln_job *job);
bool kiln_sequence_is_animated(const struct kiln_job *job);
/* The page whose header this round needs now. */
uint32_t kiln_sequence_page(const struct kiln_job *job);

/* Goes back to the first round, and drops all that was written. */
void kiln_sequence_restart(struct kiln_job *job);
/* After each plan of the rehearsal. Once that has ended, the job is back at its first round. */
void kiln_sequence_rehearse_next(struct kiln_job *job);
/* Starts the next pass. */
void kiln_sequence_rewind(struct kiln_job *job);
/* Once this round's outputs have all had the frame, and before the stream's reset. */
enum kiln_sequence_step kiln_sequence_advance(struct kiln_job *job);

/* On any thread. Reads one frame, which comes before `frame` while the job is still seeking. */
enum kiln_status kiln_sequence_read(struct kiln_job *job, const struct kiln_decode_options *options,
                                    const struct kiln_bitmap *pixels);
/* For an output that picks all: the place in its file of the frame that it has now. */
struct kiln_frame kiln_sequence_frame(const struct kiln_job *job,
                                      const struct kiln_job_output *output);

/* sequence_costs.c. Each is for a job that is planned. */

/* Applies the limit on pixels to all frames together. */
enum kiln_status kiln_sequence_check_pixels(struct kiln_job *job);
/* The job's work so far, from what this plan takes for one picture's steps and for its outputs. */
uint64_t kiln_sequence_count_work(struct kiln_job *job, uint64_t steps_ns, uint64_t outputs_ns);
/* After a frame is written. True if a file has outgrown its room, which is now larger. */
bool kiln_sequence_grow_rooms(struct kiln_job *job);
/* Raises the job's memory and reply to hold this plan beside every file. */
void kiln_sequence_estimate(struct kiln_job *job);

#endif
