/* Keeps each context supplied with a crew, through faults and recycling, until it leaves. */
#include "workers/front/front.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TRIAL_LINGER_NS KILN_NS_PER_SECOND

enum kiln_status kiln_post_create(struct kiln_pool *pool, uint64_t devices,
                                  struct kiln_account *owner, const char *trial_id,
                                  struct kiln_post **out, struct kiln_error *err)
{
    *out = NULL;
    if (owner && !owner->bodies) {
        enum kiln_status status = kiln_body_arena_create(pool, &owner->bodies, err);
        if (status != KILN_OK)
            return status;
    }
    struct kiln_post *post = *out = malloc(sizeof *post);
    if (!post)
        return kiln_fail_memory(err);
    bool trial = trial_id != NULL;
    *post =
        (struct kiln_post){.devices = devices, .owner = owner, .trial = trial, .serving = trial};
    if (trial)
        snprintf(post->id, sizeof post->id, "%s", trial_id);
    else
        snprintf(post->id, sizeof post->id, "ctx-%" PRIu32, ++pool->posts_made);
    TAILQ_INSERT_TAIL(&pool->posts, post, link);
    kiln_supervisor_poke(pool);
    return KILN_OK;
}

struct kiln_post *kiln_post_find(const struct kiln_pool *pool, const char *id)
{
    struct kiln_post *post;
    TAILQ_FOREACH (post, &pool->posts, link) {
        if (!post->trial && strcmp(post->id, id) == 0)
            break;
    }
    return post;
}

void kiln_post_recycle(struct kiln_pool *pool, struct kiln_post *post)
{
    post->recycling = kiln_post_state(post) == KILN_STATE_READY;
    post->old_crew = post->crew;
    post->crew = NULL;
    post->start_failures = post->losses = 0;
    post->retry_ns = 0;
    KILN_FOREACH_DEVICE (device, post->devices)
        pool->devices[device].counters.recycles++;
    kiln_supervisor_poke(pool);
}

void kiln_post_crew_ready(struct kiln_pool *pool, struct kiln_post *post)
{
    if (post->failed)
        kiln_pool_log(pool, KILN_LOG_INFO, "context_recovered", "The context %s works again.",
                      post->id);
    post->generation++;
    post->start_failures = 0;
    post->failed = post->recycling = false;
}

enum kiln_state kiln_post_state(const struct kiln_post *post)
{
    if (post->leaving || post->old_crew)
        return KILN_STATE_DRAINING;
    if (post->crew && kiln_crew_can_work(post->crew))
        return KILN_STATE_READY;
    return post->failed ? KILN_STATE_FAILED : KILN_STATE_RECOVERING;
}

/* One post of a device at a time, so that the others keep it working. */
static bool is_due_for_recycling(const struct kiln_pool *pool, const struct kiln_post *post,
                                 uint64_t now_ns)
{
    if (post->trial || post->change || pool->draining || kiln_post_state(post) != KILN_STATE_READY)
        return false;
    uint64_t max_jobs = pool->options.recycle_after_jobs;
    uint64_t max_age_ns = pool->options.recycle_after_seconds * KILN_NS_PER_SECOND;
    if (!(max_jobs && post->crew->jobs_done >= max_jobs) &&
        !(max_age_ns && now_ns >= post->crew->since_ns + max_age_ns))
        return false;
    const struct kiln_post *other;
    TAILQ_FOREACH (other, &pool->posts, link) {
        if (other == post || other->trial || !(other->devices & post->devices))
            continue;
        enum kiln_state state = kiln_post_state(other);
        if (state == KILN_STATE_DRAINING || state == KILN_STATE_RECOVERING ||
            (state == KILN_STATE_READY && !other->change &&
             other->crew->since_ns < post->crew->since_ns &&
             (!max_jobs || other->crew->jobs_done >= max_jobs)))
            return false;
    }
    return true;
}

static bool has_lost_its_device(const struct kiln_pool *pool, const struct kiln_post *trial)
{
    const struct kiln_post *post;
    TAILQ_FOREACH (post, &pool->posts, link) {
        if (!post->trial && !post->leaving && post->owner == trial->owner &&
            (post->devices & trial->devices))
            return false;
    }
    return true;
}

static bool trial_is_over(struct kiln_pool *pool, struct kiln_post *post, uint64_t now_ns)
{
    if (!post->leaving && has_lost_its_device(pool, post)) {
        kiln_supervisor_poke(pool); /* its tasks need another */
        return true;
    }
    if (post->crew && kiln_crew_running(post->crew) > 0)
        post->needed_ns = now_ns;
    return post->needed_ns + (post->crew || post->failed ? TRIAL_LINGER_NS : 0) < now_ns;
}

static void drain(struct kiln_pool *pool, struct kiln_crew *crew)
{
    if (crew)
        kiln_crew_advance(pool, crew, KILN_CREW_DRAINING);
}

/* A crew is rebuilt in its host only once the old one is gone. When the host is being replaced too,
 * which takes far longer, the old crew works on until the new one is ready or has failed. */
static void supply(struct kiln_pool *pool, struct kiln_post *post, uint64_t now_ns)
{
    bool overlaps = post->old_crew && post->old_crew->host->retiring && post->start_failures == 0;
    if (!overlaps || (post->crew && post->crew->state != KILN_CREW_STARTING))
        drain(pool, post->old_crew);
    if (post->crew || (post->old_crew && !overlaps))
        return;
    if (now_ns < post->retry_ns) {
        kiln_supervisor_wake_by(pool, post->retry_ns);
        return;
    }
    struct kiln_error err;
    if (kiln_crew_start(pool, post, &err) != KILN_OK)
        kiln_post_note_start_failure(pool, post, &err, false);
}

void kiln_posts_review(struct kiln_pool *pool, uint64_t now_ns)
{
    KILN_FOREACH_SAFE (struct kiln_post, post, &pool->posts, link) {
        post->leaving |= pool->stopping || (post->trial && trial_is_over(pool, post, now_ns));
        if (is_due_for_recycling(pool, post, now_ns))
            kiln_post_recycle(pool, post);

        if (!post->leaving) {
            supply(pool, post, now_ns);
        } else if (!post->crew && !post->old_crew) {
            TAILQ_REMOVE(&pool->posts, post, link);
            free(post);
            kiln_supervisor_poke(pool);
        } else if (!post->has_stranded) {
            drain(pool, post->crew);
            drain(pool, post->old_crew);
        }
    }
}
