#include "server/cli/run/manifest.h"

#include "server/cli/run/database.h"

#include <pthread.h>
#include <sodium.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The first transaction waits for any other run, and the lock is then held until the close. That
 * also lets the write-ahead log do without shared memory, which network file systems lack. */
#define SET_UP                                                                                     \
    "PRAGMA synchronous = OFF; PRAGMA cache_size = -1024; PRAGMA page_size = 2048;"                \
    "BEGIN EXCLUSIVE; PRAGMA locking_mode = EXCLUSIVE;"                                            \
    "CREATE TABLE IF NOT EXISTS results (name TEXT PRIMARY KEY, kind TEXT, owner TEXT, file TEXT," \
    "    version TEXT, bytes INTEGER, modified_ns INTEGER, run INTEGER) WITHOUT ROWID;"            \
    "CREATE INDEX IF NOT EXISTS results_by_owner ON results (owner);"                              \
    "COMMIT; PRAGMA journal_mode = WAL"

enum {
    MAX_CHANGES_A_COMMIT = 32
};

enum {
    BEGIN,
    COMMIT,
    FIND_FILE,
    LIST_CURRENT,
    FIND_NAME,
    FIND_HOLDER,
    PUT,
    FORGET,
};

static const char *const sql[] = {
    [BEGIN] = "BEGIN",
    [COMMIT] = "COMMIT",
    [FIND_FILE] = "SELECT bytes, modified_ns FROM results WHERE name = ?",
    [LIST_CURRENT] = "SELECT bytes, modified_ns, name FROM results WHERE owner = ? AND version = ?",
    [FIND_NAME] = "SELECT name FROM results WHERE owner = ? AND kind = ?",
    [FIND_HOLDER] = "SELECT run = ?, owner = ? OR file = ? FROM results WHERE name = ?",
    [PUT] = "INSERT OR REPLACE INTO results VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
    [FORGET] = "DELETE FROM results WHERE name = ?",
};

struct kiln_manifest {
    int folder_fd;
    int64_t run;          /* tells this run's entries from earlier ones */
    atomic_uint arriving; /* threads that wait for the lock */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t committed;
    struct kiln_database database;
    uint32_t changes; /* in the open transaction */
    uint64_t commits;
};

static void enter(struct kiln_manifest *manifest)
{
    manifest->arriving++;
    pthread_mutex_lock(&manifest->lock);
    manifest->arriving--;
}

/* Returns once this thread's change, if any, is committed; false after any failure. Threads that
 * come together share a commit, which the last of them makes. */
static bool leave(struct kiln_manifest *manifest, bool has_changed)
{
    uint64_t commits = manifest->commits;
    if (manifest->changes >= (manifest->arriving ? MAX_CHANGES_A_COMMIT : 1)) {
        kiln_database_query(&manifest->database, COMMIT, "");
        manifest->changes = 0;
        manifest->commits++;
        pthread_cond_broadcast(&manifest->committed);
    }
    while (has_changed && manifest->commits == commits)
        pthread_cond_wait(&manifest->committed, &manifest->lock);
    bool is_sound = !manifest->database.failure;
    pthread_mutex_unlock(&manifest->lock);
    return is_sound;
}

static void begin_change(struct kiln_manifest *manifest)
{
    if (manifest->changes++ == 0)
        kiln_database_query(&manifest->database, BEGIN, "");
}

enum kiln_status kiln_manifest_check(struct kiln_manifest *manifest, struct kiln_error *err)
{
    enter(manifest);
    int failure = manifest->database.failure;
    if (leave(manifest, false))
        return KILN_OK;
    bool is_damaged = failure == SQLITE_CORRUPT || failure == SQLITE_NOTADB;
    return kiln_fail(err, failure == SQLITE_BUSY ? KILN_CONFLICT : KILN_STORE_UNAVAILABLE,
                     "Cannot use " KILN_MANIFEST_NAME " in the output folder: %s. %s",
                     sqlite3_errstr(failure),
                     is_damaged ? "Delete it, and run again with --overwrite."
                                : "Check that the folder can be written, and has room.");
}

