/* The store's use of the disk. Failures of upkeep are not reported: they lose nothing, it is tried
 * again after the next write, and a fault that lasts fails that write. */
#include "ncservice/store/sqlite/space.h"

#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/clock.h"
#include "base/store_files.h"
#include "base/units.h"

#define RESERVE (16 * MIB)

/* Steady traffic reuses its free pages, so a busy store keeps many. */
#define IDLE_SLACK (2 * MIB)
#define BUSY_SLACK (64 * MIB)

#define STEP_BYTES (4 * MIB)
#define CUT_BYTES (32 * MIB)
#define STEP_TIME (5 * MILLISECOND)

enum {
    ROOT_PAGES = 6,     /* the schema, three tables and two indexes */
    MAP_ENTRY_SIZE = 5, /* what a page takes in the map that lets SQLite move it */
};

static uint64_t free_bytes(const database *file) {
    return file->free_pages * file->page_size;
}

uint64_t space_used(const database *file) {
    uint64_t span = file->page_size / MAP_ENTRY_SIZE + 1;
    uint64_t map_pages = (file->pages + span - 2) / span;
    uint64_t other = file->free_pages + map_pages + ROOT_PAGES;
    return file->pages > other ? (file->pages - other) * file->page_size : 0;
}

/* The part of the reserve that the service holds in a file, out of other programs' reach. */
static uint64_t held_bytes(const database *file) {
    char folder[PATH_MAX], path[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", file->path);
    snprintf(path, sizeof path, "%s/" FILE_RESERVE, dirname(folder));
    struct stat status;
    return stat(path, &status) == 0 ? (uint64_t)status.st_blocks * 512 : 0;
}

ncs_status space_admit(database *file, uint64_t payloads) {
    /* The log is this long only if checkpoints fail. */
    if (file->log_size >= 2 * DATABASE_LOG_LIMIT) {
        int code = database_checkpoint(file, false);
        if (code) return database_fail(file, code, "write to");
    }
    struct statvfs disk;
    struct stat status;
    /* Some file systems tell nothing. The write itself then finds out. */
    if (statvfs(file->path, &disk) != 0 || disk.f_blocks == 0 || stat(file->path, &status) != 0)
        return NCS_OK;
    uint64_t available = (uint64_t)disk.f_bavail * disk.f_frsize + held_bytes(file);
    /* The file may be shorter than its pages, as those in the log have yet to reach it. */
    uint64_t owned = (uint64_t)MAX(status.st_size, status.st_blocks * 512);
    uint64_t room = available + owned + free_bytes(file);
    if (room >= file->pages * file->page_size + payloads + RESERVE) return NCS_OK;
    return fail(NCS_FULL, "cannot write to the store %s: the disk is full (%s free, %s kept spare)",
                file->path, format_size(available).text, format_size(RESERVE).text);
}

static int vacuum_step(database *file) {
    int64_t deadline = clock_steady() + STEP_TIME;
    uint64_t before = file->pages;
    int code = database_run(file->begin);
    while (!code) {
        code = database_run(file->vacuum);
        if (!code) code = database_measure(file);
        if (file->free_pages == 0 || (before - file->pages) * file->page_size >= STEP_BYTES ||
            clock_steady() >= deadline)
            break;
    }
    code = database_end(file, code);
    if (code) database_measure(file);
    file->uncut_bytes += (before - MIN(before, file->pages)) * file->page_size;
    return code;
}

/* A checkpoint also cuts the file to its pages, which takes long if there is much to cut. */
static void bound_log(database *file) {
    if (file->mode != STORE_DURABLE) return;
    if (file->log_size >= DATABASE_LOG_LIMIT || file->uncut_bytes >= CUT_BYTES) {
        database_checkpoint(file, false);
        file->uncut_bytes = 0;
    }
}

void space_after_write(database *file) {
    /* Shrinking moves the rows at the end of the file, which is cheap only once they are few. */
    if (free_bytes(file) > BUSY_SLACK && free_bytes(file) > 3 * space_used(file)) vacuum_step(file);
    bound_log(file);
}

bool space_has_slack(const database *file) {
    return free_bytes(file) >= MAX(IDLE_SLACK, space_used(file) / 8);
}

bool space_give_back(database *file) {
    uint64_t before = file->pages;
    if (vacuum_step(file) == SQLITE_OK && file->free_pages > 0 && file->pages < before) {
        bound_log(file);
        return true;
    }
    /* A file with a log gets shorter only at a checkpoint. */
    if (file->mode == STORE_DURABLE) database_checkpoint(file, true);
    return false;
}
