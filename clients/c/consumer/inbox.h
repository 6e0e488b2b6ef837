/* A consumer's inbox: what the service has sent, in the order it came, until it has been acted on.
 *
 * The thread that reads the connection adds items at the back, under the client's lock. Only the
 * thread whose turn it is (see dispatch.h) removes items, also under the lock. That thread reads a
 * delivery's events without the lock, as nothing else touches them. */
#ifndef CLIENT_INBOX_H
#define CLIENT_INBOX_H

#include "base/list.h"
#include "schemas/batch.h"

typedef enum inbox_kind {
    INBOX_DELIVERY,
    INBOX_NOTICE,
    INBOX_LOSSES,    /* there are some to report */
    INBOX_ATTACHED,  /* a connection begins */
    INBOX_AFTER_GAP, /* likewise, but the service had lost the consumer's place */
} inbox_kind;

typedef struct inbox_item {
    list in_inbox;
    inbox_kind kind;
    uint64_t number; /* from 1, over the consumer's life */
    Ncs__Response *notice;
    /* Where a connection begins to a store that has gone back in time: the position that the
     * channel's next event will have. Otherwise 0. */
    uint64_t went_back_at;

    /* A delivery's. */
    delivery_header header;
    blob *batch;
    int64_t expires;     /* by our steady clock */
    uint64_t base;       /* of its sequence numbers */
    const uint8_t *next; /* the record of the first event that is left */
    uint32_t count, left;
    uint32_t never_read; /* while `left` is above this, the next event is one that was put back */
} inbox_item;

typedef struct inbox {
    list items;
    uint64_t added; /* items */

    /* Events are counted over the consumer's whole life. */
    uint64_t received;
    uint64_t purge_through;  /* the first so many are to be dropped as purged; at most `received` */
    uint64_t received_until; /* the position in the channel after the last one */
    uint64_t epoch;          /* of the mark in the last answer to an attach */
} inbox;

void inbox_init(inbox *self);
void inbox_free(inbox *self);

/* For the kinds that carry nothing. */
ncs_status inbox_add(inbox *self, inbox_kind kind);

/* Takes the response over, and leaves NULL. */
ncs_status inbox_add_notice(inbox *self, Ncs__Response **sent);

/* `clock_offset` leads from the service's steady clock to ours. */
ncs_status inbox_add_delivery(inbox *self, const delivery_header *header, blob *batch,
                              int64_t clock_offset);

/* Counts the events of a delivery that is dropped as it arrives, and returns how many they are. */
uint32_t inbox_pass_delivery(inbox *self, const blob *batch);

/* Raises `purge_through`. False if that changed nothing. */
bool inbox_purge(inbox *self, uint64_t through);

/* The service has lost the consumer's place, so earlier positions mean nothing to it. */
static inline void inbox_forget_position(inbox *self) {
    self->received_until = 0;
}

static inline inbox_item *inbox_front(const inbox *self) {
    return LIST_FRONT(&self->items, inbox_item, in_inbox);
}

void inbox_remove(inbox_item *old);

/* Steps over a delivery's next `count` events; `after` is where their records end. */
static inline void inbox_advance(inbox_item *delivery, const uint8_t *after, uint32_t count) {
    delivery->next = after;
    delivery->left -= count;
}

/* Undoes that for up to `count` events, and returns for how many. */
size_t inbox_put_back(inbox_item *delivery, size_t count);

#endif
