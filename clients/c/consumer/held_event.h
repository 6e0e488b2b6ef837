/* A held event: one that is taken out of the inbox and settled later, from any thread and in any
 * order. ncs_receive gives these, and a pool runs handlers on them when several may run at once.
 *
 * It has its own copy of all that it needs, and holds references to its consumer and client, so it
 * stays valid after they are closed. The service hears only of the events before the oldest one. */
#ifndef CLIENT_HELD_EVENT_H
#define CLIENT_HELD_EVENT_H

#include "clients/c/consumer/dispatch.h"

/* The next event for the program, with its body unpacked; NULL if there is none for now. It needs
 * the lock, and releases it meanwhile. `for_handler` says that this thread will call a handler. */
const ncs_event *held_event_take(dispatch *from, bool for_handler);

/* Settles the event as handled, and frees it. It takes the lock itself. */
void held_event_release(const ncs_event *event);

/* These are about all of a consumer's held events, and need the lock. */

/* Warns of those held past MaxProcessTime. */
void held_events_check_time(dispatch *from);

/* Whether a handler is running on one of them: on any thread, or on this one. */
bool held_events_in_handler(const dispatch *from, bool on_this_thread);

/* Settles those whose handler is running on this thread. They stay valid. */
void held_events_settle_own(dispatch *from);

#endif
