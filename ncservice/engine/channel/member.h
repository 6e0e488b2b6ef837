/* A member: a supplier, consumer, worker, group or watcher of a channel. It has a place there,
 * which outlasts a broken connection by the grace period. What differs between them is in their
 * roles, which roles/ defines. */
#ifndef ENGINE_MEMBER_H
#define ENGINE_MEMBER_H

#include "base/key.h"
#include "base/name.h"
#include "ncservice/engine/channel/channel.h"

typedef struct member member;

typedef struct role {
    member_kind kind;
    const char *noun;
    size_t size;    /* of the struct that begins with a member */
    bool no_grace;  /* it is removed as soon as its connection breaks */
    bool is_missed; /* unless it closes, member_remove lists it in the channel's `lost_others` */

    /* Prepares a zeroed one whose member is filled in. If it fails, `destroy` is not called. */
    ncs_status (*create)(member *self);
    /* Discards what is pending for it with that reason, and returns how many events that is. */
    uint64_t (*destroy)(member *self, outcome reason);

    /* The next three are for every role that has a client. */
    /* Takes the state in an attach request and answers it. The member has its connection. */
    ncs_status (*attach)(member *self, const Ncs__Request *request);
    /* Serves a request about its handle. A failure ends the connection. */
    ncs_status (*serve)(member *self, const Ncs__Request *request);
    void (*disconnect)(member *self);

    /* The rest are optional. */
    /* Does what has become due since it was woken. */
    void (*run)(member *self);
    /* Sends the answers that it has put off, as its client is about to be sent away. */
    void (*flush)(member *self);
    /* Takes the place of member_remove when it has been away or silent for too long. */
    void (*lapse)(member *self, outcome reason, const char *cause);
    /* The channel has accepted a batch: for a supplier its own, and for a watcher any. */
    void (*accepted)(member *self, entry *batch, const batch_map *map);
    /* The last event of that source has left the channel. */
    void (*source_ended)(member *self, uint32_t source_id, bool finished);
} role;

struct member {
    table_node by_identity, by_handle;
    list in_channel;
    const role *role;
    channel *channel;

    identity identity;
    uint64_t number; /* by which operators tell namesakes apart */
    char *name, *host;
    char *durable;   /* the name under which it never lapses, or NULL */
    key_text holder; /* the key that last had a durable consumer's name, unless that was released */
    uint32_t pid;
    quota_charge charge; /* for itself and its subscriptions */

    connection *connection; /* NULL while it is away */
    uint32_t handle;
    uint64_t session;
    uint64_t attempt; /* of the latest attach request */
    bool admitted;    /* that request succeeded, and the connection has not broken since */
    bool keeps_types; /* as that request said */
    uint64_t awaited; /* the write that must be done before it is sent anything more; or 0 */
    timer lapse;
};

/* Who a member is. The strings are copied. */
typedef struct member_facts {
    identity identity;
    const char *name, *host, *durable;
    uint32_t pid;
    uint64_t number; /* 0 for the channel's next */
} member_facts;

typedef struct member_label {
    char text[2 * NAME_MAX_WORD + 48];
} member_label;

/* As errors name it: consumer "gui" (console2, pid 4121) */
member_label member_describe(const member *self);
/* Whether an operator means this member by that name, durable name or number. */
bool member_has_name_or_id(const member *self, const char *wanted);
member *member_by_handle(const connection *client, uint32_t handle);

/* Coming */

/* Makes one that is away until member_connect. */
ncs_status member_new(const role *kind, channel *home, const member_facts *facts, member **made);
/* Makes one that is away stand for another client. */
ncs_status member_rename(member *self, const member_facts *facts);
ncs_status member_connect(member *self, connection *client, uint32_t handle);
/* Completes what its role has put in `attached`, and sends that as the answer. */
ncs_status member_confirm_attach(const member *self, const Ncs__Request *request,
                                 Ncs__Attached *attached);

/* What one of that role counts for against the quotas, by itself. */
uint64_t member_weight(const role *kind);
/* Counts it against the quotas, with subscriptions of that weight. */
void member_weigh(member *self, uint64_t weight);
/* NCS_LIMIT unless the quotas have room for it to declare that much more. */
ncs_status member_check_quota(const member *self, uint64_t bytes);

/* Sending */

static inline bool member_is_awaiting(const member *self) {
    return self->awaited > self->channel->backlog.shared->durable.finished;
}

/* Holds back all that is sent to it until what is marked now has been stored. */
void member_await_write(member *self);
/* Sends a response or a notice about it, unless it is away. */
void member_respond(const member *self, Ncs__Response *response);
/* Sends the answers that its role has put off. */
void member_flush(member *self);

/* Going */

void member_go_away(member *self);
/* Starts the grace period of one that is away. */
void member_await_return(member *self);
/* It has been away or silent for too long. */
void member_lapse(member *self, outcome reason, const char *cause);
/* Sends its client away for good, telling it `reason` now or when it returns. Its place stays. */
void member_shut_out(member *self, const char *reason);
/* Frees it, and discards what is pending for it with that reason. A `cause` is logged: it is for
 * removals that the client did not ask for. */
void member_remove(member *self, outcome reason, const char *cause);

#endif
