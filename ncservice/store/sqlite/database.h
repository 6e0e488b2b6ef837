/* The store's SQLite file: opening it, its format, and its statements. For one thread at a time. */
#ifndef STORE_SQLITE_DATABASE_H
#define STORE_SQLITE_DATABASE_H

#include <sqlite3.h>

#include "ncservice/store/store.h"

/* These numbers are part of the stored format, in which the table of buried rows calls them
 * shelf. */
typedef enum table_id { TABLE_STATE = 0, TABLE_BATCHES = 1, TABLE_COUNT } table_id;

/* One of the two tables of rows. They have the same columns, and so the same statements. */
typedef struct row_table {
    sqlite3_stmt *list, *list_unindexed, *value, *payload, *size, *insert, *erase, *bury;
} row_table;

typedef struct database {
    sqlite3 *handle;
    char *path;
    store_mode mode;
    bool was_whole;     /* when it was opened; see stale_log.h */
    bool has_log;       /* it is durable, and was opened without a failure */
    int descriptor;     /* of the file, with `has_log`; -1 if there is none */
    uint64_t allocated; /* pages, at the last database_allocate */
    row_table tables[TABLE_COUNT];
    accounts accounts;
    bool is_outdated;    /* the file still has format 1 */
    bool has_old_header; /* or has the new format only in its log */
    sqlite3_stmt *begin, *commit, *rollback, *count_pages, *count_free_pages, *vacuum;
    uint64_t page_size, pages, free_pages; /* as of the last database_measure */
    uint64_t log_size;                     /* bytes that wait for a checkpoint */
    uint64_t uncut_bytes;                  /* given back, but perhaps still in the file */
    int64_t trim_at;                       /* when its cache is next emptied */
} database;

/* The size of the write-ahead log at which a checkpoint is due. */
#define DATABASE_LOG_LIMIT (16 * MIB)

/* Starts from a zeroed `self`, which needs closing even after a failure. */
ncs_status database_open(database *self, const char *path, store_mode mode);
void database_close(database *self);

/* Empties the cache now and then, which otherwise fills with pages that were used only once. */
void database_trim_cache(database *self);

/* Each of these gives an SQLite result code. */
int database_run(sqlite3_stmt *statement);
int database_set_version(database *self); /* to this release's, within a transaction */
int database_measure(database *self);
int database_checkpoint(database *self, bool shrink_log);

/* Allocates the blocks for the pages that are only in the log so far. A checkpoint then succeeds
 * even if something else fills the disk, and without one the log could never be used again. */
void database_allocate(database *self);

/* Commits if `code` is SQLITE_OK. Otherwise, or if that fails, rolls back. */
int database_end(database *self, int code);

static inline bool database_is_damage(int code) {
    /* A flipped bit in a length can also make a blob seem too big. */
    return (code & 0xff) == SQLITE_CORRUPT || code == SQLITE_TOOBIG;
}

/* Turns the code of a failure to `verb` the store into a status, and sets the error. It reads
 * errno, so it must come right after the failure. */
ncs_status database_fail(const database *self, int code, const char *verb);

#endif
