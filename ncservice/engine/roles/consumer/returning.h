/* What a consumer gets when it attaches again: after a broken connection, a lapse or a restart. */
#ifndef ENGINE_RETURNING_H
#define ENGINE_RETURNING_H

#include "ncservice/engine/roles/consumer/consumer.h"

/* The two halves of an attach, before and after it has stated its subscriptions. The first settles
 * what it had been sent. The second gives it what came while it had no place, as far as that is
 * kept. */
ncs_status returning_resume(consumer *self, const Ncs__Attach *attach);
ncs_status returning_catch_up(consumer *self, const Ncs__Attach *attach);

/* Its program will not say what reached it before the restart, so all of that can be discarded. */
void returning_give_up(consumer *self);

#endif
