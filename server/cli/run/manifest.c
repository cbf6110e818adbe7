#include "server/cli/run/manifest.h"

#include "core/base/system.h"
#include "server/cli/run/database.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

/* A commit for each result would set the pace of a run on a GPU. So entries are also appended to
 * this file until their transaction is committed, and a run that finds it enters them again. */
#define PENDING_NAME KILN_MANIFEST_NAME "-pending"

/* The transaction waits for any other run, and its lock is then held until the close. */
#define SET_UP                                                                                     \
    "PRAGMA synchronous = OFF; PRAGMA cache_size = -2048;"                                         \
    "BEGIN EXCLUSIVE; PRAGMA locking_mode = EXCLUSIVE;"                                            \
    "CREATE TABLE IF NOT EXISTS results (name TEXT PRIMARY KEY, kind TEXT, owner TEXT, file TEXT," \
    "    version TEXT, bytes INTEGER, modified_ns INTEGER, replaced_ns INTEGER, run INTEGER)"      \
    "    WITHOUT ROWID;"                                                                           \
    "CREATE INDEX IF NOT EXISTS results_by_owner ON results (owner)"

enum {
    ENTRIES_A_COMMIT = 4096,
    PENDING_MODE = 0666, /* less the umask */
};

/* In the pending file, each of these fields ends with a NUL. */
enum {
    NAME,
    KIND,
    OWNER,
    INPUT_FILE,
    VERSION,
    BYTES,
    MODIFIED_NS,
    REPLACED_NS, /* when the file that it replaces was modified; that one stays if the run is killed
                  */
    FIELD_COUNT,
};

enum {
    FIND_ANY,
    FIND_FILE,
    LIST_CURRENT,
    FIND_NAME,
    FIND_HOLDER,
    PUT,
    FORGET,
};

static const char *const sql[] = {
    [FIND_ANY] = "SELECT 1 FROM results",
    [FIND_FILE] = "SELECT bytes, modified_ns FROM results WHERE name = ?",
    [LIST_CURRENT] = "SELECT bytes, modified_ns, name FROM results WHERE owner = ? AND version = ?",
    [FIND_NAME] = "SELECT name FROM results WHERE owner = ? AND kind = ?",
    [FIND_HOLDER] = ("SELECT bytes, modified_ns, replaced_ns, run = ?, owner = ? OR file = ? "
                     "FROM results WHERE name = ?"),
    [PUT] = "INSERT OR REPLACE INTO results VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
    [FORGET] = "DELETE FROM results WHERE name = ?",
};

struct kiln_manifest {
    int folder_fd;
    int64_t run;    /* tells this run's entries from earlier ones */
    bool was_empty; /* so there are no earlier results to look up */

    pthread_mutex_t lock; /* guards the next two */
    struct kiln_database database;
    uint32_t pending_count;

    /* Appending has a lock of its own, or all threads would queue for the one above. */
    pthread_mutex_t append_lock;
    int pending_fd;
    int append_failure; /* once set, nothing may follow the entry that was cut short */
};

/* An entry's fields, as texts. */
struct manifest_record {
    const char *fields[FIELD_COUNT];
    char numbers[FIELD_COUNT - BYTES][24];
};

static int failure_of(int error_number)
{
    return error_number == ENOSPC || error_number == EDQUOT ? SQLITE_FULL : SQLITE_IOERR;
}

static void commit(struct kiln_manifest *manifest)
{
    kiln_database_execute(&manifest->database, "COMMIT; BEGIN");
    manifest->pending_count = 0;
    if (!manifest->database.failure && ftruncate(manifest->pending_fd, 0) != 0)
        manifest->database.failure = failure_of(errno);
}

/* The columns' types turn the last three fields into integers. */
static void insert(struct kiln_manifest *manifest, const char *const fields[FIELD_COUNT],
                   int64_t run)
{
    kiln_database_query(&manifest->database, PUT, "tttttttti", fields[NAME], fields[KIND],
                        fields[OWNER], fields[INPUT_FILE], fields[VERSION], fields[BYTES],
                        fields[MODIFIED_NS], fields[REPLACED_NS], run);
}

