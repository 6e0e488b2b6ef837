/* An attachment is the part that suppliers and consumers have in common. It finds their channel's
 * service through naming, attaches to it, and does both again when the connection is lost.
 *
 *   LOCATING -> ATTACHING -> ATTACHED      any failure -> BACKING_OFF -> LOCATING, or -> ENDED */
#ifndef CLIENT_CORE_ATTACHMENT_H
#define CLIENT_CORE_ATTACHMENT_H

#include "base/name.h"
#include "base/table.h"
#include "clients/c/core/client.h"
#include "clients/c/core/naming_query.h"
#include "schemas/batch.h"

/* After this much silence from naming, a client goes to where it last found a channel. */
#define NAMING_SILENCE_LIMIT (500 * MILLISECOND)

typedef enum phase {
    PHASE_BACKING_OFF,
    PHASE_LOCATING,
    PHASE_ATTACHING,
    PHASE_ATTACHED,
    PHASE_ENDED,
} phase;

typedef struct attachment attachment;

/* What a supplier or a consumer adds to an attachment. A failure of `attached`, `notice` or
 * `delivery` ends the connection. */
typedef struct attachment_kind {
    bool consumes;
    /* Adds its state to `attach`, and passes that to attachment_send_attach. */
    ncs_status (*attach)(attachment *self, Ncs__Attach *attach);
    /* Fails if the service that answered is too old for it. It may be NULL. */
    ncs_status (*check_service)(attachment *self, const Ncs__Attached *answer);
    ncs_status (*attached)(attachment *self, const Ncs__Attached *answer, bool new_session);
    /* A message from the service that answers no request. To keep it, take it and leave NULL. */
    ncs_status (*notice)(attachment *self, Ncs__Response **sent);
    ncs_status (*delivery)(attachment *self, const delivery_header *header, blob *batch);
    /* Whether silence from the service is a reason to check on it. */
    bool (*expects_traffic)(const attachment *self);
    /* Its `settings` have changed. */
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

/* Invariants: `connection` is set just while it is attaching or attached. It never leaves
 * PHASE_ENDED. It is freed when it has no references and no queued callbacks, or with the client.
 */
struct attachment {
    /* The supplier or consumer sets these before attachment_open. */
    ncs_client *client;
    const attachment_kind *kind;
    ncs_state_fn *on_state;
    void *user;
    bool has_other_callbacks; /* than on_state */
    bool is_opening;          /* a call that waits for it reports a refusal, so the log need not */
    bool responds;            /* so it can do nothing with a service that takes no requests */
    /* Optional, in place of asking naming: calls attachment_attach_at, now or later. */
    void (*locate)(attachment *self);
    /* Optional, for one with a `locate`: naming has announced an instance of any service. */
    void (*on_registered)(attachment *self, const Ncs__Location *location);

    /* Who it is. These are fixed once it is open. */
    table_node in_table;
    uint32_t handle;
    identity identity;
    char *channel, *name;

    size_t references;    /* the user's, each thread's, and each call's under way */
    bool opened, closed;  /* it has been attached once; the user has begun to close it */
    poll_hook *poll_hook; /* set by the poller that it is in */

    callback_source callbacks;
    bool lost_callback; /* for want of memory */
    timer ending;       /* ends it after that */

    /* Finding the service, and staying attached. Only attachment.c changes the rest. */
    phase phase;
    failure trouble; /* why it is not attached */
    client_connection *connection;
    list in_connection;
    call attaching, check;
    naming_query search;           /* for its channel; it goes on through any change of phase */
    timer timer;                   /* for the next attempt or check, by the phase */
    int64_t backoff;               /* the delay before the next attempt */
    int64_t last_progress;         /* of a large message of its own, in either direction */
    int64_t last_heard;            /* from the service */
    const Ncs__Location *location; /* where naming last said the service is */
    Ncs__Response *location_owner; /* the response that holds that */
    const char *service;           /* the location's */
    bool tried_last_location;      /* without naming's word, since it was last attached */

    /* What the service last said of it. */
    uint64_t session, generation, attempt;
    Ncs__Mark mark;
    char marked_by[NAME_MAX_WORD + 1]; /* that service's name, as no other can judge the mark */
    int64_t created;
    bool created_channel, is_configured; /* these and `near` are as in Ncs__Creation */
    name_key near;
    const Ncs__ClientSettings *settings;
    Ncs__Response *settings_owner;
};

/* Keeps a mark that the service has sent. NULL is allowed. */
void attachment_take_mark(attachment *self, const Ncs__Mark *mark);

/* These pass the connection_events of those names on to the attachments concerned. */
void attachments_on_delivery(client_connection *from, const delivery_header *header, blob *batch);
void attachments_on_notice(client_connection *from, ncs_status status, Ncs__Response **notice);
void attachments_on_lost(client_connection *lost);
void attachments_on_progress(client_connection *from, uint32_t handle);
void attachments_on_overdue(client_connection *silent);

/* Asks naming about its channel at once, for one that has not ended and has no `locate`. */
void attachment_look_again(attachment *self);

/* Take the client's lock with references to both, and give all up. */
static inline void attachment_enter(attachment *self) {
    client_enter(self->client);
    self->references++;
}

/* Adds references to both, for something that outlasts the call under way. attachment_leave gives
 * them up. So does attachment_unretain, which keeps the lock, if the caller has others. */
static inline void attachment_retain(attachment *self) {
    self->references++;
    self->client->sync.references++;
}

static inline void attachment_unretain(attachment *self) {
    self->references--;
    self->client->sync.references--;
}

static inline void attachment_wake_poller(const attachment *self) {
    if (self->poll_hook) self->poll_hook->wake(self->poll_hook);
}

/* For a consumer's idle thread: reads the client's connections in the I/O thread's place, until
 * attachment_stop_reading or until another consumer gets an event. Returns false, having done
 * nothing, unless this consumer got the client's last event. */
static inline bool attachment_read_directly(const attachment *self) {
    return io_thread_read_directly(&self->client->io, self->handle);
}

static inline void attachment_stop_reading(const attachment *self) {
    io_thread_stop_reader(&self->client->io, self->handle);
}

/* Records that this consumer got the client's last event. */
static inline void attachment_note_delivery(const attachment *self) {
    io_thread_note_delivery(&self->client->io, self->handle);
}

void attachment_leave(attachment *self);

/* Gives up one reference. */
void attachment_release(attachment *self);

/* Frees it whatever its references, for a client that is being freed. */
void attachment_free(attachment *self);

/* Takes over a zeroed struct that begins with an attachment whose client, kind and callback are
 * set, and waits until it is attached. If that fails, it is freed. */
ncs_status attachment_open(attachment *self, const char *channel, const char *name);

/* The same for one with a `locate`, which may be on a list of channels. It neither looks for its
 * service nor waits. */
ncs_status attachment_begin(attachment *self, const char *channel, const char *name);

/* For one that has no connection and has not ended. */
void attachment_attach_at(attachment *self, const Ncs__Location *location);

ncs_status attachment_send_attach(attachment *self, Ncs__Attach *attach);

/* Lets one that was opened with no callbacks have some. */
ncs_status attachment_prepare_callbacks(attachment *self);

/* NCS_UNSUPPORTED unless its service takes requests. */
ncs_status attachment_check_requests(const attachment *self);

/* Queues a callback, filling in the draft's `source` and `about`. If there is no memory for that,
 * the attachment soon ends, as its user could no longer know what became of it, and closing it
 * fails. */
void attachment_post_callback(attachment *self, callback *draft);

/* Has it end soon in that way, as something that it must not lose was lost for want of memory. */
void attachment_end_for_memory(attachment *self);

/* Tells `on_state` of a change, or without that callback logs it. */
void attachment_report(attachment *self, ncs_state state, const char *reason);

/* Waits until it is attached, or fails with why it is not. */
ncs_status attachment_await(attachment *self, const call_deadline *deadline);

/* Fails with why it is not attached: NCS_CLOSED if that is final, and otherwise NCS_UNREACHABLE. */
ncs_status attachment_explain(const attachment *self);

/* Leaves the channel, waiting for the service's answer if it is attached. `answer` may be NULL, and
 * is left alone if there is none. */
void attachment_detach(attachment *self, const call_deadline *deadline, Ncs__Response **answer);

/* All of closing but dropping the user's reference. */
ncs_status attachment_close(attachment *self);

/* Closes and releases one whose opening cannot be finished. Returns `status`, with the last error
 * as it was. */
ncs_status attachment_give_up(attachment *self, ncs_status status);

/* The whole of a public close. It needs no lock. */
ncs_status attachment_close_handle(attachment *self);

/* Takes it off its connection for the reason in the last error. It then tries again or ends, as
 * `status` and the client's options decide. */
void attachment_lose(attachment *self, ncs_status status);

#endif
