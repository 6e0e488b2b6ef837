/* Tombstones: the records of what was removed for good, so that a client which was away at the time
 * does not bring it back. They are stored, and so outlast restarts and fail-overs.
 *
 * Each has a generation, one above the last. A client is given the newest when it attaches, and
 * shows it when it returns. So a tombstone refuses those who were there before it, and nobody who
 * has opened the same name since. */
#ifndef ENGINE_TOMBSTONE_H
#define ENGINE_TOMBSTONE_H

#include "ncservice/engine/core/store_writer.h"

typedef struct tombstones {
    store_writer *writer;
    store_client writes;
    table by_key;
    list in_order;
    uint64_t generation; /* of the newest; it starts at 1, as 0 stands for none on the wire */
    uint64_t generation_in_write, generation_stored;
} tombstones;

void tombstones_init(tombstones *self, store_writer *durable);
void tombstones_free(tombstones *self);

/* `reason` is what the client is told. The first refuses one client. The second refuses all that
 * have held a durable name or worked for a group, and the third all the clients of a channel. */
void tombstones_add_client(tombstones *self, const identity *who, const char *reason);
void tombstones_add_name(tombstones *self, const char *channel_name, const char *name,
                         bool is_group, const char *reason);
void tombstones_add_channel(tombstones *self, const char *channel_name, const char *reason);

/* NCS_CLOSED, with the reason, if the request comes from such a client. */
ncs_status tombstones_check(const tombstones *self, const Ncs__Attach *attach, const identity *who);

bool tombstones_refuse_client(const tombstones *self, const identity *who);

/* The generation at which a channel of that name was last destroyed, or 0. */
uint64_t tombstones_of_channel(const tombstones *self, const char *channel_name);

/* Whether so many were added that the oldest may have made way. */
bool tombstones_may_have_forgotten(const tombstones *self);

ncs_status tombstones_restore(tombstones *self, const storage_row *row);

#endif
