/* A consumer inside the library. receiving.c fills its inbox and acknowledges, letters.c empties
 * the inbox, dispatch.c runs its handlers, subscribing.c changes what it wants, and consumer.c has
 * the rest of its public calls. */
#ifndef CLIENT_CONSUMER_H
#define CLIENT_CONSUMER_H

#include "clients/c/consumer/pool.h"
#include "clients/c/consumer/sources.h"
#include "clients/c/consumer/subscriptions.h"
#include "clients/c/core/attachment.h"

typedef enum letter_kind {
    LETTER_DELIVERY,
    LETTER_NOTICE,
    LETTER_LOSSES,    /* there are some to tell */
    LETTER_ATTACHED,  /* a connection begins */
    LETTER_AFTER_GAP, /* likewise, but the service had lost the consumer's place */
} letter_kind;

/* What waits in the inbox. All of it is acted on in the order it came. */
typedef struct letter {
    list in_inbox;
    letter_kind kind;
    uint64_t number; /* from 1, over the consumer's life */
    Ncs__Response *notice;
    delivery_header header;
    blob *batch;
    int64_t expires;     /* by our steady clock */
    uint64_t base;       /* of its sequence numbers */
    const uint8_t *next; /* record */
    uint32_t left;       /* events */
} letter;

/* Counts by reason have a place for each, and use the first for the gaps that the service has sent
 * as losses. Those under NCS_LOSS_GAP come with a new session. */
enum { GAPS_IN_SESSION = 0, LOSS_REASONS = NCS_LOSS_LAPSED + 1 };

struct ncs_consumer {
    attachment base;
    ncs_consumer_options options; /* but for the names */
    char *durable, *group;

    /* What it wants. */
    handlers *handlers;
    uint64_t last_filter;
    bool ready, suspended;
    uint64_t order; /* the last of an operator */
    bool changing;  /* a call is waiting for the service to agree to a change */
    bool unsynced;  /* the service's copy may differ */
    /* Rises with each change that the handlers must take in before the next event. */
    atomic_uint_fast64_t version;

    list inbox;
    uint64_t letters_added;
    pthread_cond_t letter_came;
    client_thread thread;
    lane lane;
    bool turned_away;      /* a call came for an event during another's turn */
    struct bundle *bundle; /* while one is out */
    uint64_t last_kind;
    bool stopping;
    bool left;        /* its close needs the client no more */
    bool begun;       /* ncs_consumer_abandon was called */
    bool abandons;    /* it is closing with events begun and not finished */
    bool dispatching; /* a thread is taking its turn, and is for that time "its own" */
    pthread_t dispatcher;
    list tickets;
    uint64_t tickets_handled;
    origins origins;

    /* Events over its whole life. Those from `session_start` on belong to the present session. */
    uint64_t received, session_start;
    atomic_uint_fast64_t settled, handled;
    atomic_uint_fast64_t repeats_until; /* `settled` after the last one that was skipped */
    uint64_t acknowledged;
    uint64_t purge_through;
    uint64_t received_until; /* the position in the channel after the last that it has received */
    /* By reason. */
    uint64_t dropped[LOSS_REASONS]; /* settled without being handled, in the present session */
    uint64_t dropped_in_place[LOSS_REASONS]; /* the same in all sessions of this place */
    uint64_t withheld[LOSS_REASONS]; /* discarded by the service, since it has had this place */
    uint64_t untold[LOSS_REASONS];   /* until the loss callback has returned */
    bool told_more;                  /* than has been acknowledged */
    bool losses_in_inbox;
    bool place_was_kept; /* from the last session, so the service must hear of that one's drops too
                          */
    char *gap_cause;     /* of the last of GAPS_IN_SESSION, or NULL */
    uint64_t discarded, gaps, slow_handlers, slow_acknowledged;
    uint64_t skipped, skipped_before; /* a watcher's; the second in earlier sessions */
    size_t drains; /* calls under way, for which acknowledgements are not put off */
    timer tick;

