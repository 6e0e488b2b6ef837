/* A consumer that has been away: what becomes of its place meanwhile, and what it gets on its
 * return.
 *
 * One that is not durable lapses after the grace period. But while a channel's Retention holds its
 * events, losing them would be needless. There it is parked: it keeps what was pending, takes
 * nothing new and holds no supplier back, and on its return it is given the rest as a replay. It is
 * removed when Retention has let go of all that came before its lapse. */
#ifndef ENGINE_RETURNING_H
#define ENGINE_RETURNING_H

#include "ncservice/engine/channel/member.h"

/* Parks the consumer, or removes it as member_remove does. */
void returning_lapse(member *base, outcome reason, const char *cause);
bool returning_is_parked(const member *any);
/* Follows the channel's Retention, after a reload or a restart. */
void returning_retune(consumer *self);

/* The two halves of an attach, before and after it has stated its interest. The first settles what
 * it had been sent. The second gives it what came while it had no place, as far as that is kept. */
ncs_status returning_resume(consumer *self, const Ncs__Attach *attach);
ncs_status returning_catch_up(consumer *self, const Ncs__Attach *attach);

/* Its program will not say what reached it before the restart, so all of that can be discarded. */
void returning_give_up(consumer *self);

#endif
