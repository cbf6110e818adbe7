#include <string.h>

#include "core/device/opencl/opencl_driver.h"
#include "core/job/selftest.h"
#include "support/support.h"

/* Stands in for a context's OpenCL back end. */
struct census {
    struct kiln_backend backend;
    KILN_SYMBOL_POINTER(clGetProgramInfo)
    size_t kernels_in_programs;
    size_t kernels_loaded;
};

static enum kiln_status count_program(struct kiln_device_context *context,
                                      const struct kiln_program *program, void **out,
                                      struct kiln_error *err)
{
    struct census *census = (struct census *)context->backend;
    enum kiln_status status = context->driver->backend->program_create(context, program, out, err);
    size_t count = 0;
    if (status == KILN_OK)
        status = KILN_OPENCL_CALL(census, err, clGetProgramInfo, *out, CL_PROGRAM_NUM_KERNELS,
                                  sizeof count, &count, NULL);
    census->kernels_in_programs += count;
    return status;
}

static enum kiln_status count_kernel(struct kiln_device_context *context, void *program,
                                     const char *name, void **out, struct kiln_error *err)
{
    ((struct census *)context->backend)->kernels_loaded++;
    return context->driver->backend->kernel_create(context, program, name, out, err);
}

/* Oclgrind takes minutes over these, and their own suites give it smaller images. */
static bool is_left_to_its_suite(const struct kiln_device *device, const char *name)
{
    static const char *const slow[] = {"align ",  "features ", "flow ",  "match ",
                                       "median ", "tophat ",   "track ", "warp "};
    for (size_t i = 0; strstr(device->name, "Oclgrind") && i < KILN_COUNT(slow); i++)
        if (strncmp(name, slow[i], strlen(slow[i])) == 0)
            return true;
    return false;
}

/* Only OpenCL can list a program's kernels; the other back ends merely give their answers. */
static void every_known_answer_holds_and_no_kernel_is_left_out(void **state)
{
    const struct test_device *test = *state;
    struct kiln_error err;
    struct census census = {*test->context->backend};
    if (test->device->backend == KILN_BACKEND_OPENCL) {
        static const struct kiln_symbol symbols[] = {
            KILN_SYMBOL(struct census, clGetProgramInfo, false)};
        assert_int_equal(kiln_vendor_load("libOpenCL.so.1", symbols, 1, &census, &err), KILN_OK);
        census.backend.program_create = count_program;
        census.backend.kernel_create = count_kernel;
    }

    /* Some kernels are only for real GPUs, for which an OpenCL CPU stands in here. */
    struct kiln_device as_gpu = *test->device;
    as_gpu.is_gpu = as_gpu.runs_gpu_kernels;
    test->context->device = &as_gpu;

    uint32_t failures = 0;
    bool is_complete = true;
    test->context->backend = &census.backend;
    for (uint32_t index = 0; index < kiln_selftest_count(); index++) {
        if (is_left_to_its_suite(test->device, kiln_selftest_name(index))) {
            print_message("%s skipped on Oclgrind\n", kiln_selftest_name(index));
            is_complete = false;
        } else if (kiln_selftest_applies(test->stream, index) &&
                   kiln_selftest_case(test->stream, index, &err) != KILN_OK) {
            print_error("%s\n", err.detail);
            failures++;
        }
    }
    test->context->backend = test->driver->backend;
    test->context->device = test->device;
    assert_int_equal(failures, 0);
    if (is_complete)
        assert_int_equal(census.kernels_loaded, census.kernels_in_programs);
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(every_known_answer_holds_and_no_kernel_is_left_out)};
    return test_run_on_devices("selftest", cases, KILN_COUNT(cases));
}