enum kiln_status kiln_manifest_open(const char *folder, int folder_fd, bool waits,
                                    struct kiln_manifest **out, struct kiln_error *err)
{
    struct kiln_manifest *manifest = *out = malloc(sizeof *manifest);
    if (!manifest)
        return kiln_fail_memory(err);
    *manifest = (struct kiln_manifest){.folder_fd = folder_fd,
                                       .lock = PTHREAD_MUTEX_INITIALIZER,
                                       .committed = PTHREAD_COND_INITIALIZER,
                                       .database.sql = sql};
    randombytes_buf(&manifest->run, sizeof manifest->run);
    char path[PATH_MAX + sizeof KILN_MANIFEST_NAME];
    (void)snprintf(path, sizeof path, "%s/" KILN_MANIFEST_NAME, folder);
    kiln_database_open(&manifest->database, path);
    if (waits && !manifest->database.failure)
        sqlite3_busy_timeout(manifest->database.handle, INT_MAX);
    kiln_database_execute(&manifest->database, SET_UP);
    return kiln_manifest_check(manifest, err);
}

/* Leaving the write-ahead mode makes the manifest one plain file again. */
void kiln_manifest_close(struct kiln_manifest **manifest)
{
    if (!*manifest)
        return;
    kiln_database_execute(&(*manifest)->database, "PRAGMA journal_mode = DELETE");
    kiln_database_close(&(*manifest)->database);
    free(*manifest);
    *manifest = NULL;
}

static int64_t modified_ns(const struct stat *file)
{
    return (int64_t)((uint64_t)file->st_mtim.tv_sec * KILN_NS_PER_SECOND +
                     (uint64_t)file->st_mtim.tv_nsec);
}

static bool is_as_written(sqlite3_stmt *row, const struct stat *file)
{
    return sqlite3_column_int64(row, 0) == file->st_size &&
           sqlite3_column_int64(row, 1) == modified_ns(file);
}

bool kiln_manifest_has_result(struct kiln_manifest *manifest, const char *name,
                              const struct stat *file)
{
    enter(manifest);
    sqlite3_stmt *row = kiln_database_query(&manifest->database, FIND_FILE, "t", name);
    bool is_result = row && is_as_written(row, file);
    sqlite3_reset(row);
    leave(manifest, false);
    return is_result;
}

uint32_t kiln_manifest_count_current(struct kiln_manifest *manifest,
                                     const struct kiln_provenance *from)
{
    struct kiln_database *database = &manifest->database;
    uint32_t count = 0;
    enter(manifest);
    for (sqlite3_stmt *row = kiln_database_query(database, LIST_CURRENT, "tt", from->owner.text,
                                                 from->version.text);
         row; row = kiln_database_next(database, row)) {
        struct stat file;
        count += fstatat(manifest->folder_fd, kiln_database_text(row, 2), &file, 0) == 0 &&
                 is_as_written(row, &file);
    }
    leave(manifest, false);
    return count;
}

bool kiln_manifest_find_name(struct kiln_manifest *manifest, const struct kiln_provenance *from,
                             const char *kind, char out[PATH_MAX])
{
    enter(manifest);
    sqlite3_stmt *row =
        kiln_database_query(&manifest->database, FIND_NAME, "tt", from->owner.text, kind);
    if (row)
        (void)snprintf(out, PATH_MAX, "%s", kiln_database_text(row, 0));
    sqlite3_reset(row);
    leave(manifest, false);
    return row != NULL;
}

enum kiln_name_claim kiln_manifest_claim(struct kiln_manifest *manifest,
                                         const struct kiln_manifest_entry *entry, bool exists,
                                         bool overwrites_foreign)
{
    const struct kiln_provenance *from = entry->from;
    enter(manifest);
    sqlite3_stmt *holder =
        kiln_database_query(&manifest->database, FIND_HOLDER, "ittt", manifest->run,
                            from->owner.text, from->file.text, entry->name);
    bool is_of_this_run = holder && sqlite3_column_int(holder, 0);
    bool is_of_another_input = holder && !sqlite3_column_int(holder, 1);
    sqlite3_reset(holder);

    enum kiln_name_claim claim = KILN_NAME_CLAIMED;
    if (is_of_this_run || (exists && is_of_another_input)) {
        claim = KILN_NAME_TAKEN;
    } else if (exists && !holder && !overwrites_foreign) {
        claim = KILN_NAME_FOREIGN;
    } else {
        begin_change(manifest);
        kiln_database_query(&manifest->database, PUT, "tttttiii", entry->name, entry->kind,
                            from->owner.text, from->file.text, from->version.text,
                            (int64_t)entry->written->st_size, modified_ns(entry->written),
                            manifest->run);
    }
    return leave(manifest, claim == KILN_NAME_CLAIMED) ? claim : KILN_NAME_FAILED;
}

void kiln_manifest_forget(struct kiln_manifest *manifest, const char *name)
{
    enter(manifest);
    begin_change(manifest);
    kiln_database_query(&manifest->database, FORGET, "t", name);
    leave(manifest, true);
}
