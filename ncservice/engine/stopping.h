/* A clean stop, which keeps the backlogs of best-effort channels for the next start.
 *
 * Their events go to the scratch storage. Their records go to the durable one, as a persistent
 * channel's do, with a token that the host keeps beside the scratch storage once that is synced.
 * A start that is given the token hands the events on. Any other, such as that of another instance,
 * finds in the records how many each consumer has lost. */
#ifndef ENGINE_STOPPING_H
#define ENGINE_STOPPING_H

#include "ncservice/engine/channel/channel.h"

/* Start from {.directory = ...}. */
typedef struct stopping {
    directory *directory;
    bool drains; /* the backlogs may be lost, so consumers get some time for them */
    int64_t began, last_progress;
    uint64_t pending; /* for connected consumers, as of the last progress */
    bool has_saved;
} stopping;

/* As the engine's calls of those names. */
void stopping_begin(stopping *self, bool hands_over);
int64_t stopping_due(stopping *self);
void stopping_stop(stopping *self);
uint64_t stopping_save(stopping *self);
bool stopping_is_saved(const stopping *self);

/* Logs what becomes of the events that are still pending on best-effort channels. */
void stopping_report(const stopping *self, bool kept);

#endif
