/* A feed: a watcher of one channel, and a bounded buffer of what it has seen. A thread of its own
 * keeps the watcher open, also while the channel does not exist. Any thread may read a feed. */
#ifndef BROWSER_FEED_H
#define BROWSER_FEED_H

#include "base/buffer.h"
#include "clients/browser/routes.h"

typedef struct feed feed;

/* Where a reader is. One that starts from {0} reads only what comes from then on. */
typedef struct feed_cursor {
    uint64_t feed; /* which one the rest is about */
    uint64_t line;
    uint64_t skipped;
} feed_cursor;

/* What stands before an event's JSON, before a notice's, and after either. */
typedef struct feed_framing {
    const char *event, *notice, *end;
} feed_framing;

typedef struct feed_status {
    bool connected;
    bool missing;              /* the channel does not exist */
    uint64_t read;             /* the events that this call gave */
    uint64_t skipped;          /* since the cursor, by the watcher */
    uint64_t overrun;          /* all the events that have left the buffer with no reader */
    char obstacle[ERROR_SIZE]; /* why it is not connected, once that is known */
    char warning[ERROR_SIZE];  /* the last since it connected, such as how the filter failed */
} feed_status;

/* `filter` may be NULL, and `start` receives the cursor of the feed's beginning.
 *
 * With a `wakeup`, which is a borrowed eventfd, the feed has one reader and signals news there. The
 * call then waits for the watcher, and fails if that cannot be opened. With -1 it never waits, and
 * the feed ends once nobody has read it for a while. */
ncs_status feed_open(const backend *shared, const char *channel, const char *filter, int wakeup,
                     feed_cursor *start, feed **opened);

/* Whether it is of that channel and filter, and has not ended. */
bool feed_serves(feed *self, const char *channel, const char *filter);

/* By the steady clock. */
int64_t feed_last_read(feed *self);

/* Appends the lines that follow the cursor, and moves that past them. It never waits. */
feed_status feed_read(feed *self, feed_cursor *cursor, const feed_framing *framing, buffer *out);

/* The first only asks its thread to end, and the second waits for that. Both take NULL. */
void feed_stop(feed *self);
void feed_close(feed **self);

#endif