/* An entry that is cut short is dropped: its result never got its name. */
static void recover_pending(struct kiln_manifest *manifest)
{
    int flags = O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC;
    manifest->pending_fd = openat(manifest->folder_fd, PENDING_NAME, flags, PENDING_MODE);
    FILE *file = manifest->pending_fd < 0 ? NULL : fdopen(dup(manifest->pending_fd), "r");
    if (!file) {
        manifest->database.failure = failure_of(errno);
        return;
    }
    char *fields[FIELD_COUNT] = {0};
    size_t sizes[FIELD_COUNT] = {0};
    for (size_t i = 0; getdelim(&fields[i], &sizes[i], '\0', file) > 0 && !feof(file);) {
        if ((i = (i + 1) % FIELD_COUNT) == 0)
            insert(manifest, (const char *const *)fields, 0);
    }
    for (size_t i = 0; i < FIELD_COUNT; i++)
        free(fields[i]);
    (void)fclose(file);
    commit(manifest);
}

enum kiln_status kiln_manifest_check(struct kiln_manifest *manifest, struct kiln_error *err)
{
    pthread_mutex_lock(&manifest->lock);
    int failure = manifest->database.failure;
    pthread_mutex_unlock(&manifest->lock);
    if (!failure)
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
                                       .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                                       .append_lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                                       .pending_fd = -1,
                                       .database.sql = sql};
    randombytes_buf(&manifest->run, sizeof manifest->run);
    char path[PATH_MAX + sizeof KILN_MANIFEST_NAME];
    (void)snprintf(path, sizeof path, "%s/" KILN_MANIFEST_NAME, folder);
    kiln_database_open(&manifest->database, path);
    if (waits && !manifest->database.failure)
        sqlite3_busy_timeout(manifest->database.handle, INT_MAX);
    kiln_database_execute(&manifest->database, SET_UP);
    if (!manifest->database.failure)
        recover_pending(manifest);
    sqlite3_stmt *row = kiln_database_query(&manifest->database, FIND_ANY, "");
    manifest->was_empty = !row;
    sqlite3_reset(row);
    return kiln_manifest_check(manifest, err);
}

/* If the last commit fails, the pending file stays for the next run. */
void kiln_manifest_close(struct kiln_manifest **manifest)
{
    if (!*manifest)
        return;
    kiln_database_execute(&(*manifest)->database, "COMMIT");
    kiln_fd_close(&(*manifest)->pending_fd);
    if (!(*manifest)->database.failure)
        (void)unlinkat((*manifest)->folder_fd, PENDING_NAME, 0);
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
    pthread_mutex_lock(&manifest->lock);
    sqlite3_stmt *row = kiln_database_query(&manifest->database, FIND_FILE, "t", name);
    bool is_result = row && is_as_written(row, file);
    sqlite3_reset(row);
    pthread_mutex_unlock(&manifest->lock);
    return is_result;
}

uint32_t kiln_manifest_count_current(struct kiln_manifest *manifest,
                                     const struct kiln_provenance *from)
{
    if (manifest->was_empty)
        return 0;
    struct kiln_database *database = &manifest->database;
    uint32_t count = 0;
    pthread_mutex_lock(&manifest->lock);
    for (sqlite3_stmt *row = kiln_database_query(database, LIST_CURRENT, "tt", from->owner.text,
                                                 from->version.text);
         row; row = kiln_database_next(database, row)) {
        struct stat file;
        count += fstatat(manifest->folder_fd, kiln_database_text(row, 2), &file, 0) == 0 &&
                 is_as_written(row, &file);
    }
    pthread_mutex_unlock(&manifest->lock);
    return count;
}

bool kiln_manifest_find_name(struct kiln_manifest *manifest, const struct kiln_provenance *from,
                             const char *kind, char out[PATH_MAX])
{
    if (manifest->was_empty)
        return false;
    pthread_mutex_lock(&manifest->lock);
    sqlite3_stmt *row =
        kiln_database_query(&manifest->database, FIND_NAME, "tt", from->owner.text, kind);
    if (row)
        (void)snprintf(out, PATH_MAX, "%s", kiln_database_text(row, 0));
    sqlite3_reset(row);
    pthread_mutex_unlock(&manifest->lock);
    return row != NULL;
}

