#include "server/cli/run/inputs.h"

#include "server/cli/run/database.h"
#include "server/cli/run/extensions.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The transaction never ends, as nothing is to be kept. */
#define SCHEMA                                                                                     \
    "PRAGMA journal_mode = OFF; PRAGMA cache_size = -1024; BEGIN;"                                 \
    "CREATE TABLE inputs (stem TEXT COLLATE NOCASE, name TEXT, real_path TEXT, path TEXT,"         \
    "                     PRIMARY KEY (stem, name, real_path)) WITHOUT ROWID;"                     \
    "CREATE TABLE protected (device, inode, PRIMARY KEY (device, inode)) WITHOUT ROWID"

enum {
    ADD,
    PROTECT,
    FIND_PROTECTED,
    LIST,
    FIND_STEM,
};

static const char *const sql[] = {
    [ADD] = "INSERT OR IGNORE INTO inputs VALUES (?, ?, ?, ?)",
    [PROTECT] = "INSERT OR IGNORE INTO protected VALUES (?, ?)",
    [FIND_PROTECTED] = "SELECT 1 FROM protected WHERE device = ? AND inode = ?",
    [LIST] = "SELECT path, real_path, name FROM inputs ORDER BY stem, name, real_path",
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
        *inputs = (struct kiln_inputs){.lock = PTHREAD_MUTEX_INITIALIZER, .database.sql = sql};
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

bool kiln_inputs_add(struct kiln_inputs *inputs, const struct kiln_cli_input *input)
{
    char stem[PATH_MAX];
    (void)snprintf(stem, sizeof stem, "%.*s", (int)kiln_stem_length(input->name), input->name);
    kiln_database_query(&inputs->database, ADD, "tttt", stem, input->name, input->real_path,
                        input->path);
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

static void copy_column(sqlite3_stmt *row, int column, char out[PATH_MAX])
{
    (void)snprintf(out, PATH_MAX, "%s", kiln_database_text(row, column));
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
        copy_column(row, 0, out->path);
        copy_column(row, 1, out->real_path);
        copy_column(row, 2, out->name);
        out->number = inputs->number = strcmp(out->name, inputs->name) ? 1 : inputs->number + 1;
        copy_column(row, 2, inputs->name);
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
