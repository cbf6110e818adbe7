/* Linked into every program of a sanitized build, so that it behaves alike however it starts. */

const char *__asan_default_options(void);
const char *__ubsan_default_options(void);
const char *__lsan_default_options(void);
const char *__lsan_default_suppressions(void);

/* CUDA maps memory in the shadow gap. PoCL's LLVM replaces a thread's signal stack with one from
 * the heap, which AddressSanitizer would try to unmap when the thread ends. */
const char *__asan_default_options(void)
{
    return "protect_shadow_gap=0:use_sigaltstack=0:detect_stack_use_after_return=1";
}

const char *__ubsan_default_options(void)
{
    return "print_stacktrace=1";
}

const char *__lsan_default_options(void)
{
    return "print_suppressions=0";
}

/* PoCL keeps its compiler's state to the end, and an image made from a buffer never drops its
 * reference to the context. The device suite's test of flat memory covers Kiln's side.
 * Fontconfig keeps offsets in place of pointers, so what it holds looks lost. */
const char *__lsan_default_suppressions(void)
{
    return "leak:libpocl\nleak:libLLVM\nleak:libclang-cpp\nleak:libfontconfig\n";
}
