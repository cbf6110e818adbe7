/* The tables of a new SQLite store. docs/contributing/store-formats.md explains them. */
#ifndef KILN_SERVER_ASYNC_STORE_SQLITE_SCHEMA_H
#define KILN_SERVER_ASYNC_STORE_SQLITE_SCHEMA_H

#include "server/async/store/sqlite.h"

#define SQL_APPLICATION_ID 0x4b696c6e /* "Kiln" */

// clang-format off
/* Deleting reads every page of a piece, so all but the first are left to the sweep. */
#define SQL_DROP_OLD_CONTENT \
    "  DELETE FROM pieces WHERE content = old.content AND number = 0;" \
    "  INSERT INTO loose SELECT content, 0 FROM pieces WHERE content = old.content LIMIT 1;"

/* Pieces have no column that changes, as SQLite rewrites a whole row to change any of it.
 *
 * A row starts in a page that it shares, and SQLite leaves stale copies there when it rebalances.
 * The padding pushes all of `data` into overflow pages, which are the row's own, and are zeroed with
 * it. As a generated column, it is invisible to an INSERT, and so no change of format. */
#define SQL_PIECES \
    "CREATE TABLE pieces (content TEXT NOT NULL, number INTEGER NOT NULL," \
    "  padding BLOB AS (zeroblob(" KILN_STORE_NUMBER(KILN_SQLITE_PAGE_BYTES) ")) STORED," \
    "  data BLOB NOT NULL, PRIMARY KEY (content, number));"

#define SQL_SCHEMA \
    "CREATE TABLE tenants (id TEXT PRIMARY KEY, sequence INTEGER NOT NULL," \
    "  bytes INTEGER NOT NULL, backlog INTEGER NOT NULL);" \
    "CREATE TABLE jobs (id TEXT PRIMARY KEY, tenant TEXT NOT NULL, sequence INTEGER NOT NULL," \
    "  state TEXT NOT NULL, route TEXT NOT NULL, query TEXT, content_type TEXT, accept TEXT," \
    "  idempotency_key TEXT, fingerprint TEXT, created_ms INTEGER NOT NULL, finished_ms INTEGER," \
    "  expires_ms INTEGER NOT NULL, due_ms INTEGER, is_held INTEGER NOT NULL DEFAULT 0," \
    "  attempts INTEGER NOT NULL DEFAULT 0, interruptions INTEGER NOT NULL DEFAULT 0," \
    "  replica TEXT, bytes INTEGER NOT NULL, content TEXT, content_bytes INTEGER NOT NULL," \
    "  outcome TEXT);" \
    SQL_PIECES \
    "CREATE TABLE loose (content TEXT PRIMARY KEY, expires_ms INTEGER NOT NULL);" \
    "CREATE UNIQUE INDEX jobs_in_order ON jobs (tenant, sequence);" \
    "CREATE UNIQUE INDEX jobs_by_key ON jobs (tenant, idempotency_key)" \
    "  WHERE idempotency_key IS NOT NULL;" \
    "CREATE INDEX jobs_to_run ON jobs (tenant, sequence, due_ms) WHERE due_ms IS NOT NULL;" \
    "CREATE INDEX jobs_by_expiry ON jobs (expires_ms);" \
    "CREATE TRIGGER job_added AFTER INSERT ON jobs BEGIN" \
    "  UPDATE tenants SET sequence = new.sequence, bytes = bytes + new.bytes," \
    "    backlog = backlog + (new.due_ms IS NOT NULL) WHERE id = new.tenant; END;" \
    "CREATE TRIGGER job_ended AFTER UPDATE OF finished_ms ON jobs BEGIN" \
    "  UPDATE tenants SET bytes = bytes + new.bytes - old.bytes, backlog = backlog - 1" \
    "    WHERE id = new.tenant;" \
    SQL_DROP_OLD_CONTENT " END;" \
    "CREATE TRIGGER job_removed AFTER DELETE ON jobs BEGIN" \
    "  UPDATE tenants SET bytes = bytes - old.bytes," \
    "    backlog = backlog - (old.due_ms IS NOT NULL) WHERE id = old.tenant;" \
    SQL_DROP_OLD_CONTENT " END;" \
    "PRAGMA application_id = " KILN_STORE_NUMBER(SQL_APPLICATION_ID) ";" \
    "PRAGMA user_version = " KILN_STORE_NUMBER(KILN_STORE_FORMAT) ";"
// clang-format on

#endif
