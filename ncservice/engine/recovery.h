/* Rebuilding the persistent channels from their records when the service starts. No batch is read.
 * A damaged record is logged and left out, and costs only what depends on it. */
#ifndef ENGINE_RECOVERY_H
#define ENGINE_RECOVERY_H

#include "ncservice/engine/channel/channel.h"

/* Start from {.directory = ...}. */
typedef struct recovery {
    directory *directory;
    /* The channel whose rows are coming, or NULL. */
    channel *channel;
    bool kept_events;       /* they are in one of the storages */
    bool position_restored; /* from its own record, and not guessed from the others */
    bool wants_scratch;     /* some record has the token of the host's scratch storage */
    channel *last_saved;    /* to which the rows of the scratch storage have come */
    disk_range held;        /* what a clean stop has left of the channel's, if it has that queue */
} recovery;

/* As the engine's calls for restoring. */
ncs_status recovery_restore_row(recovery *self, const storage_row *row);
void recovery_restore_saved_row(recovery *self, const storage_row *row);
void recovery_finish(recovery *self, uint64_t used);

bool recovery_is_persistent_channel(const storage_row *row);

#endif
