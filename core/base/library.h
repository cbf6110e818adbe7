/* Libraries that are opened at run time. Every Kiln process is the same program, so each would pay
 * for a linked library as it starts, though only codec processes call it.
 *
 * List the functions once, and the compiler checks each call against the library's own header:
 *
 *     #define ZLIB_FUNCTIONS(F) F(inflate) F(inflateEnd)
 *     struct zlib { ZLIB_FUNCTIONS(KILN_LIBRARY_POINTER) } zlib;
 *     kiln_library_load("libz.so.1", ZLIB_FUNCTIONS(KILN_LIBRARY_NAME), &zlib, err);
 */
#ifndef KILN_CORE_BASE_LIBRARY_H
#define KILN_CORE_BASE_LIBRARY_H

#include "core/base/error.h"

// NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration cannot have them
#define KILN_LIBRARY_POINTER(function) __typeof__(function) *function;
#define KILN_LIBRARY_NAME(function) #function "\0"

/* Fills the table with functions of the library, or of those that it links. The library stays open,
 * so later calls take microseconds, and work in a process that can no longer open files. */
enum kiln_status kiln_library_load(const char *soname, const char *names, void *table,
                                   struct kiln_error *err);

#endif
