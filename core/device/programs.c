#include "core/device/programs.h"

#include <stdlib.h>

struct kiln_loaded {
    const void *description;  /* a kiln_program or a kiln_kernel */
    void *handle;             /* NULL until it has loaded */
    uint32_t resident_groups; /* of a kernel; 0 until counted */
    struct kiln_loaded *next;
};

/* It moves to the front, since the self-test loads every kernel and jobs use a few. */
static struct kiln_loaded *entry_for(struct kiln_loaded **list, const void *description)
{
    struct kiln_loaded **link = list;
    while (*link && (*link)->description != description)
        link = &(*link)->next;
    struct kiln_loaded *entry = *link ? *link : calloc(1, sizeof *entry);
    if (!entry)
        return NULL;
    entry->description = description;
    *link = entry->next;
    entry->next = *list;
    return *list = entry;
}

static enum kiln_status load_kernel(struct kiln_device_context *context,
                                    const struct kiln_kernel *kernel, void **out,
                                    struct kiln_error *err)
{
    struct kiln_loaded *program = entry_for(&context->programs, kernel->program);
    if (!program)
        return kiln_fail_memory(err);
    if (!program->handle) {
        enum kiln_status status =
            context->backend->program_create(context, kernel->program, &program->handle, err);
        if (status != KILN_OK)
            return status;
        context->stats.programs++;
    }
    return context->backend->kernel_create(context, program->handle, kernel->name, out, err);
}

static enum kiln_status count_resident_groups(struct kiln_device_context *context,
                                              struct kiln_loaded *entry, struct kiln_error *err)
{
    const struct kiln_kernel *kernel = entry->description;
    uint32_t in_a_unit = 0;
    enum kiln_status status = context->backend->count_resident_groups(
        context, entry->handle, kernel->group[0] * kernel->group[1], &in_a_unit, err);
    if (status == KILN_OK)
        entry->resident_groups =
            KILN_MAX(in_a_unit, 1) * KILN_MAX(context->device->compute_units, 1);
    return status;
}

enum kiln_status kiln_programs_find(struct kiln_device_context *context,
                                    const struct kiln_kernel *kernel, struct kiln_function *out,
                                    struct kiln_error *err)
{
    struct kiln_loaded *entry = entry_for(&context->kernels, kernel);
    if (!entry)
        return kiln_fail_memory(err);
    enum kiln_status status =
        entry->handle ? KILN_OK : load_kernel(context, kernel, &entry->handle, err);
    if (status == KILN_OK && context->device->times_groups && entry->resident_groups == 0)
        status = count_resident_groups(context, entry, err);
    *out = (struct kiln_function){entry->handle, entry->resident_groups};
    return status;
}

static void unload(struct kiln_device_context *context, struct kiln_loaded **list,
                   void (*destroy)(struct kiln_device_context *context, void *handle))
{
    while (*list) {
        struct kiln_loaded *entry = *list;
        *list = entry->next;
        if (entry->handle && destroy)
            destroy(context, entry->handle);
        free(entry);
    }
}

void kiln_programs_unload(struct kiln_device_context *context)
{
    unload(context, &context->kernels, context->backend->kernel_destroy);
    unload(context, &context->programs, context->backend->program_destroy);
    context->stats.programs = 0;
}
