/* Turns an image's URL into a job, once its source has arrived. */
#ifndef KILN_API_IMGPROXY_COMPILE_H
#define KILN_API_IMGPROXY_COMPILE_H

#include "api/imgproxy/url.h"
#include "api/request.h"

/* The source's codec if the URL asks for its very bytes, and those are of a raster format. No other
 * file is ever passed on, as a browser might run it. */
const struct kiln_codec *kiln_image_url_passes(const struct kiln_image_url *url,
                                               struct kiln_span source);

/* Fills the empty *start with what must replace the source's start in the job's body, if anything.
 */
void kiln_image_url_amend(const struct kiln_image_url *url, struct kiln_span source,
                          struct kiln_bytes *start);

/* The file that must follow the source in the job's body; it may be empty. */
struct kiln_span kiln_image_url_watermark(const struct kiln_image_url *url);

/* Of `terms`, only the limits are read. On success the caller frees *out. */
KILN_MUST_CHECK enum kiln_status kiln_image_url_compile(const struct kiln_image_url *url,
                                                        struct kiln_span source,
                                                        const struct kiln_job_call *terms,
                                                        struct kiln_job_spec **out,
                                                        struct kiln_error *err);

#endif
