/* Run control: an operator starts, stops or terminates the groups of a channel. A stopped group
 * dismisses new events, and its workers are told once they have finished the earlier ones. */
#ifndef ENGINE_RUN_CONTROL_H
#define ENGINE_RUN_CONTROL_H

#include "ncservice/engine/roles/group/group.h"

/* Numbered as in wire.proto. */
typedef enum run_signal { RUN_START = 1, RUN_STOP, RUN_TERMINATE } run_signal;

/* Signals all the channel's groups. NCS_BUSY while earlier events are unsettled; asking again does
 * no harm. */
ncs_status run_control_signal(channel *home, run_signal signal);
/* Tells the workers of a stop, if they have now finished all that came before it. */
void run_control_tell_stop(group *stopped);

#endif
