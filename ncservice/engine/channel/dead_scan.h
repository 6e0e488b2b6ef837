/* Reading a page of a consumer's dead letters, from disk and from memory. A consumer has one such
 * read at a time, so nothing changes the rows of a page before its reader does. */
#ifndef ENGINE_DEAD_SCAN_H
#define ENGINE_DEAD_SCAN_H

#include "ncservice/engine/channel/dead_letters.h"

enum { DEAD_PAGE_ROWS = 1024 };

typedef struct dead_scan {
    /* The caller sets these. */
    uint64_t from, until; /* ids */
    bool revives;         /* the page must wait until every death is stored */
    /* Gets the page. `letters` is NULL if the consumer has gone. It may free the scan. */
    void (*done)(struct dead_scan *self, dead_letters *letters, ncs_status status);

    /* The page, which is borrowed until `done` returns. A damaged row has no value. */
    struct dead_row {
        uint64_t id;
        blob *value;
    } rows[DEAD_PAGE_ROWS];
    size_t count;
    uint64_t next; /* where the next page begins */
    bool from_disk;

    engine_read read;
    bool all_stored; /* when the read began */
} dead_scan;

/* `done` is called once, perhaps before this returns. */
void dead_scan_start(dead_scan *self, dead_letters *letters);

#endif
