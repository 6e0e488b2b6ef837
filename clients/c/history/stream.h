/* One channel's part of a history query: its place, and the page that is being read. */
#ifndef CLIENT_HISTORY_STREAM_H
#define CLIENT_HISTORY_STREAM_H

#include <ncs/history.h>

#include "base/buffer.h"
#include "base/heap.h"
#include "clients/c/consumer/sources.h"
#include "clients/c/core/client.h"

/* What the streams of one query share. */
typedef struct history_query {
    ncs_client *client;
    ncs_history_options options; /* the query owns its strings */
    buffer filters;              /* char *: in place of `options.filter`; any may match */
    uint64_t page_bytes;         /* each stream's share */
    bool backward;
    bool filter_has_failed;
    buffer types; /* ncs_type *: one of each that has come, with a reference */
} history_query;

typedef struct history_stream {
    heap_node in_heap;
    history_query *query;
    char *channel;
    /* The time of its next run, or with no page at hand a bound for that. */
    int64_t time;

    bool has_begun, has_more;
    Ncs__HistoryCursor next;  /* if it has both begun and more */
    Ncs__HistoryCursor whole; /* what it covers going forward */
    int64_t next_time, history_start;
    int64_t first_time; /* of its first event among the `last`, or 0 if it has none there */
    char *refusal;      /* why the channel has no such events to give, or NULL */
    bool has_warned;
    uint64_t damaged; /* events that it passed going backward */

    Ncs__Response *answer; /* with the page at hand, or NULL */
    event_sources sources;
    size_t runs_left;
} history_stream;

/* Tells the program what the answer lacks. The cause is in the last error. */
void history_query_tell(const history_query *self, ncs_loss_reason reason, uint64_t count,
                        const char *channel);

/* Asks for the next page, which may have no runs. Events up to `horizon` will be taken at once. */
ncs_status history_stream_fetch(history_stream *self, int64_t horizon);

/* Makes a stream that went backward go forward over `whole`. With `may_lack`, the damaged events
 * that it passed may belong among the last ones although they lie before that. */
void history_stream_turn(history_stream *self, bool may_lack);

/* The next run of the page at hand, or NULL. It is valid until history_stream_advance. */
const Ncs__HistoryRun *history_stream_run(const history_stream *self);
void history_stream_advance(history_stream *self);

static inline bool history_stream_has_ended(const history_stream *self) {
    return !self->runs_left && !self->has_more;
}

void history_stream_drop_page(history_stream *self);

/* Where the event with that index stood in its stored batch. */
static inline uint32_t history_run_offset(const Ncs__HistoryRun *run, uint32_t index) {
    return run->n_offsets ? run->offsets[index] : index;
}

#endif
