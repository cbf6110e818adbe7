/* Which posts may run which tasks. */
#include "workers/front/front.h"

static const struct kiln_account *owner_wanted(const struct kiln_account *account)
{
    return account->dedicated ? account : NULL;
}

static bool is_meant_for(const struct kiln_post *post, const struct kiln_account *account,
                         uint64_t devices)
{
    return post->serving && !post->leaving && (post->devices & devices) &&
           post->owner == owner_wanted(account);
}

/* Whether the post is one that the account's jobs on those devices can count on. */
static bool is_home(const struct kiln_post *post, const struct kiln_account *account,
                    uint64_t devices)
{
    return is_meant_for(post, account, devices) && !post->trial && !post->failed;
}

enum kiln_status kiln_routing_check(const struct kiln_pool *pool,
                                    const struct kiln_account *account, uint64_t devices,
                                    struct kiln_error *err)
{
    const struct kiln_post *failed = NULL;
    const struct kiln_post *post;
    TAILQ_FOREACH (post, &pool->posts, link) {
        if (is_home(post, account, devices))
            return KILN_OK;
        if (is_meant_for(post, account, devices) && !post->trial)
            failed = post;
    }

    struct kiln_device_names names =
        kiln_inventory_name(&pool->inventory, failed ? failed->devices : devices);
    if (failed)
        return kiln_fail(err, KILN_NO_DEVICE,
                         "The device %s has failed, and is being tried again. An operator can see "
                         "why at /v1/devices.",
                         names.text);
    if (devices == UINT64_MAX)
        return kiln_fail(err, KILN_NO_DEVICE,
                         "No device is attached. An operator can attach one at /v1/devices.");
    return kiln_fail(err, KILN_NO_DEVICE,
                     "No context that may run your jobs is attached to %s. Leave `device` out, or "
                     "have an operator attach it.",
                     names.text);
}

bool kiln_task_needs_trial(const struct kiln_task *task)
{
    return task->suspect || task->account->slowed_until_ns != 0;
}

static bool can_see_out(const struct kiln_post *post, const struct kiln_task *task)
{
    return post->leaving && post->serving && !post->trial && (post->devices & task->devices) &&
           (post->owner ? post->owner == task->account : !task->account->dedicated);
}

bool kiln_post_accepts(const struct kiln_post *post, const struct kiln_task *task)
{
    if (task->stranded)
        return can_see_out(post, task);
    return is_meant_for(post, task->account, task->devices) &&
           post->trial == kiln_task_needs_trial(task);
}

/* Accepted work is finished: a leaving post stays for the tasks that nothing else can run. */
static bool delay_a_departure(struct kiln_pool *pool, const struct kiln_task *task)
{
    bool found = false;
    struct kiln_post *post;
    TAILQ_FOREACH (post, &pool->posts, link) {
        if (can_see_out(post, task) && post->crew && kiln_crew_can_work(post->crew))
            found = post->has_stranded = true;
    }
    return found;
}

/* By choice on the device where the task last ran, so that it troubles no other. */
static struct kiln_post *find_trial_post(struct kiln_pool *pool, const struct kiln_task *task)
{
    uint64_t last = task->attempts > 0 ? kiln_device_bit(task->device) : 0;
    const struct kiln_post *home = NULL;
    struct kiln_post *post;
    TAILQ_FOREACH (post, &pool->posts, link) {
        if (post->trial && is_meant_for(post, task->account, task->devices))
            return post;
        if (is_home(post, task->account, task->devices) &&
            (!home || (post->devices & ~home->devices & last)))
            home = post;
    }
    if (!home)
        return NULL;
    uint64_t choices = home->devices & task->devices;
    uint64_t device = choices & last ? last : kiln_device_bit(kiln_first_device(choices));
    struct kiln_error err;
    return kiln_post_create(pool, device, home->owner, home->id, &post, &err) == KILN_OK ? post
                                                                                         : NULL;
}

static void arrange_trial(struct kiln_pool *pool, struct kiln_task *task, uint64_t now_ns)
{
    struct kiln_post *post = find_trial_post(pool, task);
    if (post && !post->failed) {
        post->needed_ns = now_ns;
        return;
    }
    /* The device takes no second process, as in exclusive mode, so the ordinary host must do. */
    task->account->slowed_until_ns = 0;
    task->suspect = false;
}

static void review_task(struct kiln_pool *pool, struct kiln_task *task, uint64_t now_ns)
{
    struct kiln_error err;
    if (pool->stopping) {
        kiln_fail(&err, KILN_DRAINING, "The server shut down before the job's turn. Try again.");
        kiln_task_fail(task, &err);
        return;
    }
    if (task->deadline_ns <= now_ns) {
        kiln_fail(&err, KILN_DEADLINE_EXCEEDED,
                  "The job's time ran out while it waited for a worker. Raise `timeout_ms`, or "
                  "send fewer jobs at once.");
        kiln_task_fail(task, &err);
        return;
    }

    task->stranded = kiln_routing_check(pool, task->account, task->devices, &err) != KILN_OK;
    if (task->stranded && !delay_a_departure(pool, task)) {
        kiln_task_fail(task, &err);
        return;
    }
    if (task->stranded && task->place == KILN_TASK_QUEUED) {
        kiln_task_dequeue(task);
        kiln_task_enqueue(task);
    }
    if (!task->stranded && kiln_task_needs_trial(task))
        arrange_trial(pool, task, now_ns);
    kiln_supervisor_wake_by(pool, task->deadline_ns);
}

void kiln_routing_review(struct kiln_pool *pool, uint64_t now_ns)
{
    struct kiln_post *post;
    TAILQ_FOREACH (post, &pool->posts, link)
        post->has_stranded = false;

    KILN_FOREACH_SAFE (struct kiln_task, task, &pool->aside, link)
        review_task(pool, task, now_ns);
    KILN_FOREACH_SAFE (struct kiln_flow, flow, &pool->fair.flows, link) {
        struct kiln_account *account = (struct kiln_account *)flow;
        KILN_FOREACH_SAFE (struct kiln_task, task, &account->queue, link)
            review_task(pool, task, now_ns);
    }
}
