/* The soak's daemons, and the faults that befall them. */
#ifndef TESTS_SOAK_SERVERS_H
#define TESTS_SOAK_SERVERS_H

#include "tests/soak/seats.h"

enum { GRACE_MS = 20000, LONGEST_FAULT_MS = 2500 };

/* A server has its service's number, but for these two. Those before NAMING are behind relays. */
enum { SECOND_INSTANCE = SERVICES, NAMING, SERVERS };

/* Starts etcd and the relays. The services keep their files in `folder`. */
void servers_create(site *s, const char *folder);
void servers_stop(void);

/* Ends the faults that are due by then, and starts the daemons that do not run. With `may_kill`,
 * the mortal service may be killed as its link is mended. */
void servers_heal(int64_t now, bool may_kill);

/* Whether all are ready, and the replicated service has an active instance. */
bool servers_are_up(void);
int servers_active_instance(void); /* the last to have become that */
uint32_t servers_terms(void);      /* that the instances have begun */
void servers_reload_standby(void);

/* Each of these faults lasts until that time. servers_kill does nothing to one that is not ready,
 * unless the signal is SIGKILL. */
void servers_kill(int index, int signal_number, int64_t until);
void servers_freeze(int index, int64_t until);
void servers_break_connections(int index, int64_t until);

/* Writes to the stores in files fail with ENOSPC, until then or until the mortal service ends. This
 * calls `wait` until one has failed. */
void servers_fill_disk(void (*wait)(void), int64_t lasting_ms);

/* In half of the rounds a service is behind a link with delay and a limited rate. */
void servers_shape_links(void);

/* Nothing mends this: the clients must find out by themselves before the round can settle. */
void servers_leave_half_open(int index);
void servers_close_half_open(void);

void servers_read_gauges(void);

#endif
