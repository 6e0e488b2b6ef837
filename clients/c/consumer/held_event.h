/* A held event: one that is taken out of the inbox and settled later, from any thread and in any
 * order. ncs_receive gives these. So does the runner, to handlers that overlap in a pool, that
 * acknowledge explicitly, or whose batches wait to fill.
 *
 * It has its own copy of all that it needs, and holds references to its consumer and client, so it
 * stays valid after they are closed. */
#ifndef CLIENT_HELD_EVENT_H
#define CLIENT_HELD_EVENT_H

#include "clients/c/consumer/dispatch.h"

/* Which event to take, and how. Zeroed, it is the next one, whatever that is. */
typedef struct held_choice {
    bool timed; /* MaxProcessTime applies until it is released */
    /* If set, the next event is taken only if this is true of its subscription. */
    bool (*takes)(const subscription *next, const subscription *wanted);
    const subscription *wanted;
    bool refused; /* set if that was not so */
} held_choice;

/* The next event for the program, with its body unpacked; NULL if there is none for now. It needs
 * the lock, and releases it meanwhile. */
const ncs_event *held_event_take(dispatch *from, held_choice *choice);

/* For events that the program is to keep after their handler. That handler's `user` may own them,
 * and must be released all the same. The caller needs its own reference to their subscription. */
void held_events_leave_subscription(const ncs_event *const *events, size_t count);

/* With the lock: settles events of one consumer as the program has said. They stay valid. */
void held_events_settle(const ncs_event *const *events, size_t count);
/* Without the lock: the same, and frees them. */
void held_events_release(const ncs_event *const *events, size_t count);

/* The same, but they are not settled, as their consumer has left. */
void held_events_abandon(const ncs_event *const *events, size_t count);

/* With the lock: warns of a consumer's events that are held past MaxProcessTime. */
void held_events_check_time(dispatch *from);

#endif
