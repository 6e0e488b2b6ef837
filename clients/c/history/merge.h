/* Merging the streams of a history query by time. All events of a run share their time, so runs
 * are what is merged. A stream is asked for a page only when it may have the next run. */
#ifndef CLIENT_HISTORY_MERGE_H
#define CLIENT_HISTORY_MERGE_H

#include "clients/c/history/stream.h"

typedef struct history_merge {
    history_query query;     /* the caller sets its client and options */
    history_stream *streams; /* in order of name, which breaks ties */
    size_t count;
    heap waiting;
} history_merge;

/* Free it even if this fails. */
ncs_status history_merge_open(history_merge *self, const char *channels);
void history_merge_free(history_merge *self);

/* Gives the stream that has the next run at hand, or NULL at the end. */
ncs_status history_merge_peek(history_merge *self, history_stream **next);
/* That run is used up. */
void history_merge_advance(history_merge *self, history_stream *used);

#endif
