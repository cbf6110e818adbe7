/* Remembers the colour space of each profile or label, so that lcms2 reads it once, and a JPEG with
 * a usual one needs no codec process. Any thread may call.
 *
 * A space serves only the tenant whose process described it, so no tenant can forge another's or
 * tell what another has sent. When the cache is full, the tenant that holds most gives way. */
#ifndef KILN_WORKERS_CODEC_PROFILES_H
#define KILN_WORKERS_CODEC_PROFILES_H

#include "core/color/space.h"

#define KILN_PROFILE_CACHE_BYTES (8 * KILN_MIB)
#define KILN_PROFILE_TENANT_BYTES (2 * KILN_MIB)

struct kiln_profile_cache;

/* NULL on failure. */
struct kiln_profile_cache *kiln_profile_cache_create(void);
void kiln_profile_cache_destroy(struct kiln_profile_cache **cache);

/* A new reference, or NULL. */
struct kiln_color_space *kiln_profile_cache_find(struct kiln_profile_cache *cache, uint64_t tenant,
                                                 const struct kiln_color_statement *statement);

/* Takes a reference of its own, if it keeps the space. */
void kiln_profile_cache_add(struct kiln_profile_cache *cache, uint64_t tenant,
                            const struct kiln_color_statement *statement,
                            struct kiln_color_space *space);

#endif
