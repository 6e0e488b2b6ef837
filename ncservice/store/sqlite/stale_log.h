/* Keeps a write-ahead log from being applied to a file that it does not belong to.
 *
 * SQLite applies any log that it finds, even to a backup that was copied in after a crash. So a
 * file that is whole without a log says so in its header: the store leaves WAL mode when it is
 * closed, and a backup is marked in the same way. A log beside such a file is stale. */
#ifndef STORE_SQLITE_STALE_LOG_H
#define STORE_SQLITE_STALE_LOG_H

#include <ncs/status.h>
#include <sqlite3.h>

/* `header` is the start of the store's file, or of a copy. */
bool stale_log_is_whole(const uint8_t *header);
void stale_log_mark_whole(uint8_t *header);

/* Removes any log of a store that is whole. Call it before SQLite's first query. */
ncs_status stale_log_remove(const char *store_path);

/* A file of format 1 never says that it is whole. But if it lies beside a high-water mark, which
 * only later formats have, it was copied there. This refuses any log that it has then. */
ncs_status stale_log_check_old(const char *store_path);

/* Has the store use no log and no journal, before it is closed or before it enters WAL mode. */
void stale_log_go_without(sqlite3 *handle);

#endif
