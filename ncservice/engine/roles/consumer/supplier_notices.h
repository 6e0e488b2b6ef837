/* Telling one consumer of its channel's suppliers, in order with their events.
 *
 * Each supplier's notices wait in a line of their own. One leaves when the supplier's earlier
 * events are settled, or else just ahead of a later event. A consumer that returns says what it
 * knows, so it is told just the difference, and nothing here is stored. */
#ifndef ENGINE_SUPPLIER_NOTICES_H
#define ENGINE_SUPPLIER_NOTICES_H

#include "ncservice/engine/channel/subscriber.h"

/* Start from {0}. */
typedef struct supplier_notices {
    presence_listener listener; /* linked from when the consumer is ready */
    subscriber *owner;          /* NULL unless it wants notices */

    table lines;                /* by the supplier's identity, or zeros */
    size_t waiting, departures; /* notices in them, and the CLOSED and LOST among those */
    bool listing;               /* some of them may be PRESENT */
    bool failed;                /* one was lost for want of memory */
    uint64_t missed;            /* for the next notice to report */
    list silences;              /* those that the consumer knows of, or soon will */
    timer review;               /* of what it knew when it returned */
    int64_t sure_since;         /* steady: when the suppliers had had time to return too; or 0 */

    list unconfirmed; /* the last that were sent, in order */
    size_t unconfirmed_count;
    uint64_t sent, confirmed; /* over the client's life */
} supplier_notices;

/* Takes the consumer's attach request, once its queue has caught up. */
ncs_status supplier_notices_attach(supplier_notices *self, subscriber *owner,
                                   const Ncs__Attach *attach);
/* Its program is ready. This does nothing the second time. */
void supplier_notices_start(supplier_notices *self);
/* For a new place of a pattern, which so misses no supplier before its client attaches. */
void supplier_notices_start_early(supplier_notices *self, subscriber *owner);
/* Frees all, and leaves it as it started. */
void supplier_notices_stop(supplier_notices *self);

/* Its program has been told that many. */
void supplier_notices_confirm(supplier_notices *self, uint64_t told);
/* Sends those that are due. */
void supplier_notices_run(supplier_notices *self);
/* Sends those that must go ahead of that claim's events. */
void supplier_notices_precede(supplier_notices *self, const claim *next);

#endif
