/* A file in the service's data folder that lists its channels. After a restart, the service knows
 * from it which channels have consumers that may return. */
#ifndef NCSERVICE_KNOWN_CHANNELS_H
#define NCSERVICE_KNOWN_CHANNELS_H

#include "base/log.h"

typedef struct known_channels known_channels;

ncs_status known_channels_open(const char *path, const logger *log, known_channels **opened);
void known_channels_close(known_channels **self);

/* Whether an earlier run listed the channel. */
bool known_channels_had(const known_channels *self, const char *channel);

/* Visits each name. `visit` may add that name, but no other. */
void known_channels_each(const known_channels *self, void (*visit)(void *user, const char *channel),
                         void *user);

void known_channels_add(known_channels *self, const char *channel);
/* The file may go on listing it for a while. */
void known_channels_remove(known_channels *self, const char *channel);

/* Keeps only the channels that this run has added. */
void known_channels_forget_earlier(known_channels *self);

#endif
