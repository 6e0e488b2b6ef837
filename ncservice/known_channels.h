/* The names of a service's channels, noted in its data folder, so that after a restart it knows
 * which channels have consumers that may return. */
#ifndef NCSERVICE_NOTES_H
#define NCSERVICE_NOTES_H

#include "base/buffer.h"
#include "base/log.h"

typedef struct notes notes;

ncs_status notes_open(const char *path, const logger *log, notes **opened);
void notes_close(notes **self);

/* Whether an earlier run noted the channel. */
bool notes_had(const notes *self, const char *channel);

void notes_add(notes *self, const char *channel);

/* Forgets the earlier runs, and notes just these channels: an array of Ncs__Binding. */
void notes_replace(notes *self, const buffer *bindings);

#endif
