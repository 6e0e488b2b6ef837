/* A poller lets one thread serve many consumers and suppliers, of any clients, with no handler
 * threads. Its consumers are opened with `polled`.
 *
 * One thread at a time uses a poller, and its handlers may too. Only ncs_poller_wake is for any. */
#ifndef NCS_POLLER_H
#define NCS_POLLER_H

#include <ncs/consumer.h>
#include <ncs/supplier.h>

typedef struct ncs_poller ncs_poller;

NCS_API ncs_status ncs_poller_open(ncs_poller **poller);

/* Sets *poller to NULL, which it may already be. Its consumers and suppliers stay open. */
NCS_API void ncs_poller_close(ncs_poller **poller);

/* Entries get positions from 0 in the order added, which never change; `position` may be NULL. Each
 * consumer or supplier is in one poller at most.
 *
 * A consumer is ready when an event waits, and a supplier when half its buffer is free. Either is
 * also ready once it has ended, so that the next call on it says why, and never once it is closed.
 */
NCS_API ncs_status ncs_poller_add_consumer(ncs_poller *poller, ncs_consumer *consumer,
                                           size_t *position);
NCS_API ncs_status ncs_poller_add_supplier(ncs_poller *poller, ncs_supplier *supplier,
                                           size_t *position);

/* An entry that is not watched is never ready. A supplier nearly always has room, so watch it only
 * while there is something to publish. */
NCS_API ncs_status ncs_poller_watch(ncs_poller *poller, size_t position, bool watched);

/* Waits until some entry is ready, and gives how many are in `count`, which may be NULL. Otherwise
 * NCS_TIMEOUT, or NCS_INTERRUPTED after ncs_poller_wake. Loss callbacks run inside it. */
NCS_API ncs_status ncs_poller_wait(ncs_poller *poller, int timeout_ms, size_t *count);

/* What the last wait found: by position, or by channel and an index from 0 among that channel's
 * entries. NCS_NOT_FOUND if there is no such entry. */
NCS_API ncs_status ncs_poller_is_ready(const ncs_poller *poller, size_t position, bool *ready);
NCS_API ncs_status ncs_poller_is_ready_on(const ncs_poller *poller, const char *channel,
                                          size_t index, bool *ready);

/* Waits in the same way, then makes one handler call for each consumer that is ready, so that none
 * can crowd out another. `count`, which may be NULL, receives the number of events handled. It
 * gives NCS_CLOSED for a consumer that has ended, and NCS_INVALID for one whose next event has no
 * handler, and stops watching that one. */
NCS_API ncs_status ncs_poller_dispatch(ncs_poller *poller, int timeout_ms, size_t *count);

/* Ends the wait under way, or else the next. Safe on any thread, and in a signal handler. */
NCS_API void ncs_poller_wake(ncs_poller *poller);

/* For epoll or a GUI loop: readable whenever a wait might not block. Then wait or dispatch with a
 * timeout of 0, and never read or close the descriptor yourself. */
NCS_API int ncs_poller_fd(const ncs_poller *poller);

/* Takes a polled consumer's next event in place of calling its handler, with or without a poller.
 * NCS_TIMEOUT if none comes. The event is settled by ncs_event_release, and is valid until
 * then, even after the consumer is closed. Several may be held, and released on any thread. */
NCS_API ncs_status ncs_receive(ncs_consumer *consumer, int timeout_ms, const ncs_event **event);

/* The same for up to `max_batch` events. It returns when it has that many, or at the timeout with
 * those that have come, and gives NCS_TIMEOUT only if none has. Release each, or all with
 * ncs_events_release. MaxProcessTime does not apply to them. */
NCS_API ncs_status ncs_receive_batch(ncs_consumer *consumer, int timeout_ms,
                                     const ncs_event **events, size_t max_batch, size_t *count);

#endif
