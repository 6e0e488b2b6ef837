/* Opens or creates the store's SQLite file, prepares its statements, and turns SQLite's errors into
 * ours. */
#include "ncservice/store/sqlite/database.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/folder.h"
#include "base/memory.h"
#include "ncservice/store/sqlite/stale_log.h"

enum {
    APPLICATION_ID = 0x4e435354, /* "NCST" */
    FORMAT_VERSION = 2,
    /* Larger pages move large payloads faster, but a small commit writes several whole ones. */
    PAGE_BYTES = 16384,
    /* Where SQLite's file header has what we look at. */
    HEADER_SIZE = 100,
    HEADER_USER_VERSION = 60,
    HEADER_APPLICATION_ID = 68,
};

#define REMEDY "restore it from a backup, move it away to start empty, or choose another --data"

/* The blobs come last, and the payload after the value, so that reading a column never depends on
 * the pages of a larger one. The indexes are not unique, as a buried row keeps its key. */
#define COLUMNS                                                                                    \
    "(row INTEGER PRIMARY KEY, channel INTEGER, kind INTEGER, id INTEGER, part INTEGER,"           \
    " value_sum INTEGER, payload_sum INTEGER, value BLOB, payload BLOB)"

static const char SCHEMA[] =
    "CREATE TABLE state " COLUMNS ";"
    "CREATE TABLE batches " COLUMNS ";"
    "CREATE INDEX state_by_key ON state (channel, kind, id, part);"
    "CREATE INDEX batches_by_key ON batches (channel, kind, id, part);"
    "CREATE TABLE buried (shelf INTEGER, row INTEGER, PRIMARY KEY (shelf, row)) WITHOUT ROWID;";

/* The lock is held until closing. That keeps out a second service, and any reader that would stop
 * checkpoints. Debian turns secure_delete on, which writes every erased page once more. */
static const char COMMON_PRAGMAS[] = "PRAGMA locking_mode = EXCLUSIVE;"
                                     "PRAGMA secure_delete = OFF;"
                                     "PRAGMA cell_size_check = ON;"
                                     "PRAGMA trusted_schema = OFF;"
                                     "PRAGMA temp_store = MEMORY;";

/* The cache holds a whole transaction: one that spills has its log read back to be summed again. */
static const char DURABLE_PRAGMAS[] = "PRAGMA synchronous = FULL;"
                                      "PRAGMA cache_size = -6144;";

static const char SCRATCH_PRAGMAS[] = "PRAGMA synchronous = OFF;"
                                      "PRAGMA journal_mode = MEMORY;"
                                      "PRAGMA cache_size = -2048;";

/* sqlite3_system_errno misses failures inside a commit, so those are read from errno itself. */
static int system_error(const database *self, int code) {
    if ((code & 0xff) == SQLITE_CANTOPEN) return sqlite3_system_errno(self->handle);
    return (code & 0xff) == SQLITE_IOERR ? errno : 0;
}

ncs_status database_fail(const database *self, int code, const char *verb) {
    const char *path = self->path;
    int error = system_error(self, code);
    if (code == SQLITE_NOMEM || code == SQLITE_IOERR_NOMEM) return fail_memory();
    if (code == SQLITE_FULL || error == ENOSPC || error == EDQUOT)
        return fail(NCS_FULL, "cannot %s the store %s: the disk is full", verb, path);
    if ((code & 0xff) == SQLITE_BUSY)
        return fail(
            NCS_CONFLICT,
            "the store %s is in use by another process; stop that, or choose another --data", path);
    if (database_is_damage(code) || code == SQLITE_NOTADB || code == SQLITE_ERROR)
        return fail(NCS_INVALID, "cannot %s the store %s: it is damaged; " REMEDY, verb, path);
    return fail(NCS_SYSTEM,
                "cannot %s the store %s: %s; check the disk and the permissions, or choose another "
                "--data",
                verb, path, error ? strerror(error) : sqlite3_errstr(code));
}

