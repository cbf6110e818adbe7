/* Preloaded, it stands for a name server that never answers. Numeric addresses still resolve. */
#include <dlfcn.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **out)
{
    while (name && name[strspn(name, "0123456789.")])
        pause();
    int (*real)(const char *, const char *, const struct addrinfo *, struct addrinfo **) =
        dlsym(RTLD_NEXT, "getaddrinfo");
    return real(name, service, hints, out);
}
