/* A channel's commands: the requests that wait for a responder, and those that one holds.
 *
 * A request is taken as its batch arrives, before that is accepted as an event, so it waits for no
 * disk. It is never stored, and once it has been sent to a responder it never returns to the line.
 *
 * Invariant: no responder with room wants a request that is waiting. */
#ifndef ENGINE_COMMANDS_H
#define ENGINE_COMMANDS_H

#include "ncservice/engine/channel/announce.h"
#include "ncservice/engine/channel/selector.h"

/* A supplier's requests that it has not been told the outcome of. */
typedef struct requester {
    member *member;
    list open;
    size_t count;
} requester;

typedef struct responder {
    member member;
    selector selector;
    announcements announced;
    bool ready, suspended, closing;
    uint32_t capacity, holding;
    list held;
    uint64_t sent;     /* in this session, which lasts for one connection */
    uint64_t answered; /* with a reply or an error */
    int64_t moved;     /* when it last finished a request, or was given one while it held none */
} responder;

/* Takes the request in a supplier's batch, if that is one. A failure ends the connection. */
ncs_status commands_receive(requester *from, source *events, blob *frame, const batch_map *map);

/* The supplier is leaving, so its requests that still wait are not begun. */
void commands_withdraw(requester *from);

/* Takes a responder's answer, and passes it on. */
void commands_answer(responder *from, const Ncs__Reply *reply);

/* Ends the requests that a responder holds, from number `first` of its session on. */
void commands_take_back(responder *from, uint64_t first, Ncs__Reply__Kind kind, const char *cause);

/* A responder has come, gone or changed what it wants. */
void commands_reconsider(channel *home);

/* Whether the batch is one event that was made as a request, live or resent. */
bool commands_is_request(const blob *frame, const batch_map *map);

#endif
