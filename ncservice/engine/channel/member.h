/* What suppliers, consumers and watchers have in common: a place in a channel, which outlasts a
 * broken connection by the grace period. */
#ifndef ENGINE_MEMBER_H
#define ENGINE_MEMBER_H

#include "base/name.h"
#include "ncservice/engine/backlog/outcome.h"
#include "ncservice/engine/core/quota.h"

typedef enum role_index { ROLE_SUPPLIER, ROLE_CONSUMER, ROLE_WATCHER, ROLE_COUNT } role_index;

typedef struct role {
    role_index index;
    const char *noun;
    size_t size; /* of the struct that begins with a member */
    /* Prepares a zeroed one whose member is filled in. If it fails, `destroy` is not called. */
    ncs_status (*create)(member *self);
    /* Takes the state in an attach request and answers it. The member has its connection. */
    ncs_status (*attach)(member *self, const Ncs__Request *request);
    /* A request about its handle. A failure ends the connection. */
    ncs_status (*serve)(member *self, const Ncs__Request *request);
    void (*disconnect)(member *self);
    /* What is pending for it is discarded for that reason. Returns how many events that is. */
    uint64_t (*destroy)(member *self, outcome reason);
} role;

struct member {
    table_node by_identity, by_handle;
    list in_channel;
    const role *role;
    const char *noun;
    bool fleeting; /* it gets no grace period */
    channel *channel;
    connection *connection; /* NULL while it is away */
    uint32_t handle;
    identity identity;
    uint64_t session;
    uint64_t number; /* by which operators tell namesakes apart */
    char *name, *host;
    char *durable;    /* the name under which it never lapses, or NULL */
    uint64_t awaited; /* the write that must be done before it is sent anything more; or 0 */
    uint32_t pid;
    uint64_t attempt; /* of the latest attach request */
    bool admitted;    /* that request succeeded, and the connection has not broken since */
    timer lapse;
    stake stake; /* for itself and its interest */
};

/* Who a member is. The strings are copied. */
typedef struct member_facts {
    identity identity;
    const char *name, *host, *durable;
    uint32_t pid;
} member_facts;

typedef struct member_label {
    char text[2 * NAME_MAX_WORD + 48];
} member_label;

/* As errors name it: consumer "gui" (console2, pid 4121) */
member_label member_describe(const member *self);

member *member_by_handle(const connection *client, uint32_t handle);

/* Makes one that is away until member_connect. */
ncs_status member_new(const role *kind, channel *home, const member_facts *facts, member **made);

/* Makes one that is away stand for another client. */
ncs_status member_rename(member *self, const member_facts *facts);

/* Counts it against the quotas with an interest of that weight. */
void member_weigh(member *self, uint64_t interest);

/* What one of that role counts for by itself. */
uint64_t member_weight(const role *kind);

/* Starts the grace period of one that is away. */
void member_await_return(member *self);

bool member_is_awaiting(const member *self);

ncs_status member_connect(member *self, connection *client, uint32_t handle);
void member_go_away(member *self);

/* Frees it, and discards what is pending for it with that reason. A `cause` is logged: it is for
 * removals that the client did not ask for. */
void member_remove(member *self, outcome reason, const char *cause);
/* It has been away or silent for too long. It is removed, unless Retention keeps its place. */
void member_lapse(member *self, outcome reason, const char *cause);
/* Sends its client away for good, telling it `reason` now or when it returns. Its place stays. */
void member_shut_out(member *self, const char *reason);

/* For a timer that ends a grace period. If clients have not been able to find the service for a
 * whole one, this sets the timer again and returns true. */
bool grace_goes_on(engine *owner, timer *fired);

/* Sends a response or a notice about it, unless it is away. */
void member_respond(const member *self, Ncs__Response *response);

#endif
