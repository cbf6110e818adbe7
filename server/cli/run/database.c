#include "server/cli/run/database.h"

#include <stdarg.h>

void kiln_database_open(struct kiln_database *database, const char *path)
{
    /* Counting memory takes a lock that all connections share. Only the first call has an effect.
     */
    (void)sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    int flags =
        SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_NOFOLLOW;
    database->failure = sqlite3_open_v2(path, &database->handle, flags, NULL);
}

void kiln_database_close(struct kiln_database *database)
{
    for (size_t i = 0; i < KILN_MAX_STATEMENTS; i++)
        sqlite3_finalize(database->statements[i]);
    sqlite3_close(database->handle);
    *database = (struct kiln_database){.sql = database->sql};
}

void kiln_database_execute(struct kiln_database *database, const char *script)
{
    if (!database->failure)
        database->failure = sqlite3_exec(database->handle, script, NULL, NULL, NULL);
}

sqlite3_stmt *kiln_database_query(struct kiln_database *database, int number, const char *types,
                                  ...)
{
    sqlite3_stmt **statement = &database->statements[number];
    if (!database->failure && !*statement)
        database->failure =
            sqlite3_prepare_v2(database->handle, database->sql[number], -1, statement, NULL);
    va_list values;
    va_start(values, types);
    for (int i = 0; types[i] && !database->failure; i++)
        database->failure =
            types[i] == 'i'
                ? sqlite3_bind_int64(*statement, i + 1, va_arg(values, int64_t))
                : sqlite3_bind_text(*statement, i + 1, va_arg(values, char *), -1, SQLITE_STATIC);
    va_end(values);
    return kiln_database_next(database, *statement);
}

sqlite3_stmt *kiln_database_next(struct kiln_database *database, sqlite3_stmt *row)
{
    int result = database->failure ? database->failure : sqlite3_step(row);
    if (result == SQLITE_ROW)
        return row;
    sqlite3_reset(row);
    database->failure = result == SQLITE_DONE ? SQLITE_OK : result;
    return NULL;
}

const char *kiln_database_text(sqlite3_stmt *row, int column)
{
    const char *text = (const char *)sqlite3_column_text(row, column);
    return text ? text : "";
}