    /* The handler under way, for the I/O thread to watch. The limit is 0 between handlers. */
    _Atomic(const route *) running;
    atomic_int_fast64_t running_limit;
    int64_t warned_limit;

    /* For its own thread alone; or with the lock, while a bundle is out. */
    size_t running_events;
    struct gathering *gathering; /* room for a batch handler's events */
};

static inline ncs_consumer *consumer_of(const attachment *base) {
    return OWNER_OF(base, ncs_consumer, base);
}

/* Makes its thread look at the consumer's state again before the next event. */
void receiving_recheck(ncs_consumer *self);

/* Counts events that are settled without being handled. `first` is how many came before them. */
void receiving_note_dropped(ncs_consumer *self, ncs_loss_reason reason, uint64_t first,
                            uint64_t count);
/* Tells the service how far the consumer has come, if that is news. */
void receiving_acknowledge(ncs_consumer *self);

/* For a polled consumer with no event at hand: waits until it may have one, or fails with why not.
 */
ncs_status receiving_await(ncs_consumer *self, const call_deadline *deadline);

void receiving_start_ticking(ncs_consumer *self);
void receiving_init(ncs_consumer *self);
void receiving_free_letter(letter *old);

/* Its part of attachment_kind. */
ncs_status receiving_attach(attachment *base, Ncs__Attach *attach);
ncs_status receiving_attached(attachment *base, const Ncs__Attached *answer, bool new_session);
ncs_status receiving_notice(attachment *base, Ncs__Response **sent);
ncs_status receiving_delivery(attachment *base, const delivery_header *header, blob *batch);

/* What a thread comes to a consumer for. On the way it deals with notices, losses and repeats. */
typedef enum turn_mode {
    TURN_RUN,  /* to call handlers */
    TURN_PEEK, /* to learn whether an event waits */
    TURN_TAKE, /* to take one out as a ticket */
} turn_mode;

typedef struct turn {
    turn_mode mode;
    const atomic_size_t *rivals; /* if set and above 0, one handler call ends the turn */
    size_t handled;
    struct ticket *ticket;
    bool over; /* it ended before the inbox did: as asked, or at an event with no handler */
} turn;

/* Works through the inbox, unless another thread is doing so. It gives up the lock for the user's
 * code. */
void letters_take_turn(ncs_consumer *self, turn *mine);
void letters_end_turn(ncs_consumer *self);

/* Whether a letter up to that number still has something for the program to hear of. */
bool letters_await_program(const ncs_consumer *self, uint64_t last);

/* Frees the deliveries that are used up, and acknowledges them if that is awaited. */
void letters_retire(ncs_consumer *self);

/* Counts a loss and tells it, giving up the lock for that. `detail` may be NULL. */
void letters_tell_loss(ncs_consumer *self, ncs_loss_reason reason, uint64_t count,
                       const char *detail);

/* Handles the deliveries from `first` to `last`, until they are used up or something changes. It
 * gives up the lock meanwhile. */
void dispatch_deliveries(ncs_consumer *self, letter *first, const letter *last, turn *mine);
void dispatch_free(ncs_consumer *self);

/* Brings a route up to date with what the consumer wants now. */
void dispatch_refresh(ncs_consumer *self, route *way);

/* Where order is kept, a resent event that comes after a later one was either dealt with or never
 * owed, and handling it now would break the order. */
static inline bool dispatch_is_repeat(const origin *from, const route *way, uint64_t sequence) {
    return way->reorders ? seen_has(&from->handled, sequence) : sequence <= from->highest;
}

/* What the consumer wants, with `chosen` for its subscriptions. See handlers_to_wire. */
Ncs__Interest *subscribing_interest(const ncs_consumer *self, const handlers *chosen);

/* Sends that without waiting, if the service's copy may differ. */
void subscribing_sync(ncs_consumer *self);

#endif