int database_run(sqlite3_stmt *statement) {
    int code = SQLITE_ROW;
    while (code == SQLITE_ROW) code = sqlite3_step(statement);
    sqlite3_reset(statement);
    return code == SQLITE_DONE ? SQLITE_OK : code;
}

int database_end(database *self, int code) {
    if (!code) code = database_run(self->commit);
    int cause = errno;
    /* Some failures end the transaction by themselves. */
    if (code && !sqlite3_get_autocommit(self->handle)) database_run(self->rollback);
    errno = cause;
    return code;
}

static int read_number(sqlite3_stmt *statement, uint64_t *number) {
    int code = sqlite3_step(statement);
    if (code == SQLITE_ROW) *number = (uint32_t)sqlite3_column_int64(statement, 0);
    sqlite3_reset(statement);
    return code == SQLITE_ROW ? SQLITE_OK : code;
}

int database_measure(database *self) {
    int code = read_number(self->count_pages, &self->pages);
    return code ? code : read_number(self->count_free_pages, &self->free_pages);
}

int database_checkpoint(database *self, bool shrink_log) {
    int how = shrink_log ? SQLITE_CHECKPOINT_TRUNCATE : SQLITE_CHECKPOINT_RESTART;
    int code = sqlite3_wal_checkpoint_v2(self->handle, "main", how, NULL, NULL);
    if (!code) self->log_size = 0;
    return code;
}

void database_allocate(database *self) {
    uint64_t from = MIN(self->allocated, self->pages);
    self->allocated = self->pages;
    if (self->has_log && from < self->pages)
        fallocate(self->descriptor, FALLOC_FL_KEEP_SIZE, (off_t)(from * self->page_size),
                  (off_t)((self->pages - from) * self->page_size));
}

/* Takes the place of SQLite's own checkpoints, which would delay the commit that set them off. */
static int on_commit(void *user, sqlite3 *handle, const char *name, int frames) {
    (void)handle, (void)name;
    database *self = user;
    self->log_size = (uint64_t)frames * self->page_size;
    return SQLITE_OK;
}

static int execute(database *self, const char *sql) {
    return sqlite3_exec(self->handle, sql, NULL, NULL, NULL);
}

int database_set_version(database *self) {
    char sql[64];
    snprintf(sql, sizeof sql, "PRAGMA user_version = %d", FORMAT_VERSION);
    return execute(self, sql);
}

static int ask(database *self, const char *sql, uint64_t *number) {
    sqlite3_stmt *statement = NULL;
    int code = sqlite3_prepare_v2(self->handle, sql, -1, &statement, NULL);
    if (!code) code = read_number(statement, number);
    sqlite3_finalize(statement);
    return code;
}

static ncs_status check_format(const database *self, uint64_t application, uint64_t version) {
    if (application != APPLICATION_ID || version == 0)
        return fail(NCS_INVALID, "%s is not a store of ncservice, or is damaged; " REMEDY,
                    self->path);
    if (version > FORMAT_VERSION)
        return fail(NCS_UNSUPPORTED,
                    "the store %s has format version %u, and ncservice " NCS_VERSION
                    " reads up to version %d; use a newer ncservice, or choose another --data",
                    self->path, (unsigned)version, FORMAT_VERSION);
    return NCS_OK;
}

static uint32_t big_endian(const uint8_t *bytes) {
    return (uint32_t)bytes[0] << 24 | (uint32_t)bytes[1] << 16 | (uint32_t)bytes[2] << 8 | bytes[3];
}

/* Looks before SQLite does, as even a query may write: it rolls back a journal that it finds. The
 * descriptor is SQLite's, because closing one of our own would drop this process's locks. */
