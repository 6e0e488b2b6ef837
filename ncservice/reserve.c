/* Taking and giving up the reserve. Without one the service runs as well, so nothing here fails. */
#include "ncservice/reserve.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/store_files.h"

/* Enough for a new backlog.db, and for the log of the largest step of erasing. */
#define RESERVE_BYTES (4 * MIB)
/* A block, as the few that an empty backlog.db has left may be all that there is. */
#define STEP_BYTES (4 * KIB)

/* Its size stays 0, so that a copy of the folder need not carry it. */
void reserve_take(const data_folder *folder) {
    int file = openat(folder->fd, FILE_RESERVE, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    if (file < 0) return;
    bool whole = fallocate(file, FALLOC_FL_KEEP_SIZE, 0, RESERVE_BYTES) == 0;
    for (off_t at = 0; !whole && at < (off_t)RESERVE_BYTES; at += STEP_BYTES)
        if (fallocate(file, FALLOC_FL_KEEP_SIZE, at, STEP_BYTES) != 0) break;
    close(file);
}

bool reserve_give_up(const data_folder *folder) {
    return unlinkat(folder->fd, FILE_RESERVE, 0) == 0;
}

static bool has_events(const storage_job *job) {
    for (size_t i = 0; i < job->change_count; i++)
        if (job->changes[i].row.payload) return true;
    return false;
}

/* The store takes events only while much more than the reserve is free. */
void reserve_follow(const data_folder *folder, const storage_job *job, bool *held) {
    if (*held && job->outcome.status == NCS_FULL && job->change_count && !has_events(job)) {
        reserve_give_up(folder);
        *held = false;
    } else if (!*held && !job->outcome.status && has_events(job)) {
        reserve_take(folder);
        *held = true;
    }
}
