/* Keeping backlog.db over a clean stop, and only then. */
#include "ncservice/backlog_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ncservice/store/sqlite/sqlite_store.h"

#define BACKLOG "backlog.db"
#define TOKEN "backlog.saved"

static ncs_status refuse(const data_folder *folder, const char *action, const char *name) {
    return fail(NCS_SYSTEM, "cannot %s %s%s: %s", action, folder->path, name, strerror(errno));
}

uint64_t backlog_file_token(const data_folder *folder) {
    char text[32] = "";
    FILE *file = fopen(data_folder_file(folder, TOKEN).text, "re");
    if (!file) return 0;
    uint64_t token = fgets(text, sizeof text, file) ? strtoull(text, NULL, 16) : 0;
    fclose(file);
    return token;
}

static ncs_status remove_file(const data_folder *folder, const char *name) {
    if (unlinkat(folder->fd, name, 0) == 0)
        return fsync(folder->fd) == 0 ? NCS_OK : refuse(folder, "remove", name);
    return errno == ENOENT ? NCS_OK : refuse(folder, "remove", name);
}

ncs_status backlog_file_open(const data_folder *folder, bool keeps, const logger *log,
                             store **opened) {
    file_path path = data_folder_file(folder, BACKLOG);
    ncs_status status = keeps ? store_open_sqlite(path.text, STORE_SCRATCH, opened) : NCS_INVALID;
    /* Its events are then found missing, and counted as damaged. */
    if (keeps && status == NCS_INVALID)
        log_write(log, NCS_LOG_ERROR, "the backlogs of the last run are lost: %s",
                  ncs_last_error());
    if (status && status != NCS_INVALID) return status;
    ncs_status removal = remove_file(folder, TOKEN);
    if (removal || !status) return removal;
    status = remove_file(folder, BACKLOG);
    return status ? status : store_open_sqlite(path.text, STORE_SCRATCH, opened);
}

static ncs_status write_and_sync(const data_folder *folder, const char *name, const char *text) {
    int file = openat(folder->fd, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    bool done = file >= 0 && write(file, text, strlen(text)) == (ssize_t)strlen(text) &&
                fsync(file) == 0 && fsync(folder->fd) == 0;
    ncs_status status = done ? NCS_OK : refuse(folder, "write", name);
    if (file >= 0) close(file);
    return status;
}

ncs_status backlog_file_close(const data_folder *folder, uint64_t token, store **closed) {
    if (!*closed) return NCS_OK;
    store_close(closed);
    char text[32];
    snprintf(text, sizeof text, "%016" PRIx64 "\n", token);
    ncs_status status = token ? write_and_sync(folder, BACKLOG, "") : NCS_OK;
    if (token && !status) status = write_and_sync(folder, TOKEN, text);
    if (token && !status) return NCS_OK;
    unlinkat(folder->fd, TOKEN, 0);
    unlinkat(folder->fd, BACKLOG, 0);
    return status;
}
