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
    bool kept_events;       /* when its record was written */
    bool position_restored; /* from its own record, and not guessed from the others */
} recovery;

/* As engine_restore and engine_restored. */
ncs_status recovery_restore_row(recovery *self, const storage_row *row);
void recovery_finish(recovery *self, uint64_t used);

#endif
