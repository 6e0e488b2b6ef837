/* What suppliers and consumers have in common: finding their channel, and finding it again.
 *
 *   LOCATING -> ATTACHING -> ATTACHED      any failure -> RESTING -> LOCATING, or -> ENDED */
#ifndef CLIENT_ATTACHMENT_H
#define CLIENT_ATTACHMENT_H

#include "base/table.h"
#include "clients/c/core/io_thread.h"
#include "clients/c/core/naming_query.h"
#include "schemas/batch.h"

/* After this much silence from naming, a client that knows a channel's service goes there. */
#define NAMING_SILENCE_LIMIT (500 * MILLISECOND)

typedef enum phase {
    PHASE_RESTING,
    PHASE_LOCATING,
    PHASE_ATTACHING,
    PHASE_ATTACHED,
    PHASE_ENDED,
} phase;

/* A failure of `attached`, `notice` or `delivery` gives the connection up. */
typedef struct attachment_kind {
    bool consumes;
    /* Adds its state to `attach`, and passes that to attachment_send_attach. */
    ncs_status (*attach)(attachment *self, Ncs__Attach *attach);
    ncs_status (*attached)(attachment *self, const Ncs__Attached *answer, bool new_session);
    ncs_status (*notice)(attachment *self, Ncs__Response **sent);
    ncs_status (*delivery)(attachment *self, const delivery_header *header, blob *batch);
    /* Whether silence from the service is a reason to check on it. */
    bool (*expects_traffic)(const attachment *self);
    void (*reconfigured)(attachment *self);
    /* It has left the attached phase, or ended. */
    void (*interrupted)(attachment *self);
    /* Wakes the calls that wait on a condition of its own. */
    void (*wake_waiters)(attachment *self);
    /* Begins closing without waiting. */
    void (*stop)(attachment *self);
    /* Does its part of closing, which may wait. */
    ncs_status (*close)(attachment *self);
    /* Helps a close that another thread has begun, as far as that needs the client to last. */
    void (*help_close)(attachment *self);
    void (*destroy)(attachment *self);
} attachment_kind;

/* Whoever polls an attachment. It is woken under the lock when that may have become ready. */
typedef struct poll_hook {
    void (*wake)(struct poll_hook *self);
} poll_hook;

struct attachment {
    table_node in_table;
    ncs_client *client;
    const attachment_kind *kind;
    size_t references; /* the user's, and each call's, thread's and notice's */
    struct {
        size_t queued;
    } callbacks;
    struct callback *last_notice;   /* while it is queued */
    struct notice_reserve *reserve; /* NULL if it has no callbacks */
    bool has_other_callbacks;       /* for callbacks other than on_state */
    bool lost_callback;
    timer ending; /* set by a lost callback */
    uint32_t handle;
    identity identity;
    char *channel, *name;
    poll_hook *poll_hook;
    ncs_state_fn *on_state;
    void *user;

    phase phase;
    bool opened, closed;
    failure trouble;               /* why it is not attached */
    client_connection *connection; /* while attaching or attached */
    list in_connection;
    call step, check;
    naming_query search; /* for its channel; it goes on through any change of phase */
    timer timer;
    int64_t rest;                  /* before the next attempt */
    int64_t last_heard;            /* from the service */
    Ncs__Response *location_owner; /* where naming last said the service is */
    const Ncs__Location *location; /* in that response */
    const char *service;           /* the same */
    bool tried_from_memory;        /* since it was last attached */

    uint64_t session, generation, attempt;
    int64_t created;
    Ncs__Response *settings_owner;
    const Ncs__ClientSettings *settings;
};

/* Take the client's lock with references to both, and give all up. */
static inline void attachment_enter(attachment *self) {
    client_enter(self->client);
    self->references++;
}

static inline void attachment_wake_poller(const attachment *self) {
    if (self->poll_hook) self->poll_hook->wake(self->poll_hook);
}

/* For a consumer's idle thread: reads the client's connections in the I/O thread's place, until
 * attachment_stop_reading or until another consumer gets an event. Returns false, having done
 * nothing, unless this consumer got the client's last event. */
static inline bool attachment_read_directly(const attachment *self) {
    return io_stand_in(self->client, self);
}

static inline void attachment_stop_reading(const attachment *self) {
    io_recall(self->client, self);
}

/* Records that this consumer got the client's last event. */
static inline void attachment_note_delivery(const attachment *self) {
    self->client->last_served = self->handle;
}

void attachment_leave(attachment *self);
void attachment_release(attachment *self);
void attachment_free(attachment *self);

/* Takes over a zeroed struct that begins with an attachment whose client, kind and callback are
 * set, and waits until it is attached. If that fails, it is freed. */
ncs_status attachment_open(attachment *self, const char *channel, const char *name);

ncs_status attachment_send_attach(attachment *self, Ncs__Attach *attach);

/* Queues a callback, filling in the draft's `client` and `about`. If there is no memory for that,
 * the attachment soon ends, as its user could no longer know what became of it, and closing it
 * fails. */
void attachment_post_callback(attachment *self, struct callback *draft);

/* Waits until it is attached, or fails with why it is not. */
ncs_status attachment_await(attachment *self, const call_deadline *deadline);

/* Fails with why it is not attached: NCS_CLOSED if that is final, and otherwise NCS_UNREACHABLE. */
ncs_status attachment_explain(const attachment *self);

/* Leaves the channel, waiting for the service's answer if it is attached. `answer` may be NULL, and
 * is left alone if there is none. */
void attachment_detach(attachment *self, const call_deadline *deadline, Ncs__Response **answer);

/* All of closing but dropping the user's reference. */
ncs_status attachment_close(attachment *self);

/* The whole of a public close. It needs no lock. */
ncs_status attachment_close_handle(attachment *self);

/* For the connection. */
attachment *attachment_find(const client_connection *from, uint32_t handle);
void attachment_take_notice(attachment *self, ncs_status status, Ncs__Response **sent);
void attachment_take_delivery(attachment *self, const delivery_header *header, blob *batch);
void attachment_lose(attachment *self, ncs_status status);

#endif
