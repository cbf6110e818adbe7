/* Decides which inputs become sRGB. That happens on the CPU, straight after decoding, so that the
 * steps see the same space that backgrounds and overlays are given in. */
#include <string.h>

#include "core/codecs/icc.h"
#include "core/job/job_state.h"

static struct kiln_span profile_of(const struct kiln_job *job, enum kiln_part part)
{
    return kiln_bytes_span(&job->inputs[part].header.icc);
}

/* Whether the format alone turns a picture that has a profile into one that it does not suit. The
 * results of npy, of analyses and of operations that give grey come from the file's own samples. */
static bool reply_loses_profile(const struct kiln_job *job)
{
    struct kiln_span icc = profile_of(job, KILN_PART_IMAGE);
    return !kiln_job_ends_in_analysis(job) && job->writer->carries_icc &&
           kiln_icc_fits(icc, job->picture) && !kiln_icc_fits(icc, job->written);
}

static void convert(struct kiln_input *input)
{
    if (input->header.icc.size == 0 || !input->views[KILN_VIEW_WHOLE].needed)
        return;
    input->to_srgb = !kiln_icc_is_srgb(kiln_bytes_span(&input->header.icc));
    input->on_cpu |= input->to_srgb;
}

void kiln_job_plan_color(struct kiln_job *job)
{
    job->in_srgb = job->spec->to_srgb || reply_loses_profile(job);
    if (job->in_srgb) {
        convert(&job->inputs[KILN_PART_IMAGE]);
        convert(&job->inputs[KILN_PART_NEXT]);
    }
    struct kiln_span base = profile_of(job, KILN_PART_IMAGE);
    struct kiln_span overlay = profile_of(job, KILN_PART_OVERLAY);
    if (overlay.size > 0 && (job->in_srgb || base.size != overlay.size ||
                             memcmp(base.data, overlay.data, base.size) != 0))
        convert(&job->inputs[KILN_PART_OVERLAY]);
}
