#include "workers/codec/profiles.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

/* What an entry counts as, at least. This bounds the lists that a search walks under the lock. */
#define LEAST_ENTRY_BYTES (KILN_MIB / 64)

struct profile_entry {
    TAILQ_ENTRY(profile_entry) by_age;
    struct kiln_color_statement statement; /* its profile is `icc` */
    struct kiln_color_space *space;
    size_t bytes;
    uint8_t icc[];
};

/* It exists while it has entries. */
struct tenant_profiles {
    TAILQ_ENTRY(tenant_profiles) by_age;
    TAILQ_HEAD(profile_list, profile_entry) entries; /* the most recently used first */
    uint64_t tenant;
    size_t bytes;
};

struct kiln_profile_cache {
    pthread_mutex_t lock;
    TAILQ_HEAD(tenant_profiles_list, tenant_profiles) tenants; /* the most recently used first */
    size_t bytes;
};

struct kiln_profile_cache *kiln_profile_cache_create(void)
{
    struct kiln_profile_cache *cache = malloc(sizeof *cache);
    if (cache) {
        *cache = (struct kiln_profile_cache){.lock = PTHREAD_MUTEX_INITIALIZER};
        TAILQ_INIT(&cache->tenants);
    }
    return cache;
}

static void drop_oldest(struct kiln_profile_cache *cache, struct tenant_profiles *own)
{
    struct profile_entry *oldest = TAILQ_LAST(&own->entries, profile_list);
    TAILQ_REMOVE(&own->entries, oldest, by_age);
    own->bytes -= oldest->bytes;
    cache->bytes -= oldest->bytes;
    kiln_color_space_unref(&oldest->space);
    free(oldest);
    if (own->bytes == 0) {
        TAILQ_REMOVE(&cache->tenants, own, by_age);
        free(own);
    }
}

/* Of equals, the one that has been idle longest. */
static struct tenant_profiles *largest_tenant(const struct kiln_profile_cache *cache)
{
    struct tenant_profiles *largest = TAILQ_FIRST(&cache->tenants);
    for (struct tenant_profiles *own = largest; own; own = TAILQ_NEXT(own, by_age))
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it does not see TAILQ_REMOVE change the head
        largest = own->bytes >= largest->bytes ? own : largest;
    return largest;
}

/* Only the largest tenant can be over its own bound. */
static void shrink(struct kiln_profile_cache *cache, size_t most_bytes)
{
    struct tenant_profiles *largest;
    while ((largest = largest_tenant(cache)) &&
           (cache->bytes > most_bytes || largest->bytes > KILN_PROFILE_TENANT_BYTES))
        drop_oldest(cache, largest);
}

void kiln_profile_cache_destroy(struct kiln_profile_cache **cache)
{
    if (!*cache)
        return;
    shrink(*cache, 0);
    pthread_mutex_destroy(&(*cache)->lock);
    free(*cache);
    *cache = NULL;
}

/* Each of these two moves what it finds to the front. */
static struct tenant_profiles *use_tenant(struct kiln_profile_cache *cache, uint64_t tenant)
{
    struct tenant_profiles *own = TAILQ_FIRST(&cache->tenants);
    while (own && own->tenant != tenant)
        own = TAILQ_NEXT(own, by_age);
    if (own) {
        TAILQ_REMOVE(&cache->tenants, own, by_age);
        TAILQ_INSERT_HEAD(&cache->tenants, own, by_age);
    }
    return own;
}

static struct profile_entry *use_entry(struct tenant_profiles *own,
                                       const struct kiln_color_statement *statement)
{
    struct profile_entry *entry = own ? TAILQ_FIRST(&own->entries) : NULL;
    while (entry && !kiln_color_statements_match(&entry->statement, statement))
        entry = TAILQ_NEXT(entry, by_age);
    if (entry) {
        TAILQ_REMOVE(&own->entries, entry, by_age);
        TAILQ_INSERT_HEAD(&own->entries, entry, by_age);
    }
    return entry;
}

struct kiln_color_space *kiln_profile_cache_find(struct kiln_profile_cache *cache, uint64_t tenant,
                                                 const struct kiln_color_statement *statement)
{
    pthread_mutex_lock(&cache->lock);
    struct profile_entry *entry = use_entry(use_tenant(cache, tenant), statement);
    struct kiln_color_space *space = entry ? kiln_color_space_ref(entry->space) : NULL;
    pthread_mutex_unlock(&cache->lock);
    return space;
}

/* False if another job was quicker, or memory runs out. */
static bool insert(struct kiln_profile_cache *cache, uint64_t tenant, struct profile_entry *entry)
{
    struct tenant_profiles *own = use_tenant(cache, tenant);
    if (use_entry(own, &entry->statement))
        return false;
    if (!own) {
        own = calloc(1, sizeof *own);
        if (!own)
            return false;
        own->tenant = tenant;
        TAILQ_INIT(&own->entries);
        TAILQ_INSERT_HEAD(&cache->tenants, own, by_age);
    }
    TAILQ_INSERT_HEAD(&own->entries, entry, by_age);
    kiln_color_space_ref(entry->space);
    own->bytes += entry->bytes;
    cache->bytes += entry->bytes;
    shrink(cache, KILN_PROFILE_CACHE_BYTES);
    return true;
}

void kiln_profile_cache_add(struct kiln_profile_cache *cache, uint64_t tenant,
                            const struct kiln_color_statement *statement,
                            struct kiln_color_space *space)
{
    struct kiln_span icc = statement->icc;
    size_t bytes = KILN_MAX(icc.size + kiln_color_space_bytes(space), LEAST_ENTRY_BYTES);
    struct profile_entry *entry =
        bytes <= KILN_PROFILE_TENANT_BYTES ? malloc(sizeof *entry + icc.size) : NULL;
    if (!entry)
        return;
    *entry = (struct profile_entry){.statement = *statement, .space = space, .bytes = bytes};
    entry->statement.icc.data = entry->icc;
    if (icc.size > 0)
        memcpy(entry->icc, icc.data, icc.size);

    pthread_mutex_lock(&cache->lock);
    bool is_kept = insert(cache, tenant, entry);
    pthread_mutex_unlock(&cache->lock);
    if (!is_kept)
        free(entry);
}
