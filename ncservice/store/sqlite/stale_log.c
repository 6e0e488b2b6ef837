/* Reading and setting the journal mode in the header of the store's file. */
#include "ncservice/store/sqlite/stale_log.h"

#include <dirent.h>
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/folder.h"
#include "base/status.h"
#include "ncservice/store/watermark.h"

/* The two bytes of SQLite's header that are 2 in WAL mode, and otherwise 1. */
enum { WRITE_VERSION = 18, READ_VERSION = 19, WITHOUT_LOG = 1 };

bool stale_log_is_whole(const uint8_t *header) {
    return header[WRITE_VERSION] == WITHOUT_LOG && header[READ_VERSION] == WITHOUT_LOG;
}

ncs_status stale_log_remove(const char *store_path) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s-wal", store_path);
    /* No power cut may bring it back once the file is in WAL mode again. */
    if (unlink(path) == 0) return folder_sync_parent(path);
    if (errno == ENOENT) return NCS_OK;
    return fail(NCS_SYSTEM, "cannot remove %s, which is left from another store: %s", path,
                strerror(errno));
}

static bool has_watermark(const char *store_path) {
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", store_path);
    DIR *folder = opendir(dirname(copy));
    bool found = false;
    for (const struct dirent *each; folder && !found && (each = readdir(folder));)
        found = watermark_is_file(each->d_name);
    if (folder) closedir(folder);
    return found;
}

ncs_status stale_log_check_old(const char *store_path) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s-wal", store_path);
    struct stat log;
    if (stat(path, &log) != 0 || !log.st_size || !has_watermark(store_path)) return NCS_OK;
    return fail(NCS_CONFLICT,
                "%s may be left from a later store than the one beside it; remove it, or if it "
                "does belong to that store, remove the file " WATERMARK_PREFIX "* instead",
                path);
}

void stale_log_mark_whole(uint8_t *header) {
    header[WRITE_VERSION] = header[READ_VERSION] = WITHOUT_LOG;
}

/* SQLite first empties the log into the file, and leaves both as they are if it cannot. A change of
 * mode lies within one sector, and so needs no journal on disk. */
void stale_log_go_without(sqlite3 *handle) {
    sqlite3_exec(handle, "PRAGMA journal_mode = MEMORY", NULL, NULL, NULL);
}
