/* A consumer as the service knows it: its queue, what it has in flight, and its requests. */
#ifndef ENGINE_CONSUMER_H
#define ENGINE_CONSUMER_H

#include "ncservice/engine/backlog/queue.h"
#include "ncservice/engine/channel/channel.h"
#include "ncservice/engine/roles/group/group.h"

/* What a consumer can be told of: each reason for a discard, and gaps. */
enum { LOSS_GAPS = DISCARD_REASONS, LOSS_KINDS };

/* A request that is answered once the queue has settled up to a position. */
typedef struct drain {
    list in_consumer;
    uint32_t request;
    uint64_t position;
} drain;

struct consumer {
    member member;
    queue queue;
    list in_due;
    bool has_attached;
    bool listening; /* a durable one is owed events even while its program is not ready for them */
    blob *wishes;   /* the encoded interest, where it is stored; or a worker's last for its group */
    bool definition_changed, progress_changed;

    /* What it asked for. */
    bool suspended;
    uint64_t own_limit;
    policy own_discard; /* POLICY_ANY for the channel's */
    uint32_t prefetch;

    /* An operator's order stands in for `suspended` until the consumer has taken it over. */
    uint64_t order; /* 0 for none */
    bool ordered_suspended;

    /* Events are numbered through the session in the order sent, and acknowledged in that order. */
    list flight;
    uint64_t session_start; /* the number settled before it, as the numbers here run on */
    uint64_t sent, settled;
    uint64_t window; /* the most events in flight */
    uint64_t flight_bytes;
    uint64_t pinned;             /* its share of the engine's */
    uint64_t bytes_since_asking; /* for an acknowledgement */
    table introductions;         /* the sources it knows on this connection */

    timer pace;        /* for the events that are being held */
    uint64_t released; /* how many of the waiting are no longer held */
    bool overdue;      /* that goes for all that wait, and for those on disk as they are read */

    uint64_t purge_told;               /* how far it has been sent word of the next */
    uint64_t purge_through;            /* of the events sent */
    uint64_t dropped[DISCARD_REASONS]; /* of the queue's discards, those that it reported itself */
    uint64_t slow_handlers, filter_errors;

    /* News for it, which delivery_run sends. */
    uint64_t losses_told; /* the sum of the totals in the last notice */
    timer loss_pause;
    bool order_is_news, has_warnings;

    uint64_t gaps;
    char *gap_cause; /* of the last, or NULL */
    uint64_t told[LOSS_KINDS];
    uint64_t shared_out[LOSS_KINDS]; /* of a group's losses: by the group, or to this worker */
    uint64_t dropped_before[DISCARD_REASONS]; /* this session */

    /* For one that outlives a program, or the service. */
    bool restored;   /* from its record */
    bool gap_untold; /* its place was not kept across a restart */
    bool owed_last;  /* its record says that KeepLast has yet to repeat events for it */
    bool inherited;  /* its program is not the first, so it must be told what may be a repeat */
    uint64_t doubt_until; /* events before this position may have been handled before the restart */
    uint64_t marked_until; /* likewise, but the claims concerned are marked themselves */
    /* Its record was written while it was connected, so until it returns, any event from before the
     * restart may have reached it. */
    bool unheard_from;
    uint64_t stored_session, stored_settled, stored_sent_until; /* as that record has them */
    uint64_t parked_at;                                         /* position */
    outcome parked_for;
    bool probed;
    int64_t probed_at;
    uint64_t frames_at_probe;

    group *group; /* whose queue it holds, or NULL */
    bool is_worker;
    bool abandons; /* it is leaving jobs that it has begun */
    group *team;   /* that it works for, while it is connected */
    list in_team, in_ready;
    struct variant *variant; /* a worker's, once it is ready */
    meter meter;

    list drains;
    size_t drain_count;
};

extern const role consumer_role;

static inline consumer *consumer_of(const member *base) {
    return OWNER_OF(base, consumer, member);
}

/* The queue that its events come from. */
static inline queue *consumer_supply(const consumer *self) {
    return self->team ? &self->team->holder->queue : (queue *)&self->queue;
}

/* With `may_replay`, becoming ready also gives it the earlier events that it asks for. */
ncs_status consumer_take_interest(consumer *self, const Ncs__Interest *sent, bool may_replay);

ncs_status consumer_take_ack(consumer *self, const Ncs__Ack *ack);
/* The totals on the wire start again from 0. Nothing may be in flight. */
void consumer_begin_session(consumer *self);

/* Has the next engine_advance look at what it can be sent. */
static inline void consumer_wake(consumer *self) {
    list_append(&self->member.channel->engine->consumers_due, &self->in_due);
}

/* One of its filters has failed for the first time. */
static inline void consumer_warn(consumer *self) {
    self->has_warnings = true;
    consumer_wake(self);
}

static inline bool consumer_is_suspended(const consumer *self) {
    return self->order ? self->ordered_suspended : self->suspended;
}

/* Works out its limit and its window again, from the channel's settings and its own wishes. */
void consumer_retune(consumer *self);

/* An operator suspends or resumes it. */
void consumer_order(consumer *self, bool suspended);

/* Answers the drain requests that are fulfilled. */
void consumer_answer_drains(consumer *self);

#endif
