/* The client programs that supply and consume the soak's channels.
 *
 * A peer is a program in one of the four languages, with one client. It obeys a line at a time, and
 * answers each with "done N" or "failed N CAUSE", where N counts the events that it published:
 *
 *     connect 0
 *     supply ID CHANNEL
 *     consume ID CHANNEL plain|replay|durable|worker NAME all|some MANNER AFTER CAP
 *     publish ID FIRST COUNT SIZE
 *     flush|drain|suspend|resume|close ID
 *     revive|purge 0 CHANNEL
 *
 * Each call has a timeout of 2 s. Event n is an Observation of matrix.proto with `number` n,
 * `wanted` unless n is a multiple of 3, SIZE bytes of n % 128 in `raw`, SIZE in `exact`, and
 * priority n % 4. "some" is a filter for the wanted ones. The C peer publishes one of over 64 KiB
 * as an opaque body, from a borrowed buffer. Callbacks print these, each in one write:
 *
 *     got ID NUMBER REDELIVERED INTACT OUTCOME POSITION
 *     lost ID COUNT
 *     fate ID FATE FIRST COUNT
 *
 * A consumer whose manner is "sure" handles every event, which is outcome 0. A "fallible" one
 * retries (1) the first two tries at a position that is a multiple of 29, and otherwise rejects (2)
 * at a multiple of 41. The C peer alone has "purge", "revive", which retries dead letters, and
 * three more manners. "batches" and "explicit" are fallible too, and "exact" starts after the
 * position AFTER and retries, but never rejects.
 *
 * The C peer also names event n by n % 4, and has the manners "latest" and "watchdog", which are
 * sure. Unless CAP is 0, the handlers run on that many threads of a pool. With a PATTERN after CAP
 * it consumes that, and ends its lines with the channel's name. It has the kind "responder", and
 * the order "request ID FIRST COUNT TIMEOUT". Its further lines are:
 *
 *     notice ID KIND SUPPLIER_ID      outage ID
 *     made NUMBER DEADLINE            begun NUMBER TIME            ended NUMBER STATUS ECHO */
#ifndef TESTS_SOAK_CAST_H
#define TESTS_SOAK_CAST_H

#include "tests/soak/seats.h"

/* Once the seats and the keys exist. */
void cast_create(void);

/* Starts the peers that do not run, and has idle ones open what they lack. */
void cast_tend(void);

/* Whether its peer can take an order. The other two do nothing unless it can and the seat is open.
 */
bool cast_is_free(const seat *at);
void cast_tell(seat *at, verb doing);
void cast_publish_at(seat *at, uint32_t count, uint32_t size);

/* Each does so with a seat picked at random, unless it is reserved or its peer is busy. */
void cast_publish(uint32_t count, uint32_t size);
void cast_run_script(void); /* a short-lived supplier publishes and closes */
void cast_close_one(void);
void cast_suspend_one(void);
void cast_revive_one(void); /* an operator retries the dead letters of its channel */
void cast_purge_one(void);  /* or purges that channel */

void cast_end_peer(size_t index, int signal_number);

#endif
