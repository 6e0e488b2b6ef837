/* Tombstones: the records of what was removed for good, so that a client which was away at the time
 * does not bring it back. They are stored, and so outlast restarts and fail-overs.
 *
 * Each has a generation, one above the last. A client is given the newest when it attaches, and
 * shows it when it returns. So a tombstone refuses those who were there before it, and nobody who
 * has opened the same name since. */
#ifndef ENGINE_TOMBSTONE_H
#define ENGINE_TOMBSTONE_H

#include "base/table.h"
#include "ncservice/engine/core/store_writer.h"

typedef struct member member;
typedef struct consumer consumer;

typedef struct tombstones {
    table by_key;
    list in_order;
    uint64_t generation; /* of the newest; it starts at 1, as 0 stands for none on the wire */
    uint64_t generation_in_write, generation_stored;
} tombstones;

void tombstones_init(engine *owner);
void tombstones_free(engine *owner);

/* `reason` is what the client is told. These are for one client; for all that have held a durable
 * consumer's place or worked for a group; and for all of a channel's. */
void tombstone_add_client(const member *removed, const char *reason);
void tombstone_add_place(const consumer *removed, const char *reason);
void tombstone_add_channel(const channel *removed, const char *reason);

/* NCS_CLOSED, with the reason, if the request comes from such a client. */
ncs_status tombstones_check(const engine *owner, const Ncs__Attach *attach, const identity *who);

/* For the archive and for recovery. */
void tombstones_collect(engine *owner, buffer *changes);
void tombstones_written(engine *owner);
ncs_status tombstone_restore(engine *owner, const storage_row *row);

#endif
