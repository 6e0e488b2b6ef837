/* One page of a history query: the events of some rows that the query wants. */
#ifndef ENGINE_HISTORY_PAGE_H
#define ENGINE_HISTORY_PAGE_H

#include "ncservice/engine/channel/event_page.h"

typedef struct history_page {
    channel *channel;
    const Ncs__HistoryQuery *query;
    uint64_t from; /* it leaves out the events before this position */
    event_page events;
    buffer runs;
    uint64_t damaged;
    /* What it has cost, for pacing. */
    uint64_t rows, bytes, seen, sent;
} history_page;

static inline int64_t history_from_time(const Ncs__HistoryQuery *query) {
    return query->from_time ? query->from_time : INT64_MIN;
}

static inline int64_t history_until_time(const Ncs__HistoryQuery *query) {
    return query->until_time ? query->until_time : INT64_MAX;
}

/* It must be freed before the engine goes on, even if this fails. */
ncs_status history_page_open(history_page *self, channel *home, const Ncs__HistoryQuery *query,
                             uint64_t from);
void history_page_free(history_page *self);

/* What a row turned out to be. */
typedef struct history_row {
    uint64_t end;     /* the position after it */
    int64_t accepted; /* 0 if it tells no time */
    bool withheld;    /* it is left for the next page */
} history_row;

/* Each adds the events that the query wants. Call them in rising order of position. */
ncs_status history_page_add_row(history_page *self, const storage_row *row, history_row *found);
ncs_status history_page_add_kept(history_page *self, entry *kept);

/* Sends it, with the other members that `answer` has. */
ncs_status history_page_send(history_page *self, Ncs__HistoryPage *answer, const connection *client,
                             uint32_t request_id);

#endif
