/* Finding the channels that a history query covers. */
#ifndef CLIENT_HISTORY_CHANNELS_H
#define CLIENT_HISTORY_CHANNELS_H

#include "clients/c/history/stream.h"

typedef struct history_channel {
    char *name;
    bool is_named; /* and not just matched by a pattern */
} history_channel;

/* Appends a history_channel for each, in order of name. The caller frees the names, also after a
 * failure. A service that is down is told as a gap, unless nothing else matches. */
ncs_status history_find_channels(const history_query *query, const char *items, buffer *found);

#endif
