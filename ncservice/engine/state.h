/* The engine's own state, shared by its files. */
#ifndef ENGINE_STATE_H
#define ENGINE_STATE_H

#include "base/list.h"
#include "base/table.h"
#include "base/timer.h"
#include "ncservice/engine/backlog/event_qos.h"
#include "ncservice/engine/core/store_writer.h"
#include "ncservice/engine/core/tombstone.h"
#include "ncservice/engine/engine.h"
#include "schemas/batch.h"

typedef struct supplier supplier;
typedef struct source source;
typedef struct entry entry;
typedef struct queue queue;

struct engine {
    engine_options options;
    engine_host host;
    const cdb *tree;
    moment now;
    int64_t started; /* UTC */
    timers timers;

    table channels; /* by folded name */
    list connections;
    size_t connection_count;
    tombstones tombstones;
    int64_t
        findable_since; /* steady; NEVER while clients cannot find it, and 0 if they always could */

    /* Sessions count up from a random number, so one from another run is told by its value. */
    uint64_t first_session, next_session;
    uint32_t next_source;

    uint64_t used;       /* bytes that channels hold */
    uint64_t reserved;   /* bytes of credit beyond the suppliers' allowances */
    uint64_t kept_bytes; /* of `used`, for KeepLast */
    uint64_t pinned;     /* of `used`, by deliveries in flight */
    bool room_was_made;
    uint64_t declared; /* see quota.h */

    archive archives[ARCHIVE_COUNT];
    list unstored, stored; /* entries in memory, oldest first, by whether they have a row */
    uint64_t spilling;     /* bytes on their way to the scratch storage */
    uint64_t last_channel; /* id */
    channel *restoring;
    bool stopping;

    /* Work for the next engine_advance. */
    list consumers_due, suppliers_due;
    list starved; /* suppliers that wait for memory */

    /* Scratch space for the batch in hand. */
    batch_map map;
    terms terms[BATCH_MAX_EVENTS];
};

#endif