static ncs_status check_header(database *self) {
    sqlite3_file *file = NULL;
    uint8_t header[HEADER_SIZE] = {0};
    int code = sqlite3_file_control(self->handle, "main", SQLITE_FCNTL_FILE_POINTER, &file);
    if (!code) code = file->pMethods->xRead(file, header, sizeof header, 0);
    if (code && code != SQLITE_IOERR_SHORT_READ) return database_fail(self, code, "read");
    struct stat status; /* SQLite says that a file of one byte is empty */
    if (stat(self->path, &status) == 0 && status.st_size == 0) return NCS_OK;
    ncs_status checked = check_format(self, big_endian(header + HEADER_APPLICATION_ID),
                                      big_endian(header + HEADER_USER_VERSION));
    self->was_whole = stale_log_is_whole(header);
    self->has_old_header = big_endian(header + HEADER_USER_VERSION) < FORMAT_VERSION;
    if (checked) return checked;
    if (self->was_whole) return stale_log_remove(self->path);
    return self->has_old_header ? stale_log_check_old(self->path) : NCS_OK;
}

/* One transaction, made before there is a log, so that the file is either empty or marked. */
static int create(database *self) {
    char sql[sizeof SCHEMA + 256];
    snprintf(sql, sizeof sql,
             "BEGIN; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA application_id = %d;"
             "PRAGMA user_version = %d; %s COMMIT;",
             APPLICATION_ID, FORMAT_VERSION, SCHEMA);
    return execute(self, sql);
}

static int prepare(database *self, sqlite3_stmt **statement, const char *format, ...)
    PRINTF_LIKE(3);

static int prepare(database *self, sqlite3_stmt **statement, const char *format, ...) {
    char sql[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sql, sizeof sql, format, arguments);
    va_end(arguments);
    return sqlite3_prepare_v3(self->handle, sql, -1, SQLITE_PREPARE_PERSISTENT, statement, NULL);
}

#define LIST_SQL                                                                                   \
    "SELECT channel, kind, id, part, row FROM %s AS s %s"                                          \
    " WHERE (channel, kind, id, part) > (?1, ?2, ?3, ?4)"                                          \
    " AND (channel, kind, id, part) <= (?5, ?6, ?7, ?8)"                                           \
    " AND NOT EXISTS (SELECT 1 FROM buried WHERE shelf = %u AND buried.row = s.row)"               \
    " ORDER BY channel, kind, id, part"

static int prepare_table(database *self, table_id id, const char *name) {
    row_table *on = &self->tables[id];
    int code = prepare(self, &on->list, LIST_SQL, name, "", id);
    if (!code) code = prepare(self, &on->list_unindexed, LIST_SQL, name, "NOT INDEXED", id);
    if (!code)
        code = prepare(self, &on->value, "SELECT value_sum, value FROM %s WHERE row = ?1", name);
    if (!code)
        code =
            prepare(self, &on->payload, "SELECT payload_sum, payload FROM %s WHERE row = ?1", name);
    if (!code)
        code = prepare(self, &on->insert,
                       "INSERT INTO %s VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)", name);
    if (!code)
        code = prepare(self, &on->size,
                       "SELECT length(value) + ifnull(length(payload), 0) FROM %s WHERE row = ?1",
                       name);
    if (!code) code = prepare(self, &on->erase, "DELETE FROM %s WHERE row = ?1", name);
    if (!code) code = prepare(self, &on->bury, "INSERT OR IGNORE INTO buried VALUES (%u, ?1)", id);
    return code;
}

static int prepare_all(database *self) {
    int code = prepare_table(self, TABLE_STATE, "state");
    if (!code) code = prepare_table(self, TABLE_BATCHES, "batches");
    if (!code) code = prepare(self, &self->begin, "BEGIN");
    if (!code) code = prepare(self, &self->commit, "COMMIT");
    if (!code) code = prepare(self, &self->rollback, "ROLLBACK");
    if (!code) code = prepare(self, &self->count_pages, "PRAGMA page_count");
    if (!code) code = prepare(self, &self->count_free_pages, "PRAGMA freelist_count");
    if (!code) code = prepare(self, &self->vacuum, "PRAGMA incremental_vacuum(16)");
    return code;
}

