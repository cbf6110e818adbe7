#include "core/base/library.h"

#include <dlfcn.h>
#include <string.h>

enum kiln_status kiln_library_load(const char *soname, const char *names, void *table,
                                   struct kiln_error *err)
{
    void *library = dlopen(soname, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    bool found = library != NULL;
    for (char *pointer = table; found && *names; names += strlen(names) + 1) {
        void *function = dlsym(library, names);
        found = function != NULL;
        memcpy(pointer, (const void *)&function, sizeof function);
        pointer += sizeof function;
    }
    if (library)
        dlclose(library);
    return found ? KILN_OK
                 : kiln_fail(err, KILN_INTERNAL,
                             "This server cannot load %s. Its operator must install the library "
                             "that Kiln was built with, and restart Kiln.",
                             soname);
}
