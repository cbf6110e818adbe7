/* A SQLite connection with numbered statements, for one thread at a time. Its first failure is
 * kept, and later statements then do nothing, so a caller checks once, at the end. */
#ifndef KILN_SERVER_CLI_RUN_DATABASE_H
#define KILN_SERVER_CLI_RUN_DATABASE_H

#include "core/base/util.h"

#include <sqlite3.h>

#define KILN_MAX_STATEMENTS 12

/* Set `sql`, and zero the rest. */
struct kiln_database {
    const char *const *sql; /* each statement's text, by its number */
    sqlite3 *handle;
    sqlite3_stmt *statements[KILN_MAX_STATEMENTS];
    int failure; /* SQLITE_OK, or the first other result */
};

/* The path "" gives a temporary database, of which only a small cache is in memory. */
void kiln_database_open(struct kiln_database *database, const char *path);
void kiln_database_close(struct kiln_database *database);

void kiln_database_execute(struct kiln_database *database, const char *script);

/* Binds an argument for each letter of `types`: 't' is a text, and 'i' an int64_t. Returns the
 * statement at its first row, or NULL if there is none. Texts must last while rows are read. Read
 * on to the last row, or call sqlite3_reset. */
sqlite3_stmt *kiln_database_query(struct kiln_database *database, int number, const char *types,
                                  ...);

/* The statement at its next row, or NULL. */
sqlite3_stmt *kiln_database_next(struct kiln_database *database, sqlite3_stmt *row);

/* "" for NULL. It lasts until the next row. */
const char *kiln_database_text(sqlite3_stmt *row, int column);

#endif