/* The log is reused, not cut, after a checkpoint: syncing a file that does not grow is cheaper. */
static int start_log(database *self) {
    char sql[128];
    snprintf(sql, sizeof sql, "PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = %zu;",
             DATABASE_LOG_LIMIT + DATABASE_LOG_LIMIT / 2);
    sqlite3_wal_hook(self->handle, on_commit, self);
    if (self->was_whole) stale_log_go_without(self->handle);
    return execute(self, sql);
}

/* Damage to a page's list of free space shows only in a write. Where new records go, it would fail
 * every write, and no client could attach. Other failures may pass, and do not stop the start. */
static int try_record(database *self) {
    int code = execute(self, "BEGIN; INSERT INTO state (value) VALUES (zeroblob(64))");
    if (!sqlite3_get_autocommit(self->handle)) database_run(self->rollback);
    return database_is_damage(code) ? code : SQLITE_OK;
}

static ncs_status open_file(database *self) {

    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    int code = sqlite3_open_v2(self->path, &self->handle, flags, NULL);
    if (code) return database_fail(self, code, "open");
    sqlite3_extended_result_codes(self->handle, true);
    if (sqlite3_db_readonly(self->handle, "main"))
        return database_fail(self, SQLITE_READONLY, "open");
    /* Until the file has proved to be ours, closing must not move its log into it. */
    sqlite3_db_config(self->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    return check_header(self);
}

/* The header is asked for again, as the log may hold a later one. */
static ncs_status create_or_check(database *self) {
    char page_size[64];
    snprintf(page_size, sizeof page_size, "PRAGMA page_size = %d", PAGE_BYTES);
    uint64_t pages = 0, application = 0, version = 0;
    int code = execute(self, COMMON_PRAGMAS);
    if (!code) code = execute(self, page_size);
    if (!code)
        code = execute(self, self->mode == STORE_DURABLE ? DURABLE_PRAGMAS : SCRATCH_PRAGMAS);
    if (!code) code = ask(self, "PRAGMA page_count", &pages);
    if (!code && pages == 0) code = create(self);
    if (!code) code = ask(self, "PRAGMA application_id", &application);
    if (!code) code = ask(self, "PRAGMA user_version", &version);
    self->is_outdated = version < FORMAT_VERSION;
    return code ? database_fail(self, code, "open") : check_format(self, application, version);
}

ncs_status database_open(database *self, const char *path, store_mode mode) {
    self->mode = mode;
    accounts_init(&self->accounts);
    self->path = strdup(path);
    if (!self->path) return fail_memory();
    ncs_status status = open_file(self);
    if (!status) status = create_or_check(self);
    if (status) return status;

    int code = prepare_all(self);
    if (!code) code = ask(self, "PRAGMA page_size", &self->page_size);
    if (!code && mode == STORE_DURABLE) code = start_log(self);
    if (!code && mode == STORE_DURABLE) code = try_record(self);
    if (!code) code = database_measure(self);
    if (code) return database_fail(self, code, "open");
    sqlite3_db_config(self->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    if (mode != STORE_DURABLE) return NCS_OK;
    self->has_log = true;
    self->descriptor = open(path, O_WRONLY | O_CLOEXEC);
    self->allocated = self->pages;
    /* At every start, since the one that created the file may have died before this. */
    return folder_sync_parent(path);
}

void database_close(database *self) {
    if (self->handle) {
        for (sqlite3_stmt *statement; (statement = sqlite3_next_stmt(self->handle, NULL));)
            sqlite3_finalize(statement);
        if (self->has_log) stale_log_go_without(self->handle);
        sqlite3_close(self->handle);
        if (self->has_log && self->descriptor >= 0) close(self->descriptor);
    }
    accounts_free(&self->accounts);
    free(self->path);
    *self = (database){0};
}

void database_trim_cache(database *self) {
    int64_t now = clock_steady();
    if (now < self->trim_at) return;
    sqlite3_db_release_memory(self->handle);
    self->trim_at = now + MEMORY_TRIM_INTERVAL;
}
