#include "server/cli/run/inputs.h"

#include "server/cli/run/database.h"
#include "server/cli/run/extensions.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The two paths end much as the name does, so only their
 * starts are stored, with the offset in the name at which each goes on. The transaction never ends,
 * as nothing is to be kept. */
#define SCHEMA                                                                                     \
    "PRAGMA journal_mode = OFF; PRAGMA cache_size = -1024; BEGIN;"                                 \
    "CREATE TABLE inputs (stem TEXT COLLATE NOCASE, name TEXT, real_start TEXT, real_offset,"      \
    "    start TEXT, offset, PRIMARY KEY (stem, name, real_start, real_offset)) WITHOUT ROWID;"    \
    "CREATE TABLE protected (device, inode, PRIMARY KEY (device, inode)) WITHOUT ROWID"

enum {
    ADD,
    PROTECT,
    FIND_PROTECTED,
    LIST,
    FIND_STEM,
};

static const char *const sql[] = {
    [ADD] = "INSERT OR IGNORE INTO inputs VALUES (?, ?, ?, ?, ?, ?)",
    [PROTECT] = "INSERT OR IGNORE INTO protected VALUES (?, ?)",
    [FIND_PROTECTED] = "SELECT 1 FROM protected WHERE device = ? AND inode = ?",
    [LIST] = ("SELECT name, real_start, real_offset, start, offset FROM inputs "
              "ORDER BY stem, name, real_start, real_offset"),
    /* Two ranges, as != would read through all the inputs that share a name. */
    [FIND_STEM] = ("SELECT 1 FROM inputs WHERE stem = ?1 AND name < ?2 UNION ALL "
                   "SELECT 1 FROM inputs WHERE stem = ?1 AND name > ?2"),
};

struct kiln_inputs {
    pthread_mutex_t lock;
    struct kiln_database database;
    sqlite3_stmt *cursor; /* at the input that was given last; NULL before and after them all */
    uint64_t number;      /* of that input; 0 before the first */
    char name[PATH_MAX];  /* likewise */
};

struct kiln_inputs *kiln_inputs_create(void)
{
    struct kiln_inputs *inputs = malloc(sizeof *inputs);
    if (inputs) {
        *inputs = (struct kiln_inputs){.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                                       .database.sql = sql};
        kiln_database_open(&inputs->database, "");
        kiln_database_execute(&inputs->database, SCHEMA);
    }
    return inputs;
}

void kiln_inputs_destroy(struct kiln_inputs **inputs)
{
    if (*inputs)
        kiln_database_close(&(*inputs)->database);
    free(*inputs);
    *inputs = NULL;
}

/* Returns the offset in the name at which the path goes on after `start`. */
static int64_t split_path(const char *path, const char *name, char start[PATH_MAX])
{
    size_t length = strlen(path);
    size_t offset = strlen(name);
    for (; length > 0 && offset > 0 && path[length - 1] == name[offset - 1]; offset--)
        length--;
    *(char *)mempcpy(start, path, length) = '\0';
    return (int64_t)offset;
}

bool kiln_inputs_add(struct kiln_inputs *inputs, const struct kiln_cli_input *input)
{
    char stem[PATH_MAX];
    char real_start[PATH_MAX];
    char start[PATH_MAX];
    *(char *)mempcpy(stem, input->name, kiln_stem_length(input->name)) = '\0';
    int64_t real_offset = split_path(input->real_path, input->name, real_start);
    int64_t offset = split_path(input->path, input->name, start);
    kiln_database_query(&inputs->database, ADD, "tttiti", stem, input->name, real_start,
                        real_offset, start, offset);
    return !inputs->database.failure && sqlite3_changes(inputs->database.handle) > 0;
}

void kiln_inputs_protect(struct kiln_inputs *inputs, const struct stat *file)
{
    kiln_database_query(&inputs->database, PROTECT, "ii", (int64_t)file->st_dev,
                        (int64_t)file->st_ino);
}

bool kiln_inputs_is_protected(struct kiln_inputs *inputs, const struct stat *file)
{
    pthread_mutex_lock(&inputs->lock);
    sqlite3_stmt *row = kiln_database_query(&inputs->database, FIND_PROTECTED, "ii",
                                            (int64_t)file->st_dev, (int64_t)file->st_ino);
    bool is_protected = row || inputs->database.failure;
    sqlite3_reset(row);
    pthread_mutex_unlock(&inputs->lock);
    return is_protected;
}

/* The path's start is in that column, and its offset in the next. */
static void join_path(sqlite3_stmt *row, int column, const char *name, char out[PATH_MAX])
{
    (void)snprintf(out, PATH_MAX, "%s%s", kiln_database_text(row, column),
                   name + sqlite3_column_int(row, column + 1));
}

bool kiln_inputs_next(struct kiln_inputs *inputs, struct kiln_cli_input *out)
{
    pthread_mutex_lock(&inputs->lock);
    if (inputs->cursor)
        inputs->cursor = kiln_database_next(&inputs->database, inputs->cursor);
    else if (inputs->number == 0)
        inputs->cursor = kiln_database_query(&inputs->database, LIST, "");
    sqlite3_stmt *row = inputs->cursor;
    if (row) {
        (void)snprintf(out->name, PATH_MAX, "%s", kiln_database_text(row, 0));
        join_path(row, 1, out->name, out->real_path);
        join_path(row, 3, out->name, out->path);
        out->number = inputs->number = strcmp(out->name, inputs->name) ? 1 : inputs->number + 1;
        memcpy(inputs->name, out->name, strlen(out->name) + 1);
    }
    pthread_mutex_unlock(&inputs->lock);
    return row != NULL;
}

bool kiln_inputs_has_stem(struct kiln_inputs *inputs, const char *stem, const char *own_name)
{
    pthread_mutex_lock(&inputs->lock);
    sqlite3_stmt *row = kiln_database_query(&inputs->database, FIND_STEM, "tt", stem, own_name);
    sqlite3_reset(row);
    pthread_mutex_unlock(&inputs->lock);
    return row != NULL;
}

enum kiln_status kiln_inputs_check(struct kiln_inputs *inputs, struct kiln_error *err)
{
    if (!inputs->database.failure)
        return KILN_OK;
    return kiln_fail(err, KILN_INTERNAL,
                     "Cannot keep the list of inputs in a temporary file: %s. Name a folder with "
                     "room in TMPDIR.",
                     sqlite3_errstr(inputs->database.failure));
}