static void write_record(const struct kiln_manifest_entry *entry, struct manifest_record *out)
{
    const struct kiln_provenance *from = entry->from;
    const int64_t numbers[] = {entry->written->st_size, modified_ns(entry->written),
                               entry->in_the_way ? modified_ns(entry->in_the_way) : -1};
    *out = (struct manifest_record){.fields = {entry->name, entry->kind, from->owner.text,
                                               from->file.text, from->version.text}};
    for (size_t i = 0; i < KILN_COUNT(numbers); i++) {
        (void)snprintf(out->numbers[i], sizeof out->numbers[i], "%lld", (long long)numbers[i]);
        out->fields[BYTES + i] = out->numbers[i];
    }
}

/* The record is in the database already, so a commit meanwhile loses nothing. */
static bool append_pending(struct kiln_manifest *manifest, const struct manifest_record *record)
{
    struct iovec pieces[FIELD_COUNT];
    size_t size = 0;
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        pieces[i] = (struct iovec){(void *)record->fields[i], strlen(record->fields[i]) + 1};
        size += pieces[i].iov_len;
    }
    pthread_mutex_lock(&manifest->append_lock);
    errno = ENOSPC; /* what a short write means */
    if (!manifest->append_failure &&
        writev(manifest->pending_fd, pieces, FIELD_COUNT) != (ssize_t)size)
        manifest->append_failure = failure_of(errno);
    int failure = manifest->append_failure;
    pthread_mutex_unlock(&manifest->append_lock);
    if (failure) {
        pthread_mutex_lock(&manifest->lock);
        manifest->database.failure = failure;
        pthread_mutex_unlock(&manifest->lock);
    }
    return !failure;
}

/* `holder` is the row of that name, or NULL. An empty file is what a power cut leaves. */
static enum kiln_name_claim judge(sqlite3_stmt *holder, const struct stat *in_the_way)
{
    if (!holder)
        return in_the_way ? KILN_NAME_FOREIGN : KILN_NAME_CLAIMED;
    bool is_of_this_run = sqlite3_column_int(holder, 3);
    bool is_of_this_input = sqlite3_column_int(holder, 4);
    if (is_of_this_run || (in_the_way && !is_of_this_input))
        return KILN_NAME_TAKEN;
    bool is_edited = in_the_way && in_the_way->st_size > 0 && !is_as_written(holder, in_the_way) &&
                     sqlite3_column_int64(holder, 2) != modified_ns(in_the_way);
    return is_edited ? KILN_NAME_EDITED : KILN_NAME_CLAIMED;
}

enum kiln_name_claim kiln_manifest_claim(struct kiln_manifest *manifest,
                                         const struct kiln_manifest_entry *entry, bool overwrites)
{
    const struct kiln_provenance *from = entry->from;
    struct manifest_record record;
    write_record(entry, &record);
    pthread_mutex_lock(&manifest->lock);
    sqlite3_stmt *holder =
        kiln_database_query(&manifest->database, FIND_HOLDER, "ittt", manifest->run,
                            from->owner.text, from->file.text, entry->name);
    enum kiln_name_claim claim = judge(holder, entry->in_the_way);
    sqlite3_reset(holder);
    if (overwrites && claim != KILN_NAME_TAKEN)
        claim = KILN_NAME_CLAIMED;
    if (claim == KILN_NAME_CLAIMED) {
        insert(manifest, record.fields, manifest->run);
        if (++manifest->pending_count == ENTRIES_A_COMMIT)
            commit(manifest);
    }
    if (manifest->database.failure)
        claim = KILN_NAME_FAILED;
    pthread_mutex_unlock(&manifest->lock);
    if (claim == KILN_NAME_CLAIMED && !append_pending(manifest, &record))
        return KILN_NAME_FAILED;
    return claim;
}

void kiln_manifest_forget(struct kiln_manifest *manifest, const char *name)
{
    pthread_mutex_lock(&manifest->lock);
    kiln_database_query(&manifest->database, FORGET, "t", name);
    commit(manifest);
    pthread_mutex_unlock(&manifest->lock);
}
