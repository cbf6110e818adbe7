#include "core/device/programs.h"

#include <stdlib.h>

struct kiln_loaded {
    const void *description; /* a kiln_program or a kiln_kernel */
    void *handle;            /* NULL until it has loaded */
    struct kiln_loaded *next;
};

static struct kiln_loaded *entry_for(struct kiln_loaded **list, const void *description)
{
    while (*list && (*list)->description != description)
        list = &(*list)->next;
    if (!*list && (*list = calloc(1, sizeof **list)))
        (*list)->description = description;
    return *list;
}

static enum kiln_status load_kernel(struct kiln_context *context, const struct kiln_kernel *kernel,
                                    void **out, struct kiln_error *err)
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

enum kiln_status kiln_programs_find(struct kiln_context *context, const struct kiln_kernel *kernel,
                                    void **out, struct kiln_error *err)
{
    struct kiln_loaded *entry = entry_for(&context->kernels, kernel);
    if (!entry)
        return kiln_fail_memory(err);
    enum kiln_status status =
        entry->handle ? KILN_OK : load_kernel(context, kernel, &entry->handle, err);
    *out = entry->handle;
    return status;
}

static void unload(struct kiln_context *context, struct kiln_loaded **list,
                   void (*destroy)(struct kiln_context *context, void *handle))
{
    while (*list) {
        struct kiln_loaded *entry = *list;
        *list = entry->next;
        if (entry->handle && destroy)
            destroy(context, entry->handle);
        free(entry);
    }
}

void kiln_programs_unload(struct kiln_context *context)
{
    unload(context, &context->kernels, context->backend->kernel_destroy);
    unload(context, &context->programs, context->backend->program_destroy);
    context->stats.programs = 0;
}
